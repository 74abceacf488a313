"""What becomes of a request when the leader changes under it."""

import json

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from tests.http.front.wire import BEAT, CHECK, KEY, Wire, call, pass_seconds, poll, request, until
from tests.support.accounts import any_scope, change
from tests.support.forwarding import EITHER_WAY
from tests.support.streams import streaming, ticket_for
from tocsin.actors.refusals import LeaderLost, NotLeader
from tocsin.maintenance.backup import back_up_directory
from tocsin.maintenance.contents import examine
from tocsin.persistence.disk import Disk
from tocsin.persistence.errors import StorageError
from tocsin.server import control

TOKEN = {"subject": "new", "organization": "acme", "permissions": ["access"]}


async def reply_in_time(wire, mock_clock, most_seconds=1):
    """The clock creeps, for the short pauses between two tunnels."""
    for _ in range(most_seconds * 50):
        await wait_all_tasks_blocked(0.002 if most_seconds == 1 else 0)
        if wire.ready():
            return await wire.reply()
        mock_clock.jump(0.02)
    return await wire.reply()


async def creep(mock_clock, condition):
    await until(lambda: condition() or mock_clock.jump(0.01))


async def sent(members, wire, data, lost):
    """Returns once the leader has done what it will do of it."""
    members.cable.lost = {lost}
    seen = len(members.cable.seen)
    await wire.send(data)
    await until(lambda: len(members.cable.seen) > seen)
    await wait_all_tasks_blocked(0.005)
    assert not wire.ready()


async def watched(members):
    reply = await members.user.request("PUT", "/v1/watches/job", {"expire": 60, "key": KEY})
    assert reply.status_code == 201, reply.text

    async def history():
        reply = await members.user.request("GET", "/v1/watches/job/history")
        return reply.text

    return history


@pytest.mark.parametrize("heir", ["heir", "standby"])
async def test_a_request_waits_for_the_next_leader(members, mock_clock, heir):
    members.standby.follow(None, term=2)
    await wait_all_tasks_blocked()
    with Wire(members.standby.port) as beat, Wire(members.standby.port) as token:
        await beat.send(BEAT)
        await token.send(call(members.user, "POST", "/v1/admin/tokens", TOKEN))
        await pass_seconds(mock_clock, 9)
        assert not beat.ready()
        getattr(members, heir).lead(term=3)
        if heir == "heir":
            members.standby.follow(members.heir, term=3)
        assert (await reply_in_time(beat, mock_clock)).status == 200
        assert (await token.reply()).status == 201


async def test_large_requests_wait_too(members, mock_clock):
    mock_clock.rate, batch = 1, {"keys": [KEY] * 1000}
    members.standby.follow(None, term=2)
    await wait_all_tasks_blocked()
    with Wire(members.standby.port) as wire:
        body = json.dumps(batch).encode().ljust(900_000)
        await wire.send(call(members.user, "POST", "/v1/batch/beats", body))
        await until(lambda: members.standby.relay.statistics().waiting)
        members.take_over()
        assert (await wire.reply()).status == 200


async def test_with_no_leader_it_is_refused_after_ten_seconds_and_later_at_once(
    members, mock_clock
):
    members.standby.follow(None, term=2)
    await wait_all_tasks_blocked()
    with Wire(members.standby.port) as wire:
        await wire.send(CHECK)
        await pass_seconds(mock_clock, 11)
        reply = await wire.reply()
        assert (reply.status, reply.fields["retry-after"]) == (503, "1")
        assert b"no leader" in reply.body
        await pass_seconds(mock_clock, 21)
        assert (await wire.ask(call(members.user, "GET", "/v1/whoami"))).status == 503


@pytest.mark.parametrize("lost", ["calls", "answers"])
@pytest.mark.parametrize(
    "signal",
    [request("GET", f"/ping/{KEY}/7"), request("DELETE", f"/{KEY}?exit=7")],
    ids=["ping", "delete"],
)
async def test_a_failure_that_a_frozen_leader_had_counts_once(members, mock_clock, lost, signal):
    history = await watched(members)
    with Wire(members.standby.port) as wire:
        await sent(members, wire, signal, lost)
        members.take_over()
        assert (await reply_in_time(wire, mock_clock)).status == 200
    assert (await history()).count('"exit_code":7') == 1


@pytest.mark.parametrize(("lost", "status"), [("calls", 201), ("answers", 503)])
async def test_a_token_is_made_once(members, mock_clock, lost, status):
    before = members.actors.tokens.count()
    with Wire(members.standby.port) as wire:
        await sent(members, wire, call(members.user, "POST", "/v1/admin/tokens", TOKEN), lost)
        members.take_over()
        reply = await reply_in_time(wire, mock_clock)
    assert (reply.status, members.actors.tokens.count()) == (status, before + 1)
    assert status == 201 or b"leader_lost" in reply.body


async def test_a_member_that_was_paused_for_long_repeats_no_write(members, mock_clock):
    before = members.actors.tokens.count()
    with Wire(members.standby.port) as wire:
        await sent(members, wire, call(members.user, "POST", "/v1/admin/tokens", TOKEN), "answers")
        mock_clock.jump(3_600)
        await until(lambda: not members.actors.progress.count())
        members.take_over()
        reply = await reply_in_time(wire, mock_clock)
    assert (reply.status, members.actors.tokens.count()) == (503, before + 1)


async def test_a_backup_of_a_member_without_a_leader_says_that_it_may_be_behind(
    members, mock_clock, tmp_path_factory
):
    store, dest = members.actors.runtime.store, tmp_path_factory.mktemp("copy")
    await store.join_cluster()
    members.standby.follow(None, term=2)

    async def back_up():
        with pytest.raises(StorageError, match="may lack the latest writes"):
            await trio.to_thread.run_sync(back_up_directory, store.disk.path, dest)

    with control.taken_over(store.disk.path) as listener:
        async with (
            control.taking_calls(members.standby.lane.api, listener),
            trio.open_nursery() as nursery,
        ):
            nursery.start_soon(back_up)
            await until(lambda: members.standby.relay.statistics().waiting)
            await pass_seconds(mock_clock, 11)
    assert examine(Disk(dest))[0] == []


async def test_a_write_that_its_own_leader_drops_goes_to_the_next(members, mock_clock, monkeypatch):
    async def step_down(*_):
        monkeypatch.undo()
        members.take_over()
        members.leader.follow(members.heir, term=2)
        raise NotLeader

    monkeypatch.setattr(members.actors.runtime, "ask", step_down)
    with Wire(members.leader.port) as wire:
        await wire.send(call(members.user, "POST", "/v1/admin/tokens", TOKEN))
        reply = await reply_in_time(wire, mock_clock)
    assert (reply.status, b"leader_lost" in reply.body) == (503, True)


@pytest.mark.parametrize(
    ("first", "newer", "found"),
    [(request("DELETE", f"/{KEY}"), "POST", 200), (BEAT, "DELETE", 404)],
    ids=["delete", "beat"],
)
async def test_a_repeat_does_not_undo_a_newer_request(members, mock_clock, first, newer, found):
    with Wire(members.standby.port) as wire:
        await sent(members, wire, first, "answers")
        await members.server.http.request(newer, f"/{KEY}", content=b"")
        members.take_over()
        assert (await reply_in_time(wire, mock_clock)).status == 200
        assert (await wire.ask(CHECK)).status == found


@EITHER_WAY
async def test_a_request_whose_client_has_given_up_is_not_sent_again(members, mock_clock):
    with Wire(members.standby.port) as wire:
        await sent(members, wire, BEAT, "calls")
    await wait_all_tasks_blocked(0.005)
    mock_clock.jump(1)
    members.take_over()
    with Wire(members.standby.port) as wire:
        await wire.send(CHECK)
        assert (await reply_in_time(wire, mock_clock)).status == 404


async def test_a_broken_connection_to_the_same_leader_repeats_no_publish(members, mock_clock):
    scope, user = any_scope(), members.user
    subscription = (await user.request("POST", "/v1/subscriptions", {"scope": scope})).json()
    with Wire(members.standby.port) as wire:
        await sent(members, wire, call(user, "POST", "/v1/events", change(scope)), "answers")
        members.cable.cut()
        published = (await reply_in_time(wire, mock_clock)).json()
        deliveries = (await wire.ask(poll(user, subscription))).json()["deliveries"]
    assert [each["event"]["id"] for each in deliveries] == [published["id"]]


@pytest.mark.parametrize("at", ["standby", "leader"])
@EITHER_WAY
async def test_a_poll_goes_on_at_the_next_leader_for_the_rest_of_its_wait(members, mock_clock, at):
    user, runtime = members.user, members.actors.runtime
    subscription = (await user.request("POST", "/v1/subscriptions", {"scope": any_scope()})).json()
    with Wire(getattr(members, at).port) as wire:
        await wire.send(poll(user, subscription, "?wait=8"))
        await until(lambda: runtime.statistics().parked)
        await pass_seconds(mock_clock, 5)
        members.take_over()
        members.leader.follow(members.heir, term=2)
        for caller in list(runtime._stash.by_caller):  # as a runtime does that stands by
            runtime._stash.remove(runtime._stash.by_caller[caller])
            caller.answer(LeaderLost())
        await creep(mock_clock, lambda: runtime.statistics().parked)
        await pass_seconds(mock_clock, 2)
        assert not wire.ready()
        await pass_seconds(mock_clock, 2)
        assert (await wire.reply()).json()["epoch"] == subscription["epoch"]


@EITHER_WAY
async def test_a_stream_goes_on_at_the_next_leader_and_misses_nothing(members, mock_clock):
    scope, direct = any_scope(), members.server.account()
    ticket = await ticket_for(members.user, scope)
    async with streaming(members.standby.http, ticket=ticket) as stream:
        await stream.after(1)
        await direct.request("POST", "/v1/events", change(scope, 1))
        await stream.after(2)
        members.cable.lost = {"answers"}
        await direct.request("POST", "/v1/events", change(scope, 2))
        members.take_over()
        await creep(mock_clock, lambda: len(stream.seen) == 3)
        await direct.request("POST", "/v1/events", change(scope, 3))
        assert (await stream.after(4), stream.ended) == (["new", 1, 2, 3], False)


async def test_with_no_leader_a_browsers_stream_is_told_to_come_back(members, mock_clock):
    members.standby.follow(None, term=2)
    await pass_seconds(mock_clock, 32)
    reply = await members.standby.http.get("/v1/stream?ticket=any")
    assert (reply.status_code, reply.text) == (200, "retry: 1000\n: ended: no_leader\n")


@EITHER_WAY
async def test_a_handover_answers_what_has_begun_and_holds_the_rest(members, mock_clock):
    leader, make = members.leader, call(members.user, "POST", "/v1/admin/tokens", TOKEN)
    before = members.actors.tokens.count()
    with Wire(leader.port) as direct, Wire(members.standby.port) as forwarded:
        async with leader.relay.settled():
            await direct.send(make)
            await forwarded.send(make)
            await wait_all_tasks_blocked(0.01)
            assert members.actors.tokens.count() == before
            members.take_over()
            leader.follow(members.heir, term=2)
        assert (await reply_in_time(direct, mock_clock)).status == 201
        assert (await reply_in_time(forwarded, mock_clock)).status == 201
    assert members.actors.tokens.count() == before + 2


async def test_members_that_each_name_the_other_pass_nothing_round(members, mock_clock):
    members.leader.follow(members.standby)
    with Wire(members.standby.port) as wire:
        await wait_all_tasks_blocked(0.005)
        await wire.send(BEAT)
        await pass_seconds(mock_clock, 11)
        assert (await wire.reply()).status == 503
    assert members.leader.relay.statistics().forwarded == 0


async def test_ready_outlasts_a_takeover_but_not_an_outage(members, mock_clock):
    async def ready(front, query=""):
        return (await front.http.get(f"/health/ready{query}")).status_code

    standby, leader = members.standby, members.leader
    await pass_seconds(mock_clock, 1)
    assert [await ready(each, "?for=leader") for each in (leader, standby)] == [204, 503]
    assert [await ready(each) for each in (leader, standby, members.heir)] == [204, 204, 503]
    standby.follow(None, term=2)
    await pass_seconds(mock_clock, 2)
    assert await ready(standby) == 204
    await pass_seconds(mock_clock, 2)
    assert await ready(standby) == 503
    for path in ("/health/live", "/metrics", "/v1/admin/cluster", "/ui/"):
        with trio.fail_after(1):
            assert (await members.user.request("GET", path)).status_code < 300
