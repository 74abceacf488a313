"""The limits on held events free memory, and cost only whoever holds the most."""

import trio

from tests.overload.crowds import lost, publish, scope_of, subscribe
from tests.support.in_process import running_actors
from tocsin.actors.notifications.names import channel_id


def held(actors, *scopes):
    return sum(actors.channels.get(channel_id(scope)).held for scope in scopes)


async def test_the_furthest_behind_go_first_and_no_more_than_must(tmp_path, autojump_clock):
    scopes = [scope_of("acme", channel) for channel in range(4)]
    async with running_actors(tmp_path, max_held_per_org=100) as actors:
        ids = [(await subscribe(actors, "acme", scope))[0] for scope in scopes]
        for scope, count in zip(scopes, (40, 80, 60, 70), strict=True):
            await publish(actors, scope, count)
        await trio.sleep(3)
        assert lost(actors, ids) == [False, True, False, True]
        assert held(actors, *scopes) == 100


async def test_a_later_reader_of_the_same_channel_is_spared(tmp_path, autojump_clock):
    scope, ids = scope_of("acme"), []
    async with running_actors(tmp_path, max_held_per_org=100) as actors:
        for _ in range(2):
            ids += await subscribe(actors, "acme", scope)
            await publish(actors, scope, 60)
        await trio.sleep(3)
        assert (lost(actors, ids), held(actors, scope)) == ([True, False], 60)


async def test_a_channel_that_tenants_share_counts_once_and_until_the_last_lets_go(
    tmp_path, autojump_clock
):
    shared, own = scope_of("acme"), scope_of("small")
    async with running_actors(tmp_path, max_held=100) as actors:
        ids = [(await subscribe(actors, each, shared))[0] for each in ("acme", "partner")]
        ids += await subscribe(actors, "small", own)
        await publish(actors, shared, 70)
        await publish(actors, own, 30)
        await trio.sleep(3)
        assert lost(actors, ids) == [False, False, False]
        await publish(actors, own, 1)
        await trio.sleep(3)
        assert (lost(actors, ids), held(actors, shared, own)) == ([True, True, False], 31)


async def test_a_flood_never_costs_a_smaller_tenant_an_event(tmp_path, autojump_clock):
    quiet = scope_of("quiet")
    async with running_actors(tmp_path, max_held=500) as actors:
        [bystander] = await subscribe(actors, "quiet", quiet)
        flooded = []
        for channel in range(20):
            flooded.append(scope_of("flood", channel))
            await subscribe(actors, "flood", flooded[-1])
            await publish(actors, flooded[-1], 90)  # each less than the bystander comes to hold
            await publish(actors, quiet, 10)
            await trio.sleep(3)
            assert held(actors, quiet, *flooded) <= 500
        assert (lost(actors, [bystander]), held(actors, quiet)) == ([False], 200)


async def test_a_lower_limit_holds_after_a_restart_without_a_publish(tmp_path, autojump_clock):
    scope = scope_of("acme")
    async with running_actors(tmp_path) as actors:
        ids = await subscribe(actors, "acme", scope)
        await publish(actors, scope, 101)
    async with running_actors(tmp_path, max_held=100) as actors:
        await trio.sleep(3)
        assert (lost(actors, ids), held(actors, scope)) == ([True], 0)
