"""Polls, leases and acknowledgements."""

import pytest
import trio.testing

from tests.support.calls import User, body, refusal, revisions, skip
from tests.support.in_process import running_server


async def test_a_poll_gives_16_in_order_unless_it_asks_for_another_number(acme):
    subscription = await acme.subscription(events=20)
    assert (await acme.call("HEAD", subscription, "/events")).status_code == 200
    assert await acme.revisions(subscription) == list(range(16))
    assert await acme.revisions(subscription, max=1) == [16]
    assert await acme.revisions(subscription, max=1000) == [17, 18, 19]


@pytest.mark.parametrize(("options", "seconds"), [({}, 20), ({"wait": 60}, 60)])
async def test_a_quiet_poll_ends_empty_after_its_wait(acme, nursery, mock_clock, options, seconds):
    subscription = await acme.subscription()
    parked = await acme.park(nursery, subscription, **options)
    await skip(mock_clock, seconds - 0.125)
    assert not parked.answered.is_set()
    await skip(mock_clock, 0.125)
    expected = {"epoch": subscription["epoch"], "reconciliation_required": True, "deliveries": []}
    assert body(await parked.reply()) == expected


@pytest.mark.parametrize(("options", "seconds"), [({}, 30), ({"lease": 2}, 2)])
async def test_the_same_delivery_comes_again_after_its_lease(
    acme, nursery, mock_clock, options, seconds
):
    subscription = await acme.subscription(events=2)
    first, second = await acme.deliveries(subscription, **options)
    assert [(await acme.ack(subscription, second)).status_code for _ in range(2)] == [204, 204]
    parked = await acme.park(nursery, subscription, wait=60)
    await skip(mock_clock, seconds - 0.125)
    assert not parked.answered.is_set()
    await skip(mock_clock, 0.125)
    assert body(await parked.reply())["deliveries"] == [first]


async def test_after_a_restart_what_was_not_acknowledged_comes_again(tmp_path):
    async with running_server(tmp_path) as server:
        acme = User(server.account())
        subscription = await acme.subscription(events=4)
        deliveries = await acme.deliveries(subscription, lease=3600)
        await acme.ack(subscription, deliveries.pop(1))
    async with running_server(tmp_path) as server:
        acme = User(server.account())
        assert (await acme.ack(subscription, deliveries.pop())).status_code == 204
        assert await acme.deliveries(subscription) == deliveries


async def test_a_receipt_is_good_for_one_event_of_one_subscription(acme):
    mine = await acme.subscription()
    twin = await acme.subscription(mine["scope"], events=2)
    [own], [foreign] = await acme.deliveries(mine, max=1), await acme.deliveries(twin, max=1)
    guessed = {"receipt": own["receipt"][:18] + "1" + own["receipt"][19:]}
    for delivery in (foreign, guessed):
        assert refusal(await acme.ack(mine, delivery)) == (404, "receipt_not_found")
    assert await acme.revisions(mine) == [1]


async def test_eight_polls_may_wait_and_share_the_events_newest_first(acme, nursery, mock_clock):
    subscription = await acme.subscription()
    waiting = [await acme.park(nursery, subscription) for _ in range(8)]
    assert refusal(await acme.poll(subscription)) == (429, "too_many_polls")
    for revision, parked in enumerate(reversed(waiting)):
        await acme.publish(subscription["scope"], revision)
        assert revisions(body(await parked.reply())["deliveries"]) == [revision]


async def test_a_poll_whose_client_has_left_takes_nothing(acme, nursery, mock_clock):
    subscription = await acme.subscription()
    (await acme.park(nursery, subscription)).scope.cancel()
    await trio.testing.wait_all_tasks_blocked()
    await acme.publish(subscription["scope"])
    assert await acme.revisions(subscription) == [1]


async def test_a_reset_and_a_delete_each_end_a_waiting_poll(acme, nursery, mock_clock):
    subscription = await acme.subscription()
    parked = await acme.park(nursery, subscription)
    epoch = body(await acme.send_epoch(subscription, "/reset"))["epoch"]
    batch = body(await parked.reply())
    assert batch == {"epoch": epoch, "reconciliation_required": True, "deliveries": []}
    parked = await acme.park(nursery, subscription)
    await acme.call("DELETE", subscription)
    assert refusal(await parked.reply()) == (404, "subscription_not_found")
