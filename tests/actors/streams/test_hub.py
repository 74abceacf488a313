"""Every event, or a reset that says why; and what is held for that stays within the limits."""

import pytest
import trio
import trio.testing

from tests.support.driving import Driver, entry_of, revisions_of, scope_of
from tests.support.in_process import FillingDisk, ThreadlessDisk, running_actors
from tests.support.streams import open_direct
from tocsin.actors.notifications.names import channel_id
from tocsin.actors.refusals import Refusal, TooMany
from tocsin.actors.streams.hub import STALL_SECONDS
from tocsin.actors.watches.announcer import all_watches
from tocsin.persistence.manifest import mark_as_restored

A, B, C = map(scope_of, range(3))


async def publish(actors, scope, *revisions):
    """In one commit."""
    entries = [entry_of(scope, each, actors.runtime.clock.now()) for each in revisions]
    await actors.runtime.ask_all([(actors.idempotency, it.organization, it) for it in entries])
    await trio.testing.wait_all_tasks_blocked()


async def visit(actors, *scopes, **details):
    reader = await open_direct(actors, *scopes, **details)
    reader.close()
    return reader


async def test_each_id_resumes_from_just_after_its_message(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        await publish(actors, A, 0)
        reader = await open_direct(actors, A, B)
        ids = [reader.last_id]
        for revision, scope in enumerate([A, B, B, C, A], 1):
            await trio.sleep(0.01)
            await publish(actors, scope, revision)
            ids += [reader.last_id] if scope != C else []
        assert reader.seen == ["new", 1, 2, 3, 5]
        for missed, id in enumerate(ids, 1):
            assert (await visit(actors, B, A, B, last_id=id)).seen == reader.seen[missed:]


@pytest.mark.parametrize(("snapshot", "quiet"), [(False, 300), (True, 0)])
async def test_two_minutes_and_restarts_lose_nothing(tmp_path, autojump_clock, snapshot, quiet):
    async with running_actors(tmp_path) as actors:
        reader = await open_direct(actors, A)
        await trio.sleep(quiet)
        reader.close()
        await publish(actors, A, 1)
        if snapshot:
            await actors.runtime.snapshot()
    await trio.sleep(50)
    async with running_actors(tmp_path) as actors:
        await publish(actors, A, 2)
        await trio.sleep(69)
        assert (await visit(actors, A, last_id=reader.last_id)).seen == [1, 2]


@pytest.mark.parametrize("others_stay", [False, True])
async def test_later_than_that_is_a_reset_and_nothing_is_held(
    tmp_path, autojump_clock, others_stay
):
    async with running_actors(tmp_path) as actors:
        other, reader = await open_direct(actors, A), await visit(actors, A)
        if not others_stay:
            other.close()
        await publish(actors, A, 1)
        await trio.sleep(131)
        assert not actors.channels.held and bool(actors.channels.windows) == others_stay
        await publish(actors, A, 2)
        assert (await visit(actors, A, last_id=reader.last_id)).seen == ["expired"]


async def test_a_window_that_was_open_at_a_stop_closes_if_nobody_returns(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        await open_direct(actors, A)
    async with running_actors(tmp_path) as actors:
        await trio.sleep(131)
        assert not actors.channels.windows and actors.channels.idle == {"acme": {channel_id(A)}}


async def test_an_id_is_good_only_unchanged_and_on_its_own_scopes(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        id = (await visit(actors, A, B)).last_id
        await publish(actors, A, *range(20))
        for scopes in [A], [A, C], [A, B, C]:
            assert (await visit(actors, *scopes, last_id=id)).seen == ["other scopes"]
        changed = [id[:n] + ("B" if id[n] == "A" else "A") + id[n + 1 :] for n in range(len(id))]
        for forged in [*changed, id[:-1], id + "A", id + "=", "0", "é", "A" * 9_000]:
            [reason] = (await visit(actors, A, B, last_id=forged)).seen
            assert reason in ("unknown id", "other scopes", "expired")


async def test_a_restored_copy_resets_also_once_it_has_as_many_events(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        id = (await visit(actors, A)).last_id
    mark_as_restored(ThreadlessDisk(tmp_path))
    async with running_actors(tmp_path) as actors:
        await publish(actors, A, 1)
        assert (await visit(actors, A, last_id=id)).seen == ["restored"]


async def test_a_gap_in_the_log_resets_open_streams_but_not_those_of_watches(
    tmp_path, autojump_clock
):
    async with running_actors(tmp_path) as actors:
        reader, away = await open_direct(actors, A, B), await visit(actors, C)
        watcher = await open_direct(actors, all_watches("acme"))
        await actors.subscriptions.lose_all("log gap", through_the_log_only=True)
        await trio.testing.wait_all_tasks_blocked()
        await publish(actors, B, 1)
        assert (reader.seen, watcher.seen) == (["new", "log gap", 1], ["new"])
        assert (await visit(actors, C, last_id=away.last_id)).seen == ["log gap"]


async def test_a_burst_reaches_open_streams_whole_and_resets_those_away(tmp_path, autojump_clock):
    async with running_actors(tmp_path, max_backlog=10) as actors:
        reader, away = await open_direct(actors, A), await visit(actors, A)
        await publish(actors, A, *range(2_000))
        await trio.sleep(1.1)
        assert reader.seen == ["new", *range(2_000)] and actors.channels.held == {"acme": 10}
        assert (await visit(actors, A, last_id=away.last_id)).seen == ["backlog"]


@pytest.mark.parametrize("limit", ["max_held", "max_held_per_org"])
async def test_the_longest_window_gives_way_and_no_subscription_does(
    tmp_path, autojump_clock, limit
):
    async with running_actors(tmp_path, **{limit: 20}) as actors:
        await Driver(actors).subscribe(0, C)
        long, short = await visit(actors, A), await visit(actors, B)
        for scope, count in (A, 18), (B, 3), (C, 5):
            await publish(actors, scope, *range(count))
        await trio.sleep(3)
        assert actors.channels.held == {"acme": 8}
        assert (await visit(actors, A, last_id=long.last_id)).seen == ["held events"]
        assert (await visit(actors, B, last_id=short.last_id)).seen == [0, 1, 2]
        assert revisions_of(await Driver(actors).poll(0)) == [0, 1, 2, 3, 4]


async def test_subscriptions_and_streams_keep_what_the_other_is_done_with(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        driver = Driver(actors)
        state, away = await driver.subscribe(0, A), await visit(actors, A)
        await publish(actors, A, 1, 2, 3)
        await driver.ack(0, state, (await driver.poll(0)).positions[1:])
        await trio.sleep(5)
        assert (await visit(actors, A, last_id=away.last_id)).seen == [1, 2, 3]
        await trio.sleep(200)
        assert revisions_of(await driver.poll(0)) == [1] and actors.channels.held == {"acme": 1}


async def test_an_organization_streams_a_bounded_number_of_scopes(tmp_path, autojump_clock):
    async with running_actors(tmp_path, max_subscriptions=2) as actors:
        await visit(actors, A, B)
        with pytest.raises(TooMany, match="stream_limit"):
            await visit(actors, C)
        await visit(actors, C, organization="partner")
        await visit(actors, B)


async def test_readers_cost_no_writes(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        await open_direct(actors, A)
        await trio.sleep(5)
        before = actors.runtime.store.next_frame
        readers = [await open_direct(actors, A) for _ in range(50)]
        await publish(actors, A, 1)
        await trio.sleep(100)
        assert actors.runtime.store.next_frame == before + 1
        assert all(each.seen == ["new", 1] for each in readers)


async def test_an_event_that_could_not_be_stored_is_not_sent(tmp_path, autojump_clock):
    async with running_actors(tmp_path, disk=(disk := FillingDisk(tmp_path))) as actors:
        reader = await open_direct(actors, A)
        disk.full = True
        with pytest.raises(Refusal):
            await publish(actors, A, 1)
        late, disk.full = await open_direct(actors, A), False
        await trio.sleep(2)
        await publish(actors, A, 2)
        assert reader.seen == late.seen == ["new", 2]


async def test_none_begins_on_data_that_could_not_be_made_safe_at_the_start(
    tmp_path, autojump_clock
):
    with trio.CancelScope() as killed:
        async with running_actors(tmp_path) as actors:
            await open_direct(actors, A)
            killed.cancel()
    (disk := FillingDisk(tmp_path)).full = True
    async with running_actors(tmp_path, disk=disk) as actors:
        with pytest.raises(Refusal, match="storage_unavailable"):
            await open_direct(actors, A)


async def test_a_slow_reader_catches_up_and_a_stalled_one_is_cut_off(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        slow, stalled = await open_direct(actors, A), await open_direct(actors, A)
        slow.stalled = stalled.stalled = True
        await publish(actors, A, *range(500))
        await trio.sleep(STALL_SECONDS - 2)
        assert 1 < len(slow.seen) < 200
        slow.stalled = False
        slow.stream.drained()
        await trio.sleep(3)
        assert (slow.seen, slow.ended, stalled.ended) == (["new", *range(500)], False, True)
        rest = await visit(actors, A, last_id=stalled.last_id)
        assert stalled.seen + rest.seen == slow.seen
