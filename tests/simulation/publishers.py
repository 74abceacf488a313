"""Publishers, on the embedded log or through a stream that the pump's own intake reads."""

import math
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from tests.support.driving import entry_of
from tocsin.actors.pump import envelope
from tocsin.actors.pump.checkpoint import Checkpoints
from tocsin.actors.pump.intake import Intake
from tocsin.actors.pump.outbox import Outbox
from tocsin.actors.refusals import Refusal
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.supervisor import Child


@dataclass
class Published:
    at: int
    id: bytes | None = None
    confirmed: float = math.inf  # the moment from which it is known to exist
    ended: float = math.inf  # and that from which it can no longer come to exist


class Topic:
    """One scope, and all that has been published to it."""

    def __init__(self, clients, chance, scope, stream):
        self.scope, self.events, self.in_flight, self.subscribers = scope, {}, set(), []
        self._clients, self._chance, self._stream = clients, chance, stream
        self.moves = [self._publish] * 3 + ([] if stream else [self._retry])

    def epochs(self):
        return [epoch for each in self.subscribers for epoch in each.epochs.values()]

    def _publish(self):
        revision = self._clients.tick()
        self.events[revision] = Published(self._clients.now)
        self._send(revision)

    def _retry(self):
        """Well within the time for which its idempotency key is kept."""
        since = self._clients.now - self._clients.actors.limits.idempotency_window // 2
        if recent := [each for each in list(self.events)[-4:] if self.events[each].at > since]:
            self._send(self._chance.choice(recent))

    def _send(self, revision):
        clients, event = self._clients, self.events[revision]
        if event.id is None:
            event.ended = math.inf
            self.in_flight.add(revision)
            for epoch in self.epochs():
                epoch.maybe_held[revision] = event
                epoch.look_for_cause(clients.now)

        def accepted(id):
            assert event.id in (None, id), f"a retry of {revision} made a second event"
            event.id = id
            event.confirmed = event.ended = min(event.confirmed, clients.tick())
            self.in_flight.discard(revision)
            for epoch in self.epochs():
                if epoch.confirmed < revision:
                    epoch.owed.add(revision)

        entry = entry_of(self.scope, revision, clients.now)
        if self._stream:
            self._stream.append(entry, accepted)
        else:
            clients.send(clients.actors.idempotency, entry.organization, entry, accepted)

    def process_ended(self):
        if not self._stream:
            for revision in self.in_flight:
                self.events[revision].ended = self._clients.tick()
            self.in_flight.clear()

    def audit(self):
        pass


class Stream:
    """Stands for the broker, which outlives the process and may drop messages unread."""

    def __init__(self, clients, chance):
        self.topics = []
        self.attached = False
        self._clients, self._chance = clients, chance
        self._messages, self._on_taken = {}, {}
        self._last = self._taken = self._purged = 0
        self._bell = Doorbell()

    def append(self, entry, on_taken):
        self._last += 1
        self._messages[self._last] = envelope.pack(0, [entry])
        self._on_taken[self._last] = lambda: on_taken(entry.id)
        if self._taken and self._chance.random() < 0.03:
            self._messages = {self._last: self._messages[self._last]}
            self._purged = self._last - 1
        self.excuse_if_purged()
        self._bell.ring()

    @property
    def has_purged(self):
        return self._purged > 0

    def excuse_if_purged(self):
        if self._purged > self._taken:
            for topic in self.topics:
                for epoch in topic.epochs():
                    epoch.excused = True

    @asynccontextmanager
    async def running(self):
        self._bell = Doorbell()
        async with self._clients.actors.runtime.supervisor.running([Child("pump", self._pump)]):
            yield

    async def _pump(self):
        actors = self._clients.actors
        [checkpoints] = [kind for kind in actors.kinds if isinstance(kind, Checkpoints)]
        intake = Intake(
            actors.runtime, checkpoints, actors.idempotency, actors.subscriptions, Outbox()
        )
        while True:
            try:
                await intake.attach("simulated")
                self.attached |= self._clients.alive and self._clients.writable
                await self._follow(intake)
            except Refusal:
                await trio.sleep(0.5)

    async def _follow(self, intake):
        while True:
            first = intake.checkpoint.sequence
            if first == self._last:
                await self._bell.wait()
                continue
            await intake.take([each for each in self._messages.items() if each[0] >= first][:4])
            self.excuse_if_purged()
            while self._clients.alive and self._taken < intake.checkpoint.sequence:
                self._taken += 1
                self._on_taken.pop(self._taken)()
