"""Readers of streams. Each gets every event once or a reset, and no reset without cause."""

import trio

from tests.support.streams import Direct
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.clock import MINUTE

PROMISE = 2 * MINUTE


class Viewer(Direct):
    """It always comes back with its last id, and knows events by the moment they were sent."""

    def __init__(self, clients, chance, topics, broker):
        super().__init__()
        self._clients, self._chance, self._topics, self._broker = clients, chance, topics, broker
        self._scopes = [topic.scope for topic in topics]
        self._received, self._open, self._process = set(), False, None
        self._heard = self._left_at = 0
        # Events sent after the last reset are owed. Some from just before it may come too.
        self._reset_at, self._maybe_after = None, 0
        self.moves = [self._move]

    def _move(self):
        if not self._open:
            self.audit()
        elif self._chance.random() < 0.2:
            self.close()
        else:
            self._stall(self._chance.random() < 0.2)

    def _stall(self, stalled):
        self.stalled = stalled
        if not stalled:
            self.stream.drained()

    def audit(self):
        hub = self._clients.actors.streams

        def prepared(_):
            if not self._open:
                self._open, self.stalled = True, False
                self.start(hub, self._scopes)

        call = self._clients.call(prepared)
        try:
            hub.prepare(self._scopes, "acme", call)
        except Unavailable as refusal:
            call.answer(refusal)

    def close(self):
        super().close()
        self._open, self._left_at = False, self._clients.now

    def feed(self, data):
        clients = self._clients
        if not clients.alive:
            return
        try:
            super().feed(data)
            for each in self.seen:
                (self._check_reset if isinstance(each, str) else self._check_event)(each)
                self._heard = clients.tick()
        except Exception as error:  # the supervisor would only start the hub again
            clients.violation = clients.violation or error
        self.seen, self.events = [], []

    def _check_event(self, revision):
        topics = [topic for topic in self._topics if revision in topic.events]
        assert topics, f"a stream got {revision}, of another scope"
        assert revision not in self._received, f"a stream got {revision} twice"
        self._received.add(revision)
        self._check_no_gap(topics, before=revision)
        self._clients.tally["streamed"] += 1
        if self._process is not self._clients.actors:
            self._process = self._clients.actors
            self._clients.tally["streamed after a restart"] += 1

    def _check_no_gap(self, topics, before):
        gap = [
            revision
            for topic in topics
            for revision, event in topic.events.items()
            if revision > self._reset_at
            and event.confirmed < before
            and revision not in self._received
        ]
        assert not gap, f"a stream has a silent gap: {gap}"

    def _check_reset(self, reason):
        assert self._is_excused(reason), f"a stream is reset without cause: {reason}"
        self._clients.tally[f"stream reset: {reason}"] += 1
        self._reset_at, self._maybe_after = self._clients.tick(), self._heard
        self._process = self._clients.actors

    def _is_excused(self, reason):
        now, limits = self._clients.now, self._clients.actors.limits
        missed = [
            [
                event.at
                for revision, event in topic.events.items()
                if event.ended > self._maybe_after and revision not in self._received
            ]
            for topic in self._topics
        ]
        oldest = min((at for times in missed for at in times), default=now)
        return {
            "new": self._reset_at is None,
            "backlog": max(map(len, missed)) > limits.max_backlog,
            "expired": now - oldest >= min(PROMISE, limits.event_retention)
            or now - self._left_at >= PROMISE,
            "log gap": self._broker and self._broker.has_purged,
        }.get(reason)

    async def check_complete(self):
        """With a sound disk and nothing more being sent."""
        if self._open:
            self._stall(False)
        self.audit()
        await trio.sleep(1)
        assert self._open and self._reset_at, "a stream did not begin"
        self._check_no_gap(self._topics, before=self._clients.tick())
