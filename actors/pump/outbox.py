"""Publishes on their way: they wait here, go out many to a message, and come back by the pump."""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from tocsin.actors.notifications.publications import Publication
from tocsin.actors.pump import envelope
from tocsin.actors.refusals import Refusal, Unavailable
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.journal import answer_each
from tocsin.actors.runtime.kind import Caller
from tocsin.persistence.jetstream.errors import Refused
from tocsin.persistence.jetstream.writer import Writer

log = logging.getLogger(__name__)

MOST_QUEUED_PER_ORG = 128_000
MOST_QUEUED = 4 * MOST_QUEUED_PER_ORG
_MESSAGE_BYTES = 512 * 1024
# Messages that have not come back yet. The rest waits here, where organizations take turns.
_WINDOW = 8
_ENTRIES_PER_TURN = 64


class Flight(NamedTuple):
    """One message that has been sent."""

    entries: list[Publication]
    callers: list[Caller]


class Outbox:
    def __init__(self) -> None:
        self.flights: dict[bytes, Flight] = {}  # by payload
        self._queues: dict[
            bytes, deque[tuple[Publication, Caller]]
        ] = {}  # whoever is next comes first
        self._queued = 0
        self._bell = Doorbell()
        self._send_queued: Callable[[], None] | None = None
        self._company = False  # whether the last message had several entries
        self._refusal = ""

    @property
    def waiting(self) -> int:
        return self._queued + sum(len(flight.entries) for flight in self.flights.values())

    def add(self, entry: Publication, caller: Caller, *, alone: bool) -> None:
        queue = self._queues.get(entry.organization)
        if self._queued >= MOST_QUEUED or (queue and len(queue) >= MOST_QUEUED_PER_ORG):
            raise Unavailable("overloaded", "too many events wait for the broker; try again")
        if queue is None:
            queue = self._queues[entry.organization] = deque()
        queue.append((entry, caller))
        self._queued += 1
        if alone and not (self._company or self.flights) and self._send_queued:
            self._send_queued()  # at rest, nothing is gained by waiting for more
        elif self._queued == 1:
            self._bell.ring()

    async def send(self, writer: Writer, largest_message: int, era: Callable[[], int]) -> None:
        room = min(largest_message, _MESSAGE_BYTES) - envelope.ENVELOPE_BYTES

        def send_queued() -> None:
            while self._queued and len(self.flights) < _WINDOW:
                flight = self._fill(room)
                self._company = len(flight.entries) > 1
                payload = envelope.pack(era(), flight.entries)
                self.flights[payload] = flight
                if len(payload) > largest_message:
                    self._on_stored(payload, Refused(0, "the event is over its max_payload"))
                else:
                    writer.send(payload, partial(self._on_stored, payload))

        self._send_queued = send_queued
        try:
            while True:
                send_queued()
                await self._bell.wait()
        finally:
            self._send_queued = None

    def _fill(self, room: int) -> Flight:
        queues, flight = self._queues, Flight([], [])
        entries, callers = flight
        while queues and (room > 0 or not entries):
            organization = next(iter(queues))
            queue = queues.pop(organization)
            for _ in range(min(len(queue), _ENTRIES_PER_TURN)):
                room -= envelope.size_bound(queue[0][0])
                if room < 0 and entries:
                    break
                entry, caller = queue.popleft()
                entries.append(entry)
                callers.append(caller)
            if queue:
                queues[organization] = queue
        self._queued -= len(entries)
        return flight

    def _on_stored(self, payload: bytes, outcome: int | Refused) -> None:
        if not isinstance(outcome, Refused):
            self._refusal = ""
            return
        if str(outcome) != self._refusal:
            self._refusal = str(outcome)
            log.error("publishes are refused; %s", outcome)
        code = "log_full" if outcome.full else "log_unavailable"
        self.answer(payload, repeat(Unavailable(code, f"{outcome}; try again later")))

    def answer(self, payload: bytes, replies: Iterable[Any]) -> None:
        """Give each caller of a message its reply, unless they have had one."""
        if flight := self.flights.pop(payload, None):
            if self._queued:
                self._bell.ring()
            answer_each(zip(flight.callers, replies, strict=False))

    def refuse_all(self, refusal: Refusal) -> None:
        callers = [caller for flight in self.flights.values() for caller in flight.callers]
        callers += [caller for queue in self._queues.values() for _, caller in queue]
        self.flights.clear()
        self._queues.clear()
        self._queued = 0
        answer_each(zip(callers, repeat(refusal)))
