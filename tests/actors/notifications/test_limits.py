"""Each limit that the notification actors keep: at it, and just past it."""

import pytest
import trio
import trio.testing

from tests.actors.notifications.tenant import Tenant
from tests.support.in_process import running_actors
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import NotFound, TooMany
from tocsin.actors.runtime.clock import DAY, MINUTE, SECOND
from tocsin.actors.runtime.kind import SHARDS


async def skip(clock, milliseconds):
    """Jump, which saves living through each second's housekeeping."""
    clock.jump(milliseconds / SECOND)
    await trio.testing.wait_all_tasks_blocked()


def test_the_defaults_are_the_documented_ones():
    limits = Limits()
    assert (limits.max_keys, limits.key_retention) == (10_000_000, 35 * DAY)
    assert (limits.max_backlog, limits.event_retention) == (10_000, DAY)
    assert (limits.max_subscriptions, limits.subscription_retention) == (100_000, 30 * DAY)
    assert (limits.max_held_per_org, limits.max_held) == (1_000_000, 5_000_000)
    assert (limits.max_idempotency_keys, limits.max_idle_channels) == (1_000_000, 10_000)


async def test_the_1025th_event_waits_for_an_acknowledgement(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors, trio.open_nursery() as nursery:
        acme = Tenant(actors)
        id = await acme.subscribe()
        await acme.publish(*range(1_030))
        receipts = await acme.poll(id, 1_000) | await acme.poll(id, 1_000)
        assert list(receipts) == list(range(1_024))
        nursery.start_soon(acme.ack, id, receipts[500])
        assert list(await acme.poll(id, wait=20 * SECOND)) == [1_024]
        assert trio.current_time() == 0


async def test_one_unacknowledged_event_does_not_hold_those_after_it(tmp_path, autojump_clock):
    async with running_actors(tmp_path, max_backlog=5) as actors:
        acme = Tenant(actors)
        id = await acme.subscribe()
        await acme.publish(0)
        straggler = await acme.poll(id)
        for revision in range(1, 20):
            await acme.publish(revision)
            await acme.ack(id, (await acme.poll(id))[revision])
        await trio.sleep(2)
        assert actors.channels.get((await acme.state(id)).channel).held == 1
        await actors.runtime.snapshot()
    async with running_actors(tmp_path, max_backlog=5) as actors:
        assert await Tenant(actors).poll(id) == straggler


async def test_nothing_is_lost_if_only_the_channels_snapshot_knows_of_a_poll(
    tmp_path, autojump_clock
):
    async with running_actors(tmp_path) as actors:
        id = await Tenant(actors).subscribe()
        await Tenant(actors).publish(0, 1)
        unpolled = await Tenant(actors).state(id)
        handed_out = await Tenant(actors).poll(id)
        await Tenant(actors).unsubscribe(await Tenant(actors).subscribe())  # brings on a review
        await trio.sleep(2)
        assert len(actors.channels.get(unpolled.channel).stragglers) == 2
        # As if its shard had been captured before the poll, and the channel's after.
        actors.subscriptions.tables[id[-1] % SHARDS][id] = unpolled
        await actors.runtime.snapshot()
    async with running_actors(tmp_path) as actors:
        await trio.sleep(2)
        assert await Tenant(actors).poll(id) == handed_out


async def test_a_backlog_longer_than_a_part_of_a_snapshot_comes_back_whole(
    tmp_path, autojump_clock
):
    async with running_actors(tmp_path) as actors:
        id = await Tenant(actors).subscribe()
        await Tenant(actors).publish(*range(1_000))
        await actors.runtime.snapshot()
    async with running_actors(tmp_path) as actors:
        assert list(await Tenant(actors).poll(id, 1_000)) == list(range(1_000))


async def test_an_organization_at_its_limit_of_subscriptions_must_delete_one(
    tmp_path, autojump_clock
):
    async with running_actors(tmp_path, max_subscriptions=2) as actors:
        acme = Tenant(actors)
        first, _ = await acme.subscribe(), await acme.subscribe()
        with pytest.raises(TooMany, match="limit of 2"):
            await acme.subscribe()
        await Tenant(actors, "other").subscribe()
        await acme.unsubscribe(first)
        await acme.subscribe()


@pytest.mark.parametrize("retention", [30 * DAY, 10 * MINUTE])
async def test_only_an_unused_subscription_is_removed(tmp_path, autojump_clock, retention):
    async with running_actors(tmp_path, subscription_retention=retention) as actors:
        acme = Tenant(actors)
        used, unused = await acme.subscribe(), await acme.subscribe()
        await skip(autojump_clock, retention - SECOND)
        await acme.poll(used)
        assert not (await acme.state(unused)).lost
    async with running_actors(tmp_path, subscription_retention=retention) as actors:
        acme = Tenant(actors)
        for _ in range(2):
            await trio.testing.wait_all_tasks_blocked()
            await skip(autojump_clock, retention // 10)
        assert not (await acme.state(used)).lost
        with pytest.raises(NotFound):
            await acme.state(unused)


@pytest.mark.parametrize("limit", [{"max_held_per_org": 10}, {"max_held": 16}])
async def test_too_many_held_events_cost_only_the_worst_of_the_fullest_tenant(
    tmp_path, autojump_clock, limit
):
    async with running_actors(tmp_path, **limit) as actors:
        acme, other = Tenant(actors), Tenant(actors, "other")
        worst, near, twin = (
            await acme.subscribe(0),
            await acme.subscribe(1),
            await acme.subscribe(1),
        )
        bystander = await other.subscribe()

        async def lost():
            await trio.sleep(2)
            states = [await acme.state(id) for id in (worst, near, twin)]
            return [bool(state.lost) for state in (*states, await other.state(bystander))]

        await other.publish(*range(6))
        await acme.publish(*range(4), channel=1)  # counted once, though two are owed them
        await acme.publish(*range(6))
        assert await lost() == [False, False, False, False]
        await acme.publish(6)
        assert await lost() == [True, False, False, False]


async def test_nothing_is_left_once_all_is_past_its_retention(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        acme = Tenant(actors)
        await acme.subscribe()
        await acme.publish(*range(1_100))
        for _ in range(2):
            await skip(autojump_clock, 31 * DAY)
        kinds = actors.subscriptions, actors.channels, actors.idempotency
        assert [kind.count() for kind in kinds] == [0, 0, 0]


async def test_channels_without_listeners_are_bounded_and_the_newest_stay(tmp_path, autojump_clock):
    async with running_actors(tmp_path, max_idle_channels=10) as actors:
        acme = Tenant(actors)
        await acme.subscribe(0)
        for channel in range(40):
            await acme.publish(1, channel=channel)
            await trio.sleep(0.125)
        kept = {state.scope.shown() for table in actors.channels.tables for state in table.values()}
        assert kept >= set(map(acme.scope, [0, *range(30, 40)]))
        assert len(kept) <= 13
