"""Processes that read one stream, with different limits, clocks, restarts and first messages."""

import json
import random
from collections import Counter
from contextlib import asynccontextmanager

import pytest
import trio
from msgspec.structs import replace

from tests.actors.notifications.tenant import Tenant
from tests.actors.notifications.test_limits import skip
from tests.support.in_process import running_actors, trio_clock
from tocsin.actors.notifications.channels import Append
from tocsin.actors.notifications.idempotency import Streamed
from tocsin.actors.notifications.publications import new_publication
from tocsin.actors.pump import envelope
from tocsin.actors.pump.checkpoint import Checkpoints
from tocsin.actors.pump.intake import Intake
from tocsin.actors.pump.outbox import Outbox
from tocsin.actors.refusals import Conflict, Unavailable
from tocsin.actors.runtime.clock import DAY, HOUR, MINUTE
from tocsin.wire.notifications import Publish


class Stream:
    def __init__(self):
        self.name, self.messages, self.last = "first", {}, 0

    def append(self, *publications):
        self.last += 1
        self.messages[self.last] = envelope.pack(0, publications)


class Process:
    """Notes what it answers to each publication that it reads, and which it hands to a channel."""

    def __init__(self, folder, stream, nursery):
        self.answers, self.delivered = {}, set()
        self._folder, self._stream, self._nursery, self._stop = folder, stream, nursery, None
        folder.mkdir()

    async def start(self, **settings):
        await self.stop()
        self._stop, self._stopped = trio.Event(), trio.Event()
        self.actors = actors = await self._nursery.start(self._run, settings)
        [checkpoints] = [kind for kind in actors.kinds if isinstance(kind, Checkpoints)]
        self._intake = Intake(
            actors.runtime, checkpoints, actors.idempotency, actors.subscriptions, Outbox()
        )
        self._spy(actors.idempotency, Streamed, self._answered)
        self._spy(actors.channels, Append, self._appended)
        await self._intake.attach(self._stream.name)
        return self

    async def _run(self, settings, task_status):
        async with running_actors(self._folder, **settings) as actors:
            task_status.started(actors)
            await self._stop.wait()
        self._stopped.set()

    async def stop(self):
        if self._stop is not None:
            self._stop.set()
            await self._stopped.wait()

    def _spy(self, kind, message_type, note):
        decide = kind.decide

        def noting(id, state, message, now):
            effects, reply = decide(id, state, message, now)
            if type(message) is message_type:
                note(message, reply)
            return effects, reply

        kind.decide = noting

    def _answered(self, message, reply):
        self.answers[message.publication.id] = reply

    def _appended(self, message, _):
        self.delivered.add(json.loads(message.event)["id"].removeprefix("evt_").encode())

    def publish(self, key, revision=1):
        """What it would send to the broker; None for a retry that it can answer itself."""
        acme = Tenant(self.actors)
        body = Publish(acme.scope(0), "changed", acme.scope(0).resource, str(revision))
        new = new_publication(acme.owner, key, body, "tocsin", self.actors.runtime.clock.wall())
        known = self.actors.idempotency.knows(new)
        return None if known else replace(new, checked=self._intake.checkpoint.sequence)

    async def read(self, most=None):
        done = self._intake.checkpoint.sequence
        unread = [each for each in self._stream.messages.items() if each[0] > done]
        await self._intake.take(unread[:most])


@asynccontextmanager
async def processes(folder, stream, count):
    async with trio.open_nursery() as nursery:
        every = [await Process(folder / str(n), stream, nursery).start() for n in range(count)]
        yield every
        for process in every:
            await process.stop()


async def read_all(*every):
    for process in every:
        await process.read()


@pytest.mark.parametrize("revision", [1, 2])
@pytest.mark.parametrize("forgetful", [{"max_idempotency_keys": 2}, {"event_retention": MINUTE}])
async def test_a_key_that_only_the_sender_forgot_makes_an_event_everywhere(
    tmp_path, autojump_clock, forgetful, revision
):
    async with processes(tmp_path, stream := Stream(), 2) as (a, b):
        await b.start(**forgetful)
        stream.append(*map(b.publish, ["k1", "k2", "k3"]))
        await read_all(a, b)
        await skip(autojump_clock, 3 * MINUTE)
        await a.start()
        stream.append(again := b.publish("k1", revision))
        await read_all(a, b)
        assert a.answers[again.id] == b.answers[again.id] == again.id
        assert again.id in a.delivered & b.delivered


async def test_a_sender_that_missed_a_rival_gives_out_no_id(tmp_path, autojump_clock):
    async with processes(tmp_path, stream := Stream(), 2) as (a, b):
        first, rival = a.publish("k", 1), b.publish("k", 2)
        stream.append(first)
        await a.read()
        stream.messages.clear()
        stream.append(rival)
        await read_all(a, b)
        assert isinstance(a.answers[rival.id], Conflict)
        assert isinstance(b.answers[rival.id], Unavailable)
        stream.append(retry := b.publish("k", 2))
        await read_all(a, b)
        assert b.answers[retry.id] == retry.id and retry.id in a.delivered & b.delivered


async def test_a_new_stream_reuses_sequences_without_making_repeats(tmp_path, autojump_clock):
    async with processes(tmp_path, stream := Stream(), 2) as (a, b):
        for key in "wxyz":
            stream.append(a.publish(key))
        await a.read()
        stream.name, stream.messages, stream.last = "second", {}, 0
        await a.start()
        await b.start()
        stream.append(again := b.publish("z"))
        await read_all(a, b)
        assert b.answers[again.id] == again.id and again.id in a.delivered


async def wander(every, stream, chance, *, forgetting):
    """Publishes are slow to arrive and processes slow to read, so that races are common."""
    on_the_way, sent = [], []
    for _ in range(200):
        process, move = chance.choice(every), chance.random()
        if move < 0.35:
            key = str(len(sent) // 12 + chance.randrange(3))
            if new := process.publish(key, chance.randrange(2)):
                on_the_way.append(new)
                sent.append(new)
        elif move < 0.6:
            chance.shuffle(on_the_way)
            stream.append(*on_the_way[:2])
            del on_the_way[:2]
        elif move < 0.88:
            await process.read(chance.randint(1, 6))
        elif move < 0.9:
            await process.start(
                max_idempotency_keys=chance.choice([1, 2, 100]),
                event_retention=chance.choice([MINUTE, DAY]),
                clock=trio_clock(chance.choice([0, -7_200, 7_200]) if forgetting else 0),
            )
        elif move < 0.95 and forgetting:
            stream.messages = dict(list(stream.messages.items())[-2:])
        elif forgetting:
            await chance.choice([skip_minutes, skip_hours])()
    stream.append(*on_the_way)
    await read_all(*every)
    return sent


async def skip_minutes():
    await skip(trio.lowlevel.current_clock(), 3 * MINUTE)


async def skip_hours():
    await skip(trio.lowlevel.current_clock(), 30 * HOUR)


@pytest.mark.parametrize("seed", range(6))
async def test_an_id_that_any_process_gives_out_is_dropped_by_none(tmp_path, autojump_clock, seed):
    async with processes(tmp_path, stream := Stream(), 3) as every:
        await wander(every, stream, random.Random(seed), forgetting=True)
        given_out = {id for each in every for id in each.answers.values() if type(id) is bytes}
        assert len(given_out) > 5
        for process in every:
            assert given_out & set(process.answers) <= process.delivered


@pytest.mark.parametrize("seed", range(2))
async def test_while_none_forgets_each_key_makes_one_event(tmp_path, autojump_clock, seed):
    async with processes(tmp_path, stream := Stream(), 3) as every:
        sent = await wander(every, stream, random.Random(seed), forgetting=False)
        for process in every:
            made = Counter(each.key for each in sent if each.id in process.delivered)
            assert made == dict.fromkeys({each.key for each in sent}, 1) and len(made) < len(sent)
            assert process.delivered == every[0].delivered
