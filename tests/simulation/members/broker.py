"""A replicated stream that keeps its order and its fence, and fails in every other way."""

import math

import trio

from tocsin.persistence.cluster.ports import Bounds, Fenced
from tocsin.persistence.jetstream.errors import LinkError

_ANSWER_SECONDS = 1


class Broker:
    def __init__(self, chance, nursery, tally):
        self.messages, self.first, self.last = {}, 1, 0
        self.links = []
        self.loss_rate, self.largest_message = 0, 2**20
        self.down_until = -math.inf
        self.chance, self.nursery, self.tally = chance, nursery, tally
        self._era = 0  # what is under way at a rollback dies with the broker

    def store(self, message, after):
        if after is not None and after != self.last:
            self.tally["fenced appends"] += 1
            raise Fenced
        assert len(message) <= self.largest_message, "a message is over max_payload"
        self.last += 1
        self.messages[self.last] = message
        for link in self.links:
            link.deliver(self.last, message)

    def trim(self, before):
        assert before <= self.last + 1, "after a purge past its end, a real stream is unusable"
        self.first = max(self.first, before)
        self.messages = {at: each for at, each in self.messages.items() if at >= self.first}
        self.tally["trims"] += 1

    def bounds(self):
        return Bounds(self.first, self.last, len(self.messages) <= self.last - self.first)

    def roll_back(self, to):
        """A restart, after which the stream ends at this sequence; 0 is a new stream."""
        self.messages = {at: each for at, each in self.messages.items() if at <= to}
        self.first, self.last = min(self.first, to + 1), to
        self.down_until, self._era = trio.current_time() + 1, self._era + 1

    def delay(self):
        slow = self.chance.random() < self.loss_rate
        return self.chance.uniform(0, 2.5) if slow else self.chance.choice((0, 0, 0.001, 0.004))

    def loses(self):
        return self.chance.random() < self.loss_rate

    async def carry_out(self, link, effect, answer):
        era = self._era
        await trio.sleep(self.delay())
        if era != self._era or not link.connected or self.loses():
            return
        try:
            outcome = effect()
        except Fenced as fenced:
            outcome = fenced
        await trio.sleep(self.delay())
        if self.loses():
            self.tally["lost replies"] += 1
        else:
            answer(outcome)


class Link:
    """One process's. What it has sent may land after the process is dead."""

    def __init__(self, broker, node):
        self._broker, self._node, self._process = broker, node, node.process
        self._incoming, self._inbox = trio.open_memory_channel(math.inf)

    @property
    def largest_message(self):
        return self._broker.largest_message

    @property
    def connected(self):
        return trio.current_time() >= max(self._broker.down_until, self._node.cut_off_until)

    def deliver(self, sequence, message):
        if self.connected and not self._broker.loses():
            self._incoming.send_nowait((sequence, message))

    async def run(self, on_stored, on_said):
        self._broker.links.append(self)
        try:
            async for sequence, message in self._inbox:
                on_stored(sequence, message) if sequence else on_said(message)
        finally:
            self._broker.links.remove(self)

    def say(self, message):
        for link in self._broker.links if self.connected else ():
            if link is not self:
                link.deliver(None, message)

    async def _call(self, effect):
        answers, answered = trio.open_memory_channel(1)
        if self._node.runs(self._process):
            self._broker.nursery.start_soon(
                self._broker.carry_out, self, effect, answers.send_nowait
            )
        with trio.move_on_after(_ANSWER_SECONDS):
            if isinstance(outcome := await answered.receive(), Fenced):
                raise outcome
            return outcome
        raise LinkError("no answer")

    async def append(self, message, after):
        await self._call(lambda: self._broker.store(message, after))

    async def bounds(self):
        return await self._call(self._broker.bounds)

    async def fetch(self, first, last):
        broker = self._broker
        return await self._call(lambda: [broker.messages.get(at) for at in range(first, last + 1)])

    async def trim(self, before):
        await self._call(lambda: self._broker.trim(before))

    async def add_replicas(self):
        pass
