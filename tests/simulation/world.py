"""The real actors and store, through one process after another. One seed decides everything."""

import logging
import math
import random
from collections import Counter
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import trio
import trio.testing

from tests.simulation.clients import Clients
from tests.simulation.disk import Crash, SimulatedDisk
from tests.simulation.keys import KeyUsers
from tests.simulation.publishers import Stream, Topic
from tests.simulation.subscribers import Subscriber
from tests.simulation.viewers import Viewer
from tests.simulation.watchers import Watchers
from tests.support.driving import scope_of
from tests.support.in_process import trio_clock
from tocsin.actors.assembly import Actors
from tocsin.actors.limits import Limits
from tocsin.actors.notifications import key_records
from tocsin.actors.runtime.system import Runtime
from tocsin.persistence.manifest import read_manifest, store_files
from tocsin.persistence.store import Store

CRASHES_PER_SEED = 25


class Violation(Exception):
    pass


def simulate(seed, crashes=CRASHES_PER_SEED, first_crash_after=None):
    """Returns a count of what happened."""
    world = World(seed)
    clock = trio.testing.MockClock(autojump_threshold=0)
    try:
        # Few buckets are quicker to make at each start, and make keys collide.
        with _repeatable(seed), patch.object(key_records, "_BUCKETS", 16):
            trio.run(world.run, crashes, first_crash_after, clock=clock)
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        replay = f"simulate({seed}, {crashes}, {first_crash_after})"
        raise Violation(f"{type(error).__name__}: {error}; to replay: {replay}") from error
    return world.tally


@contextmanager
def _repeatable(seed):
    scheduler = trio._core._run  # the switch that Trio keeps for Hypothesis
    logging.disable()
    try:
        with (
            patch("os.urandom", random.Random(seed).randbytes),
            patch.object(scheduler, "_ALLOW_DETERMINISTIC_SCHEDULING", True),
            patch.object(scheduler, "_r", random.Random(seed)),
        ):
            yield
    finally:
        logging.disable(logging.NOTSET)


class World:
    def __init__(self, seed):
        self.tally = Counter()
        self._chance = chance = random.Random(seed)
        self._disk = SimulatedDisk(chance)
        self._clients = clients = Clients(self._disk, self.tally)
        self._limits = Limits(
            event_retention=chance.choice((3_000, 3_600_000)),
            max_backlog=chance.choice((4, 12, 100)),
        )
        self._segment_bytes = chance.choice((512, 4_096))
        self._snapshot_after = chance.choice((1_000, 3_000, 12_000, 40_000))
        self._stream = Stream(clients, chance) if seed % 3 == 0 else None
        self._topics = [Topic(clients, chance, scope_of(n), self._stream) for n in range(2)]
        if self._stream:
            self._stream.topics = self._topics
        subscribers = [Subscriber(clients, chance, n, self._topics[n // 2]) for n in range(3)]
        others = KeyUsers(clients, chance), Watchers(clients, chance)
        self._viewers = [Viewer(clients, chance, self._topics[:n], self._stream) for n in (1, 2)]
        self._users = [*self._topics, *subscribers, *self._viewers, *others]
        self._moves = [move for user in self._users for move in user.moves]

    async def run(self, crashes, first_crash_after):
        chance, disk = self._chance, self._disk
        while self.tally["crashes"] < crashes:
            # Short lives end during recovery, and long ones in compaction or a clean stop.
            steps = chance.randrange(chance.choice((30, 100, 200)))
            if first_crash_after is not None and not self.tally["crashes"]:
                steps = first_crash_after
            slow = chance.random() < 0.5
            disk.start(steps, chance.choice((0, 0, 0.01, 0.05)), slow, chance.choice((0, 0.05)))
            await self._live(rounds=chance.choice((8, 1_000, 1_000, 1_000)))
            if disk.crashed_at:
                self.tally.update(["crashes", f"crash: {disk.crashed_at}"])
                self.tally["offloaded commits" if slow else "inline commits"] += 1
            else:
                self.tally["clean stops"] += 1
            if chance.random() < 0.7:
                disk.lose_power()
            if chance.random() < 0.1:
                await trio.sleep(chance.uniform(0, 4))
        disk.start(math.inf)
        await self._live(rounds=3, last=True)
        assert set(store_files(disk)) == read_manifest(disk).names(), "files were left behind"
        self.tally.update({"steps": disk.steps, "hung writes": disk.hangs})

    async def _live(self, rounds, last=False):
        try:
            store = Store(self._disk, self._segment_bytes, self._disk.stopwatch)
            actors = Actors(Runtime(store, trio_clock(), self._snapshot_after), self._limits)
            if self._stream:
                actors._logs.jetstream = self._stream
            self._clients.attach(actors)
            async with actors.running():
                while self._stream and not self._stream.attached:
                    await trio.sleep(0.1)
                await self._use(actors.runtime, rounds, last)
        except* Crash:
            pass
        finally:
            if self._clients.violation:
                raise self._clients.violation
        for topic in self._topics:
            topic.process_ended()

    def _play(self, move):
        """An epoch begun while a gap is unread is noted before a hurried turn can report it."""
        move()
        if self._stream:
            self._stream.excuse_if_purged()

    def _stall(self, runtime, seconds):
        """Time passes and no task runs. The pulse is taken only around it, which saves time."""
        runtime.hearing.pulse()
        trio.lowlevel.current_clock().jump(seconds)
        runtime.hearing.pulse()
        runtime.hearing._pulsed_at = None
        self._clients.stalled_until = self._clients.now
        self.tally["stalls"] += 1

    async def _use(self, runtime, rounds, last):
        chance, clients = self._chance, self._clients
        if last or chance.random() < 0.5:
            for user in self._users:
                user.audit()
        for _ in range(rounds):
            for move in chance.choices(self._moves, k=chance.randint(1, 8)):
                if chance.random() < 0.1:
                    runtime.round_after(partial(self._play, move))
                else:
                    self._play(move)
            if chance.random() < 0.01 and not runtime.supervisor.restarts:
                shard = chance.choice(runtime.shards)
                shard.woken.append(None)  # a fault of the runtime itself, which no turn contains
                runtime.round_after(lambda: None)
                self.tally["shard failures"] += 1
            if not clients.writable or chance.random() < 0.1:
                await trio.sleep(chance.uniform(0, 1.2))
            elif chance.random() < 0.02:
                self._stall(runtime, chance.uniform(0.5, 12))
            for _ in range(chance.randint(1, 3)):
                await trio.lowlevel.checkpoint()
        await trio.sleep(0.2)
        while clients.waiting and self._disk.hanging:
            await trio.sleep(0.2)
        if last:
            for viewer in self._viewers:
                await viewer.check_complete()
        assert not clients.waiting, "a caller was never answered"
        assert clients.writable or not last, "a sound disk takes no writes"
        failed = [name for name in runtime.supervisor.restarts if not name.startswith("shard")]
        assert not failed, f"{failed} failed"
