"""Heavy work is done in slices, and heartbeats are answered between them.

Nothing here is timed: each test counts how far the heavy work got while one heartbeat waited.
"""

import os
from contextlib import ExitStack
from itertools import pairwise
from types import SimpleNamespace

import pytest
import trio

from tests.http.front.wire import BEAT, KEY, Wire, call, poll, until
from tests.overload import crowds
from tests.overload.crowds import LongestStep, scope_of
from tests.support.accounts import any_scope, change
from tests.support.in_process import running_actors, running_server
from tocsin.actors.keys import Beat, Check
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.clock import DAY
from tocsin.actors.runtime.system import BATCHED_MESSAGES, MAILBOX_MESSAGES, Awaited


def sizes(quick, full):
    return pytest.mark.parametrize("size", [quick, pytest.param(full, marks=pytest.mark.soak)])


async def answer_to(wire, data):
    """Unlike `Wire.ask`, it does not wait for the server to run out of work."""
    assert not wire.offer(data)
    while not wire.ready():
        assert not wire.ended
        await trio.lowlevel.checkpoint()
    return wire.ready().pop(0)


async def most_done_during_a_beat(server, progress, total):
    with Wire(server.port) as wire, LongestStep():
        seen = [progress()]
        while seen[-1] < total:
            assert (await answer_to(wire, BEAT)).status == 200
            seen.append(progress())
    return max(later - earlier for earlier, later in pairwise(seen))


def count_calls(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(None) or original(*given))
    return calls.__len__


@sizes(10_000, 100_000)
async def test_during_an_inspection(tmp_path, mock_clock, monkeypatch, size):
    async with running_server(tmp_path) as server:
        actors, account = server.lane.api.actors, server.account()
        for channel in range(10):
            await crowds.subscribe(actors, "acme", scope_of("acme", channel), size // 10)
        await actors.runtime.snapshot()
        listed = count_calls(monkeypatch, actors.runtime, "parked_at")
        with Wire(server.port) as wire:
            wire.offer(call(account, "GET", "/v1/inspection"))
            assert await most_done_during_a_beat(server, listed, size) <= 3_000
            channels = (await wire.reply()).json()["channels"]
        assert sum(len(channel["listeners"]) for channel in channels) == size


@sizes(20_000, 1_000_000)
async def test_while_all_keys_expire_at_once(tmp_path, mock_clock, size):
    async with running_server(tmp_path, limits=Limits(key_retention=8 * DAY)) as server:
        actors = server.lane.api.actors
        await actors.runtime.tell_many([(actors.keys, os.urandom(16), Beat()) for _ in range(size)])
        await server.http.post(f"/{KEY}", content=b"")
        mock_clock.jump(9 * 86_400)
        await trio.lowlevel.checkpoint()

        def gone():
            return size + 1 - actors.keys.count()

        assert await most_done_during_a_beat(server, gone, size) <= 3_000


@sizes(10_000, 100_000)
async def test_while_a_crowd_passes_its_cap_together(tmp_path, mock_clock, size):
    async with running_server(tmp_path, limits=Limits(max_backlog=1)) as server:
        actors, scope = server.lane.api.actors, scope_of("acme")
        await crowds.subscribe(actors, "acme", scope, size)
        await crowds.publish(actors, scope, 2)

        def lost():
            mock_clock.jump(0.01)
            return actors.subscriptions.losses["backlog"]

        assert await most_done_during_a_beat(server, lost, size) <= 3_000


async def test_a_crowd_that_passes_its_cap_one_by_one_is_not_read_for_each_event(
    tmp_path, autojump_clock, monkeypatch
):
    async with running_actors(tmp_path, max_backlog=500) as actors:
        scope = scope_of("acme")
        pairs = [
            (crowds.subscribing(actors, "acme", scope), crowds.publishing(actors, scope))
            for _ in range(500)
        ]
        await actors.runtime.tell_many([message for pair in pairs for message in pair])
        reads = count_calls(monkeypatch, actors.subscriptions, "get")
        await crowds.publish(actors, scope, 300)
        await trio.sleep(2)
        assert reads() < 5_000
        ids = [id for (_, id, _), _ in pairs]
        assert crowds.lost(actors, ids) == [True] * 300 + [False] * 200


@pytest.mark.parametrize(
    ("connections", "requests", "batch"),
    [(20, 200, 0), (40, 1, 400), (300, 2, 10)],
    ids=["single", "large batches", "small batches"],
)
async def test_during_a_flood_of_publishes(tmp_path, mock_clock, connections, requests, batch):
    async with running_server(tmp_path, limits=Limits(max_backlog=100)) as server:
        flooder, other = server.account(org="flood"), server.account()
        flooded, scope = any_scope("flood"), any_scope()
        await flooder.request("POST", "/v1/subscriptions", {"scope": flooded})
        created = await other.request("POST", "/v1/subscriptions", {"scope": scope})

        def accepted():
            tables = server.lane.api.actors.idempotency.tables
            return sum(ledger.end for table in tables for ledger in table.values())

        with ExitStack() as stack:
            mine, *floods = [stack.enter_context(Wire(server.port)) for _ in range(connections + 1)]
            await until(lambda: server.lane.statistics().connections > connections)
            async with trio.open_nursery() as nursery:
                for wire in floods:
                    data = b"".join(publishes(flooder, flooded, batch) for _ in range(requests))
                    nursery.start_soon(wire.send, data)
                while not accepted():
                    await trio.lowlevel.checkpoint()
                total = connections * requests * max(batch, 1)
                assert (await answer_to(mine, BEAT)).status == 200
                reply = await answer_to(mine, publishes(other, scope, 2))
                assert [result["status"] for result in reply.json()["results"]] == [201, 201]
                assert accepted() < total, "they had to wait for the whole flood"
            await until(lambda: all(len(wire.ready()) == requests for wire in floods))
            assert {reply.status for wire in floods for reply in wire.ready()} <= {200, 201}
            assert accepted() == total + 2
            polled = await mine.ask(poll(other, created.json()))
            assert len(polled.json()["deliveries"]) == 2


def publishes(account, scope, batch):
    """One request: a batch of this size, or a single publish."""
    if not batch:
        return call(account, "POST", "/v1/events", change(scope), key=os.urandom(8).hex())
    events = [{**change(scope), "idempotency_key": os.urandom(8).hex()} for _ in range(batch)]
    return call(account, "POST", "/v1/batch/events", {"events": events})


async def test_a_sender_of_too_many_batches_is_refused_and_nobody_else(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        runtime, answered = actors.runtime, []
        batch = [(actors.keys, bytes(16), Check())] * 1_000

        def send(sender):
            caller = SimpleNamespace(gone=False, answer=lambda _: answered.append(sender))
            runtime.send_all(batch, caller, sender)

        for _ in range(BATCHED_MESSAGES // len(batch)):
            send("flood")
        with pytest.raises(Unavailable, match="overloaded"):
            send("flood")
        send("other")
        send(None)
        await trio.sleep(0.1)
        assert answered[:4] == ["flood", "other", None, "flood"]
        send("flood")


async def test_a_full_mailbox_refuses_at_once_and_recovers(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        runtime, key = actors.runtime, bytes(16)
        for _ in range(MAILBOX_MESSAGES):
            runtime.send(actors.keys, key, Check(), Awaited())
        with pytest.raises(Unavailable, match="overloaded"):
            await runtime.ask(actors.keys, key, Beat())
        await trio.sleep(0.1)
        assert actors.keys.count() == 0
        await runtime.ask(actors.keys, key, Beat())
        assert actors.keys.count() == 1
