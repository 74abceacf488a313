"""Two servers on one stream."""

import trio

from tests.support.accounts import change
from tests.support.jetstream import SCOPE, Stream, node
from tocsin.actors.runtime.kind import Sweep


async def test_events_reach_both_in_one_order_from_the_moment_of_subscribing(tmp_path, stream):
    async with (
        node(tmp_path / "a", stream.settings()) as a,
        node(tmp_path / "b", stream.settings()) as b,
    ):
        at_a = await a.subscribe()
        await a.publish_all(range(1000))
        at_b = await b.subscribe()
        async with trio.open_nursery() as nursery:
            for revision in range(1000, 1020):
                nursery.start_soon((a, b)[revision % 2].publish, revision)
        seen = await b.take(at_b)
        assert sorted(seen) == list(range(1000, 1020))
        assert await a.take(at_a) == [*range(1000), *seen]


async def test_both_agree_who_won_a_race_for_a_key(tmp_path, stream):
    async with (
        node(tmp_path / "a", stream.settings()) as a,
        node(tmp_path / "b", stream.settings()) as b,
    ):
        at_a, at_b, statuses = await a.subscribe(), await b.subscribe(), {}

        async def publish(server, revision):
            body, key = change(SCOPE, revision), str(revision // 2)
            statuses[revision] = (await server.request("POST", "/v1/events", body, key)).status_code

        async with trio.open_nursery() as nursery:
            for revision in range(20):
                nursery.start_soon(publish, (a, b)[revision % 2], revision)
        assert all({statuses[n], statuses[n + 1]} == {201, 409} for n in range(0, 20, 2))
        winners = sorted(revision for revision, status in statuses.items() if status == 201)
        assert sorted(await a.take(at_a)) == sorted(await b.take(at_b)) == winners


async def test_a_newcomer_learns_old_keys_and_delivers_no_old_events(tmp_path, stream):
    async with node(tmp_path / "a", stream.settings()) as a:
        first = await a.publish(1, "old")
        for _ in range(12):  # more than the broker sends before it waits to hear from us
            await a.publish_all(range(1000))
    async with node(tmp_path / "b", stream.settings()) as b:
        subscription = await b.subscribe()
        assert await b.publish(1, "old") == first
        await b.publish(2, "old", status=409)
        assert await b.take(subscription) == []
        assert b.statistics().entries == 12_001


async def test_servers_on_different_streams_share_nothing(tmp_path, stream):
    async with (
        node(tmp_path / "a", stream.settings()) as a,
        node(tmp_path / "b", Stream(stream.broker).settings()) as b,
    ):
        subscription = await b.subscribe()
        await a.publish(1, "same")
        await b.publish(2, "same")
        assert await b.take(subscription) == [2]


async def test_a_key_that_one_has_forgotten_makes_an_event_at_both(tmp_path, stream):
    async with node(tmp_path / "b", stream.settings(), max_idempotency_keys=2) as b:
        async with node(tmp_path / "a", stream.settings(), max_idempotency_keys=2) as a:
            subscription = await a.subscribe()
            for revision in 1, 2, 3:
                await b.publish(revision, f"k{revision}")
            assert await a.take(subscription) == [1, 2, 3]
        await b.publish(4, "k1", status=409)
        keys, everything = b.actors.idempotency, Sweep(2**50)
        await b.actors.runtime.tell_many([(keys, id, everything) for t in keys.tables for id in t])
        async with node(tmp_path / "a", stream.settings(), max_idempotency_keys=2) as a:
            id = await b.publish(4, "k1")
            assert await a.take(subscription) == [4]
            assert await a.publish(4, "k1") == id
