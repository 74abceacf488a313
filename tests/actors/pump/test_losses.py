"""Faults that lose events, or may have: each ends in `reset_required`, with no restart."""

import cbor2
import pytest
import trio

from tests.support.jetstream import SCOPE, node, until
from tocsin.actors.pump import envelope
from tocsin.persistence.jetstream.reader import Reader


async def test_a_deleted_stream_is_made_again(tmp_path, stream):
    async with node(tmp_path, stream.settings()) as server:
        subscription = await server.subscribe()
        local = await server.subscribe({**SCOPE, "source": "tocsin"})
        stream.api("STREAM.DELETE")
        await server.publish(1, status=503)
        await server.recovers_by_reset(subscription, "log replaced")
        assert not server.loss(local)


@pytest.mark.parametrize("alike", [False, True])
async def test_a_stream_recreated_and_written_past_our_position(tmp_path, stream, alike):
    async with node(tmp_path, stream.settings()) as server:
        subscription = await server.subscribe()
        await server.publish(1)
        description = stream.info()["config"]["description"]
        stream.api("STREAM.DELETE")
        stream.create(description=description if alike else "another")
        for _ in range(4):
            stream.append(envelope.pack(0))
        await server.recovers_by_reset(subscription, "log rolled back" if alike else "log replaced")


@pytest.mark.parametrize("removal", ["all", "one in the middle"])
async def test_unread_messages_removed(tmp_path, stream, removal):
    async with node(tmp_path / "b", stream.settings()) as other:
        async with node(tmp_path / "a", stream.settings()) as server:
            subscription = await server.subscribe()
        level = await other.subscribe()
        await other.publish_all([1, 2])
        await other.publish(3)
        await other.publish(4)
        if removal == "all":
            stream.api("STREAM.PURGE")
        else:
            stream.api("STREAM.MSG.DELETE", seq=other.statistics().sequence - 1)
        async with node(tmp_path / "a", stream.settings()) as server:
            await server.recovers_by_reset(subscription, "log gap")
        assert await other.take(level) == [1, 2, 3, 4, 999]


async def test_a_publish_that_is_purged_unread_is_answered(tmp_path, stream, monkeypatch):
    take, purged = Reader.take, []

    def take_all_but_the_doomed(reader, about_bytes):
        """As the broker delivers them when a purge comes first."""
        messages = take(reader, about_bytes)
        purged.extend(each for each in messages if b'"666"' in each[1])
        return [each for each in messages if each not in purged]

    monkeypatch.setattr(Reader, "take", take_all_but_the_doomed)
    async with node(tmp_path, stream.settings()) as server:
        subscription = await server.subscribe()
        for _ in range(10):  # more than may be in flight at once
            purged.clear()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(server.publish, 666, None, 503)
                await until(lambda: purged)
                stream.append(envelope.pack(0))
        assert (server.statistics().waiting_publishes, server.statistics().outages) == (0, 0)
        await server.recovers_by_reset(subscription, "log gap")


async def test_a_process_that_a_full_stream_has_left_behind_resets(tmp_path, stream):
    settings = stream.settings(max_bytes=32_768)
    async with node(tmp_path / "a", settings) as server:
        subscription = await server.subscribe()
    async with node(tmp_path / "b", settings) as other:
        await other.publish_all(range(100))
    async with node(tmp_path / "a", settings) as server:
        await server.recovers_by_reset(subscription, "log gap")


@pytest.mark.parametrize("missed", [False, True])
async def test_a_stop_for_longer_than_retention_is_a_loss_only_if_it_missed_something(
    tmp_path, stream, missed
):
    async with node(tmp_path / "a", stream.settings(), event_retention=1000) as server:
        subscription = await server.subscribe()
    if missed:
        async with node(tmp_path / "b", stream.settings(), event_retention=1000) as other:
            await other.publish(1)
    await until(lambda: stream.info()["state"]["messages"] == 0)
    async with node(tmp_path / "a", stream.settings()) as server:
        assert server.loss(subscription) == ("log gap" if missed else "")


@pytest.mark.parametrize("written_since", [0, 1, 2, 5])
async def test_an_older_copy_put_back(tmp_path, lone_stream, written_since):
    async with node(tmp_path / "a", lone_stream.settings()) as server:
        subscription = await server.subscribe()
        put_back = lone_stream.copy()
        await server.cut_off()
        await server.ready()
        await server.publish(1)
        assert not server.loss(subscription)
        put_back()
        for _ in range(written_since):  # it is two short
            lone_stream.append(envelope.pack(0))
        await server.recovers_by_reset(subscription, "log rolled back")


async def test_a_rollback_resets_each_process_once_also_one_that_cannot_see_it(
    tmp_path, lone_stream
):
    def start(name):
        return node(tmp_path / name, lone_stream.settings())

    async with start("blind") as blind:
        missed_it = await blind.subscribe()
    put_back = lone_stream.copy()
    async with start("first") as first, start("late") as late:
        of_first, of_late = await first.subscribe(), await late.subscribe()
        await first.publish(1)
        assert await late.take(of_late) == [1]
    put_back()
    async with start("first") as first:
        of_first = await first.recovers_by_reset(of_first, "log rolled back")
        async with start("blind") as blind:
            await blind.recovers_by_reset(missed_it, "log rolled back")
        async with start("late") as late:
            await late.recovers_by_reset(of_late, "log rolled back")
        assert await first.take(of_first) == [999, 999]


@pytest.mark.parametrize(
    "payload",
    [cbor2.dumps(["tocsin", 2, b"", 0, []]), envelope.pack(0)[:-1]],
    ids=["a later format", "cut short"],
)
async def test_a_message_of_ours_that_cannot_be_read(tmp_path, stream, payload):
    async with node(tmp_path, stream.settings()) as server:
        subscription = await server.subscribe()
        stream.append(payload)
        await server.recovers_by_reset(subscription, "log unreadable")


async def test_an_event_that_crashes_its_actor_is_no_silent_gap(tmp_path, stream, monkeypatch):
    async with node(tmp_path, stream.settings()) as server:
        subscription = await server.subscribe()
        with monkeypatch.context() as patch:
            patch.setattr(server.actors.idempotency, "decide", None)
            await server.publish(1, status=500)
        await server.recovers_by_reset(subscription, "log unreadable")


async def test_changing_back_end_either_way_replaces_the_log(tmp_path, stream):
    async with node(tmp_path, None) as server:
        subscription = await server.subscribe()
    for broker in (stream.settings(), None, stream.settings(), None):
        async with node(tmp_path, broker) as server:
            subscription = await server.recovers_by_reset(subscription, "log replaced")
    async with node(tmp_path, None) as server:
        assert not server.loss(subscription)
