"""One poll over many subscriptions, the acks that it carries, and giving events back."""

import json
from collections import Counter

import pytest
import trio.testing

from tests.support.accounts import any_scope
from tests.support.calls import User, body, grant_to_partner, refusal, revisions, skip
from tests.support.in_process import FillingDisk, running_server
from tocsin.actors.runtime.journal import GATHER_SECONDS


def outcomes(reply):
    """By subscription: its deliveries' revisions, or its error's code."""
    return {
        each["id"]: revisions(each["deliveries"])
        if each["status"] == 200
        else each["error"].partition(":")[0]
        for each in body(reply)["results"]
    }


async def take(user, part, **options):
    results = body(await user.poll_many(part, wait=0, **options))["results"]
    return results[0]["deliveries"] if results else []


def acking(subscription, deliveries):
    return {**subscription, "acks": [each["receipt"] for each in deliveries]}


def giving_back(subscription, delivery, delay):
    return {**subscription, "nacks": [{"receipt": delivery["receipt"], "delay": delay}]}


async def test_it_waits_at_all_of_them_and_wakes_for_any(acme, nursery, mock_clock):
    first, last = await acme.subscription(), await acme.subscription()
    twin = await acme.subscription(last["scope"])
    parked = await acme.park(nursery, [first, last, twin])
    assert all(each["receiving"] for it in await acme.channels() for each in it["listeners"])
    await acme.publish(last["scope"], 7)
    assert outcomes(await parked.reply()) == {last["id"]: [7], twin["id"]: [7]}
    assert not any(each["receiving"] for it in await acme.channels() for each in it["listeners"])
    parked = await acme.park(nursery, [first, last], wait=60)
    await skip(mock_clock, 30)
    assert outcomes(await parked.reply()) == {last["id"]: [7]}
    parked = await acme.park(nursery, [first], wait=5)
    await skip(mock_clock, 5)
    assert outcomes(await parked.reply()) == {}


async def test_carried_acks_last_and_only_they_do(tmp_path):
    async with running_server(tmp_path) as server:
        acme = User(server.account())
        both = [await acme.subscription(events=3) for _ in range(2)]
        parts = [acking(each, (await take(acme, each))[::2]) for each in both]
        for _ in range(2):
            assert outcomes(await acme.poll_many(*parts, max=0)) == {}
    async with running_server(tmp_path) as server:
        found = outcomes(await User(server.account()).poll_many(*both))
        assert found == {each["id"]: [1] for each in both}


@pytest.mark.parametrize("an_event_comes", [True, False])
async def test_a_waiting_polls_acks_share_the_next_events_sync_but_wait_only_a_moment(
    server, acme, nursery, mock_clock, an_event_comes
):
    subscription, store = await acme.subscription(events=1), server.lane.api.actors.runtime.store
    part = acking(subscription, await take(acme, subscription))
    before = store.statistics().frames
    parked = await acme.park(nursery, [part])
    assert store.statistics().frames == before
    if an_event_comes:
        await acme.publish(subscription["scope"], 1)
        assert outcomes(await parked.reply()) == {subscription["id"]: [1]}
    await skip(mock_clock, GATHER_SECONDS)
    assert store.statistics().frames == before + 1


@pytest.mark.parametrize("ending", ["an event", "a stop"])
async def test_a_waiting_poll_never_confirms_acks_that_the_disk_refused(
    tmp_path, mock_clock, nursery, ending
):
    disk = FillingDisk(tmp_path)
    async with running_server(tmp_path, disk=disk) as server:
        acme = User(server.account())
        subscription = await acme.subscription(events=1)
        part = acking(subscription, await take(acme, subscription, lease=5))
        disk.full = True
        parked = await acme.park(nursery, [part], wait=60)
        await skip(mock_clock, GATHER_SECONDS)
        disk.full = False
        for _ in range(2):
            await skip(mock_clock, 1)
        if ending == "a stop":
            server.lane.api.actors.runtime.stop_parking()
            assert refusal(await parked.reply()) == (503, "storage_unavailable")
        else:
            await acme.publish(subscription["scope"], 1)
            assert outcomes(await parked.reply()) == {subscription["id"]: [1]}
            await skip(mock_clock, 5)
            assert await acme.revisions(subscription) == []


async def test_one_that_is_refused_fails_no_other(server, acme, admin):
    grant, partner = await grant_to_partner(admin), User(server.account("mirror", "partner"))
    forbidden = await partner.subscription(any_scope())
    gone, stale, lost, mistaken, good = [await partner.subscription(events=2) for _ in range(5)]
    foreign = await acme.subscription(events=1)
    await admin("DELETE", f"/grants/{grant}")
    await partner.call("DELETE", gone)
    await partner.send_epoch(stale, "/reset")
    await admin("POST", f"/subscriptions/{lost['id']}/reset")
    taken = await take(partner, good, max=1)
    parts = gone, forbidden, stale, lost, acking(mistaken, taken), foreign, acking(good, taken)
    reply = await partner.poll_many(*parts)
    assert outcomes(reply) == {
        gone["id"]: "subscription_not_found",
        forbidden["id"]: "scope_forbidden",
        stale["id"]: "stale_epoch",
        lost["id"]: "reset_required",
        mistaken["id"]: "receipt_not_found",
        foreign["id"]: "subscription_not_found",
        good["id"]: [1],
    }
    assert "events were lost (operator)" in reply.text
    assert (await partner.call("GET", lost)).headers["Tocsin-Reset-Cause"] == "operator"
    assert "Tocsin-Reset-Cause" not in (await partner.call("GET", good)).headers


async def test_trouble_ends_its_wait(acme, admin, nursery):
    first, second = await acme.subscription(), await acme.subscription()
    parked = await acme.park(nursery, [first, second])
    await acme.call("DELETE", second)
    assert outcomes(await parked.reply()) == {second["id"]: "subscription_not_found"}
    parked = await acme.park(nursery, [first])
    [token] = body(await admin("GET", "/tokens?organization=acme"))["tokens"]
    await admin("DELETE", f"/tokens/{token['id']}")
    assert refusal(await parked.reply()) == (401, "token_invalid")


async def test_it_counts_among_the_eight_polls_of_each(acme, nursery):
    free, full = await acme.subscription(), await acme.subscription()
    waiting = [await acme.park(nursery, [await acme.subscription(), full]) for _ in range(8)]
    assert outcomes(await acme.poll_many(free, full)) == {full["id"]: "too_many_polls"}
    assert refusal(await acme.poll(full)) == (429, "too_many_polls")
    for parked in waiting:
        parked.scope.cancel()
    await trio.testing.wait_all_tasks_blocked()


@pytest.mark.parametrize("most", [1, 2, 4])
async def test_busy_subscriptions_get_equal_shares(acme, mock_clock, most):
    busy = [await acme.subscription(events=5) for _ in range(3)]
    shares = Counter()
    for _ in range(3):
        found = outcomes(await acme.poll_many(*busy, max=most))
        shares.update({id: len(taken) for id, taken in found.items()})
    assert list(shares.values()) == [most] * 3


async def test_what_a_quiet_one_leaves_goes_to_the_others(acme):
    busy, quiet = await acme.subscription(events=9), await acme.subscription(events=1)
    found = outcomes(await acme.poll_many(busy, quiet, max=6))
    assert found == {busy["id"]: [0, 1, 2, 3, 4], quiet["id"]: [0]}


async def test_bad_input_fails_it_whole_and_changes_nothing(acme):
    subscription = await acme.subscription(events=1)
    [delivery] = await take(acme, subscription)
    good = acking(subscription, [delivery])
    others = [{"id": f"esub_{n:030}", "epoch": good["epoch"]} for n in range(100)]
    for parts, expected in [
        ([], (400, "value_invalid")),
        ([good, *others], (400, "value_invalid")),
        ([good, good], (400, "value_invalid")),
        ([good, {"id": others[0]["id"]}], (422, "field_invalid")),
        ([good, giving_back(others[0], delivery, 3601)], (400, "value_invalid")),
        ([good, giving_back(others[0], delivery, "2h")], (400, "value_invalid")),
        ([good, acking(others[0], [delivery] * 1000)], (413, "batch_too_large")),
    ]:
        assert refusal(await acme.poll_many(*parts)) == expected
    once = json.dumps({"subscriptions": [{**others[0], "acks": good["acks"]}]})
    twice = once.replace('"acks"', '"acks": [], "acks"').encode()
    headers = {"Content-Type": "application/json"}
    reply = await acme.request("POST", "/v1/batch/polls", content=twice, headers=headers)
    assert refusal(reply) == (422, "field_invalid")
    assert (await acme.channels())[0]["listeners"][0]["unacknowledged"] == "1"
    assert len(outcomes(await acme.poll_many(good, *others[:99]))) == 99


async def test_an_event_that_is_given_back_waits_while_later_ones_go_on(acme, nursery, mock_clock):
    subscription = await acme.subscription(events=2)
    [bad] = await take(acme, subscription, max=1)
    [good] = await take(acme, giving_back(subscription, bad, 40), max=1)
    parked = await acme.park(nursery, [acking(subscription, [good])], wait=60)
    await skip(mock_clock, 39.875)
    assert not parked.answered.is_set()
    await skip(mock_clock, 0.125)
    assert body(await parked.reply())["results"][0]["deliveries"] == [{**bad, "attempt": 2}]
    assert (bad["attempt"], good["attempt"]) == (1, 1)

    def nack(delivery):
        return acme.send_epoch(subscription, "/nacks", receipt=delivery["receipt"], delay=0)

    parked = await acme.park(nursery, subscription)
    assert body(await nack(bad)) == {"attempts": 2}
    assert revisions(body(await parked.reply())["deliveries"]) == [0]
    assert body(await nack(good)) == {"attempts": 0}
    assert refusal(await nack({"receipt": "edlv_" + "0" * 30})) == (404, "receipt_not_found")


async def test_the_delay_and_the_count_outlast_a_restart(tmp_path, mock_clock):
    async with running_server(tmp_path) as server:
        acme = User(server.account())
        subscription = await acme.subscription(events=2)
        bad, _ = await take(acme, subscription)
        await take(acme, giving_back(subscription, bad, 0))
        await take(acme, giving_back(subscription, bad, "1m 40s"))
    async with running_server(tmp_path) as server:
        acme = User(server.account())
        assert revisions(await take(acme, subscription, lease=3600)) == [1]
        await skip(mock_clock, 100)
        assert await take(acme, subscription) == [{**bad, "attempt": 3}]
