"""What an event log promises, whichever it is."""

from functools import partial

import pytest
import trio

from tests.support.jetstream import node, until


@pytest.fixture(params=["embedded", "jetstream"])
def start(request, tmp_path, stream):
    return partial(node, tmp_path, stream.settings() if request.param == "jetstream" else None)


async def test_a_subscriber_gets_what_follows_its_start_in_order(start):
    async with start() as server:
        await server.publish(1)
        subscription = await server.subscribe()
        await server.publish(2)
        await server.publish_all([3, 4, 5])
        await server.publish(6)
        assert await server.take(subscription) == [2, 3, 4, 5, 6]


async def test_an_answered_publish_is_there_for_the_very_next_poll(start):
    async with start() as server:
        subscription = await server.subscribe()
        for revision in range(10):
            published = await server.publish(revision)
            batch = await server.call(subscription, "GET", "/events?wait=0")
            assert [each["event"]["id"] for each in batch["deliveries"]] == [published["id"]]


async def test_a_publish_wakes_a_parked_poll(start):
    async with start() as server, trio.open_nursery() as nursery:
        subscription = await server.subscribe()

        async def publish_once_parked():
            await until(lambda: server.actors.runtime.statistics().parked)
            await server.publish(7)

        nursery.start_soon(publish_once_parked)
        batch = await server.call(subscription, "GET", "/events?wait=60")
        assert [each["event"]["data"]["revision"] for each in batch["deliveries"]] == ["7"]


async def test_concurrent_tries_of_one_key_make_one_event(start):
    async with start() as server:
        subscription, ids = await server.subscribe(), set()

        async def attempt():
            ids.add((await server.publish(1, "once"))["id"])

        async with trio.open_nursery() as nursery:
            for _ in range(10):
                nursery.start_soon(attempt)
        assert len(ids) == 1
        assert await server.take(subscription) == [1]


async def test_a_batch_has_a_result_for_each_new_repeated_and_conflicting_item(start):
    async with start() as server:
        subscription, first = await server.subscribe(), await server.publish(1, "a")
        results = await server.publish_all([2, 1, 9, 2, 9, 3], ["b", "a", "a", "b", "b", "c"])
        assert [each["status"] for each in results] == [201, 201, 409, 201, 409, 201]
        assert (results[1]["id"], results[3]["id"]) == (first["id"], results[0]["id"])
        assert await server.take(subscription) == [1, 2, 3]


async def test_a_batch_of_nothing_but_bad_items_is_answered(start):
    async with start() as server:
        assert [each["status"] for each in await server.publish_all([2**64])] == [400]


async def test_the_largest_batch_keeps_its_order(start):
    async with start() as server:
        subscription = await server.subscribe()
        results = await server.publish_all(range(1000))
        assert len({each["id"] for each in results}) == 1000
        assert await server.take(subscription) == list(range(1000))


async def test_results_keep_their_places_when_whole_slices_of_a_batch_are_bad(start):
    async with start() as server:
        subscription = await server.subscribe()
        good = [0, *range(100, 150, 7)]
        results = await server.publish_all([n if n in good else 2**64 for n in range(250)])
        assert [each["status"] for each in results] == [
            201 if n in good else 400 for n in range(250)
        ]
        assert await server.take(subscription) == good


async def test_a_restart_keeps_epochs_backlogs_and_keys_and_repeats_nothing(start):
    async with start() as server:
        subscription = await server.subscribe()
        await server.publish(1)
        assert await server.take(subscription) == [1]
        second = await server.publish(2, "second")
        await server.actors.runtime.snapshot()
        await server.publish(3)
    async with start() as server:
        assert await server.publish(2, "second") == second
        await server.publish(4, "second", status=409)
        assert await server.take(subscription) == [2, 3]
