"""Machines that run the real member, actors and store, and that crash, freeze and lose disks."""

import contextvars
import math
import random
from collections import Counter
from contextlib import asynccontextmanager, nullcontext
from unittest.mock import patch

import trio

from tests.simulation.disk import Crash, SimulatedDisk
from tests.simulation.members.broker import Broker, Link
from tests.support.driving import Driver
from tests.support.in_process import NEW_YEAR
from tocsin.actors.assembly import Actors
from tocsin.actors.limits import Limits
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.system import Runtime
from tocsin.persistence.cluster.sealing import Seal
from tocsin.persistence.errors import StorageError
from tocsin.persistence.store import Store
from tocsin.server.cluster_role import ClusterRole

_NODE = contextvars.ContextVar("node", default=None)


class _Freezer(trio.abc.Instrument):
    """Keeps one node's tasks from running, as SIGSTOP does, while time goes on."""

    def __init__(self, node):
        self.held, self._node = [], node
        self._ready = trio._core._run.GLOBAL_RUN_CONTEXT.runner.runq

    def task_scheduled(self, task):
        if task.context.get(_NODE) is self._node:
            self.held.append(self._ready.pop())

    def release(self):
        self._ready.extend(self.held)


class Node:
    def __init__(self, cluster, name):
        self.url, self.disk = f"http://{name}.invalid", SimulatedDisk(cluster.chance)
        self.wall_offset, self.clock_rate = 0, 1
        self.cut_off_until = -math.inf
        self.process = self.actors = self.standing = self.refusal = None
        self.duties = nullcontext
        self._cluster, self._freezer = cluster, None

    def runs(self, process):
        return process is not None and process is self.process and not self.disk.crashed_at

    @property
    def up(self):
        return self.runs(self.process) and self.standing is not None

    @property
    def frozen(self):
        return self._freezer is not None

    @property
    def leads(self):
        return self.up and not self.frozen and self.standing.leading

    @property
    def driver(self):
        return Driver(self.actors)

    def clock(self):
        return Clock(
            lambda: NEW_YEAR + self.wall_offset + trio.current_time(),
            lambda: self.clock_rate * trio.current_time(),
        )

    def store(self):
        return Store(self.disk, 4_096, self.disk.stopwatch)

    @asynccontextmanager
    async def alone(self):
        """Serve its directory without the cluster."""
        self.disk.start()
        self.actors = Actors(Runtime(self.store(), self.clock()), self._cluster.limits)
        async with self.actors.running():
            yield self.driver

    def start(self, **disk_faults):
        assert self.process is None
        self.disk.start(**disk_faults)
        self.process, self.refusal, self._stopping = trio.CancelScope(), None, trio.Event()
        self._cluster.nursery.start_soon(self._live)
        return self

    async def _live(self):
        _NODE.set(self)
        cluster = self._cluster
        try:
            with self.process:
                runtime = Runtime(self.store(), self.clock(), cluster.snapshot_after)
                self.actors = Actors(runtime, cluster.limits)
                link, seal = Link(cluster.broker, self), Seal(bytes(32))
                member = ClusterRole(self.actors, link, seal, self.url, cluster.snapshot_after)
                async with self.actors.loaded(), member.running(self.duties):
                    self.standing = member.standing
                    await self._stopping.wait()
        except* Crash:
            pass
        except* StorageError as refusal:
            self.refusal = refusal
        finally:
            self.process = self.standing = None

    async def stop(self):
        self._stopping.set()
        await until(lambda: self.process is None)

    async def kill(self):
        if self.process:
            self.disk.crashed_at = self.disk.crashed_at or "a kill"
            self.thaw()
            self.process.cancel()
            await until(lambda: self.process is None)

    async def wipe(self):
        await self.kill()
        self.disk = SimulatedDisk(self._cluster.chance)

    def freeze(self):
        self._freezer = _Freezer(self)
        trio.lowlevel.add_instrument(self._freezer)

    def thaw(self):
        if freezer := self._freezer:
            self._freezer = None
            trio.lowlevel.remove_instrument(freezer)
            freezer.release()


class Cluster:
    def __init__(self, nursery, chance, tally, limits, snapshot_after):
        self.nursery, self.chance = nursery, chance
        self.limits, self.snapshot_after = limits, snapshot_after
        self.broker = Broker(chance, nursery, tally)
        self.nodes = [Node(self, name) for name in "abc"]
        self.set_aside = []

    async def start(self):
        """All three, caught up. Gives the leader first."""
        for node in self.nodes:
            node.process or node.start()
        return await self.settled()

    async def leader(self):
        return await until(lambda: next((node for node in self.nodes if node.leads), None))

    async def settled(self):
        """The running nodes, leader first, once they all hold the same."""

        def agree():
            running = sorted(filter(lambda node: node.process, self.nodes), key=_follows)
            if not all(node.up and node.standing.caught_up for node in running):
                return None
            states = [node.actors.memberships.get(b"cluster") for node in running]
            same = len({state and state.lineage for state in states}) == 1
            at_rest = not any(running[0].actors.runtime.journal.not_durable())
            return running if same and at_rest and running[0].leads else None

        return await until(agree)

    async def statuses(self, urls):
        nodes = [node for node in self.nodes if node.url in urls and node.up and not node.frozen]
        return {node.url: 204 if node.leads else 503 for node in nodes}


def _follows(node):
    return not node.leads


async def until(condition, seconds=60):
    give_up = trio.current_time() + seconds
    while not (value := condition()):
        assert trio.current_time() < give_up, f"the cluster has not recovered in {seconds} s"
        await trio.sleep(0.05)
    return value


@asynccontextmanager
async def simulated_cluster(chance=None, tally=None, snapshot_after=None, **limits):
    """Needs a clock that jumps. No node is started yet."""
    async with trio.open_nursery() as nursery:
        chance, tally = chance or random.Random(0), Counter() if tally is None else tally
        cluster = Cluster(nursery, chance, tally, Limits(**limits), snapshot_after)
        with (
            patch(
                "tocsin.actors.replica.set_aside", lambda disk, *_: cluster.set_aside.append(disk)
            ),
            patch("tocsin.server.quorum_alert.ask_whether_they_lead", cluster.statuses),
        ):
            try:
                yield cluster
            finally:
                for node in cluster.nodes:
                    node.thaw()
        nursery.cancel_scope.cancel()
