"""Three members under random faults, and the clients of the single server's simulation.

The clients know nothing of members. So whatever they find with one server, that nothing
acknowledged is lost, no read is stale and no reset lacks a cause, must hold here too.
"""

import math
import random
from collections import Counter

import trio
import trio.testing

from tests.simulation.clients import Clients, _Call
from tests.simulation.keys import KeyUsers
from tests.simulation.members.nodes import simulated_cluster, until
from tests.simulation.publishers import Topic
from tests.simulation.subscribers import Subscriber
from tests.simulation.watchers import Watchers
from tests.simulation.world import Violation, _repeatable
from tests.support.driving import scope_of
from tocsin.actors.keys import refresh_of
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.kind import SHARDS

FAULTS_PER_SEED = 8
HARMS = (
    *("kill", "stop", "freeze", "freeze", "cut_off", "wipe", "wipe_all", "cut_all_power"),
    *("fail_a_disk", "roll_back", "stop_the_broker", "scribble"),
)


def simulate(seed, harms=None):
    """Returns a count of what happened."""
    world = World(seed)
    chosen = harms or random.Random(seed).sample(HARMS, FAULTS_PER_SEED)
    try:
        with _repeatable(seed):
            trio.run(world.run, chosen, clock=trio.testing.MockClock(autojump_threshold=0))
    except Exception as error:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        replay = f"simulate({seed}, {harms})"
        raise Violation(f"{type(error).__name__}: {error}; to replay: {replay}") from error
    return world.tally


class _Clients(Clients):
    """They send to one node at a time, and follow up an answer where it came from."""

    node, _now = None, 0
    newest_answer = 0, None  # of the calls that have succeeded: when it was sent, and to whom

    def turn_to(self, node):
        self.node, self.actors = node, node.actors
        if node.standing and node.standing.leading:
            self._now = node.actors.runtime.clock.now()

    @property
    def now(self):
        """The cluster's time, which only the leader's clock shows."""
        return self._now

    @property
    def alive(self):
        return True

    def send(self, kind, id, message, on_reply):
        self.actors.runtime.send(kind, id, message, _CallToNode(self, on_reply))

    def send_all(self, messages, on_reply):
        self.actors.runtime.send_all(messages, _CallToNode(self, on_reply))


class _CallToNode(_Call):
    def __init__(self, clients, on_reply):
        super().__init__(clients, on_reply)
        self._node, self._process = clients.node, clients.node.process
        self._sent = clients.tick()

    def answer(self, reply):
        """The checks take answers in order, so one that another node has overtaken is lost."""
        clients = self._clients
        newest, by = clients.newest_answer
        if self._node.runs(self._process) and (newest < self._sent or by is self._process):
            if not isinstance(reply, Unavailable):
                clients.newest_answer = max(newest, self._sent), self._process
            clients.turn_to(self._node)
            super().answer(reply)


class World:
    def __init__(self, seed):
        self.tally = Counter()
        self._chance = chance = random.Random(seed)
        self._clients = clients = _Clients(None, self.tally)
        self._users = [KeyUsers(clients, chance)]
        # An error of hours is corrected by moving stamps, which the other clients would not follow.
        self._skews = (0, 0.1, -4, 4) if seed % 4 else (0, -3_600, 3_600)
        if seed % 4:
            topic = Topic(clients, chance, scope_of(0), None)
            readers = [Subscriber(clients, chance, number, topic) for number in range(2)]
            self._users += [topic, *readers, Watchers(clients, chance)]
        self._moves = [move for user in self._users for move in user.moves]

    async def run(self, harms):
        chance = self._chance
        snapshot_after = chance.choice((5_000, 30_000, 200_000))
        async with simulated_cluster(chance, self.tally, snapshot_after) as self._cluster:
            cluster = self._cluster
            cluster.broker.largest_message = chance.choice((1_400, 2**20))
            for node in cluster.nodes:
                node.wall_offset = chance.choice(self._skews)
                node.clock_rate = chance.uniform(0.9995, 1.0005)
            await cluster.start()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._use)
                for harm in harms:
                    await self._do_harm(harm)
                cluster.broker.loss_rate = 0
                for node in cluster.nodes:
                    await node.kill() if node.disk.crash_is_due else None
                await cluster.start()
                nursery.cancel_scope.cancel()
            await self._check_the_end()

    async def _use(self):
        while True:
            await trio.sleep(self._chance.choice((0, 0.002, 0.05, 0.2)))
            self._call(self._chance.choice(self._cluster.nodes), self._chance.randint(1, 6))
            for node in self._cluster.nodes:
                if node.leads:
                    self._call(node, self._chance.randint(1, 6))
            self._check()

    def _call(self, node, count, moves=None):
        """Whether it has its lease or not: the runtime itself must refuse."""
        if not node.up or node.frozen:
            return
        taking_over = node.actors.runtime.writable_since and node.standing.serves_until == -math.inf
        for move in () if taking_over else self._chance.choices(moves or self._moves, k=count):
            self._clients.turn_to(node)
            move()

    def _check(self):
        if self._clients.violation:
            raise self._clients.violation
        leaders = [node for node in self._cluster.nodes if node.up and node.standing.leading]
        assert len(leaders) < 2, "two members lead"
        for node in self._cluster.nodes:
            assert not node.refusal, f"a member was refused: {node.refusal.exceptions}"
        for node in leaders:
            stamps = [
                refresh_of(each) for table in node.actors.keys.tables for each in table.values()
            ]
            assert max(stamps, default=0) <= node.actors.runtime.clock.now(), "a future stamp"

    async def _do_harm(self, harm):
        chance, cluster = self._chance, self._cluster
        cluster.broker.loss_rate = chance.choice((0, 0, 0.01, 0.05))
        leaders = [node for node in cluster.nodes if node.leads]
        victim = chance.choice(leaders if leaders and chance.random() < 0.75 else cluster.nodes)
        self.tally[harm] += 1
        await getattr(self, f"_{harm}")(victim)
        for node in cluster.nodes:
            if node.process is None and chance.random() < 0.8:
                self._restart(node)
        await trio.sleep(chance.choice((0.05, 0.5, 1.5, 2.5)))

    def _restart(self, node):
        chance = self._chance
        if chance.random() < 0.5:
            node.disk.lose_power()
        crash_after = chance.choice((math.inf, math.inf, chance.randrange(150)))
        node.start(crash_after=crash_after, slow=chance.random() < 0.5)

    async def _kill(self, node):
        await node.kill()

    async def _stop(self, node):
        if node.up:
            await node.stop()

    async def _wipe(self, node):
        await node.wipe()

    async def _wipe_all(self, _):
        for node in self._cluster.nodes:
            await node.wipe()

    async def _cut_all_power(self, _):
        for node in self._cluster.nodes:
            await node.kill()
            node.disk.lose_power()

    async def _freeze(self, node):
        node.freeze()
        await trio.sleep(self._chance.choice((0.3, 0.9, 1.1, 2, 3)))
        node.thaw()
        if node.up:  # requests that have waited in its sockets come before all else
            moves = self._chance.choice((self._moves, [self._users[0].audit]))
            node.actors.runtime.round_after(lambda: self._call(node, 2, moves))

    async def _cut_off(self, node):
        node.cut_off_until = trio.current_time() + self._chance.choice((0.5, 2, 4))

    async def _stop_the_broker(self, _):
        seconds = self._chance.choice((0.5, 3, 3, 11))
        self._cluster.broker.down_until = trio.current_time() + seconds
        await trio.sleep(seconds)

    async def _scribble(self, _):
        self._cluster.broker.store(b"somebody else's message", None)

    async def _fail_a_disk(self, node):
        if self._chance.random() < 0.5:
            node.disk.fail_for(self._chance.choice((1, 2, 6)))
        else:
            node.disk.hang_rate = 1
            await trio.sleep(1)
            node.disk.hang_rate = 0

    async def _roll_back(self, _):
        """With the last leader there to put things back, nobody may notice."""
        cluster, broker = self._cluster, self._cluster.broker
        broker.loss_rate = 0
        for node in cluster.nodes:
            await node.kill() if node.disk.crash_is_due else None
        await until(lambda: all(trio.current_time() > node.cut_off_until for node in cluster.nodes))
        await until(lambda: not any(node.disk.hanging for node in cluster.nodes))
        await cluster.start()
        await until(lambda: not any(node.disk.failing for node in cluster.nodes))
        await cluster.settled()
        broker.roll_back(self._chance.choice((0, self._chance.randrange(broker.last))))
        await trio.sleep(1)
        await cluster.settled()

    async def _check_the_end(self):
        leader, *standbys = await self._cluster.settled()
        for user in self._users:
            self._clients.turn_to(leader)
            user.audit()
        await trio.sleep(0.5)
        self._check()
        leader, *standbys = await self._cluster.settled()
        for node in standbys:
            for ours, theirs in zip(leader.actors.kinds, node.actors.kinds, strict=True):
                if ours.name not in ("cluster", "subscription"):  # whose polls are not stored
                    for shard in range(SHARDS):
                        dumps = [_dump(kind, shard) for kind in (ours, theirs)]
                        assert dumps[0] == dumps[1], f"members differ in kind {ours.name}"
        assert not self._cluster.set_aside, "a member's data was set aside"
        self.tally["terms"] += leader.standing.term


def _dump(kind, shard):
    return list(kind.dump(dict(sorted(kind.tables[shard].items()))))
