"""Publishes on their way: they wait here, go out many to a message, and come back by the pump."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

from tocsin.actors.notifications.entries import Entry
from tocsin.actors.pump import envelope
from tocsin.actors.refusals import Refusal, Unavailable
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import Caller
from tocsin.persistence.jetstream.errors import Refused
from tocsin.persistence.jetstream.writer import Writer

log = logging.getLogger(__name__)

MOST_WAITING = 131_072
_MESSAGE_BYTES = 512 * 1024
# Past this many messages that the broker has not answered, entries gather into larger ones.
_WINDOW = 4


class Flight(NamedTuple):
    """One message that has been sent."""

    entries: list[Entry]
    callers: list[Caller]


class Outbox:
    def __init__(self) -> None:
        self.waiting = 0
        self.flights: dict[bytes, Flight] = {}  # by payload
        self._queue: deque[tuple[Entry, Caller]] = deque()
        self._bell = Doorbell()
        self._refusal = ""

    def add(self, entry: Entry, caller: Caller) -> None:
        self.waiting += 1
        self._queue.append((entry, caller))
        self._bell.ring()

    async def send(self, writer: Writer, largest_message: int, era: Callable[[], int]) -> None:
        room = min(largest_message, _MESSAGE_BYTES) - envelope.ENVELOPE_BYTES
        while True:
            while self._queue and writer.unanswered < _WINDOW:
                flight = self._fill(room)
                payload = envelope.pack(era(), flight.entries)
                self.flights[payload] = flight
                if len(payload) > largest_message:
                    self._on_stored(payload, Refused(0, "the event is over its max_payload"))
                else:
                    writer.send(payload, partial(self._on_stored, payload))
            await self._bell.wait()

    def _fill(self, room: int) -> Flight:
        queue, flight = self._queue, Flight([], [])
        while queue:
            room -= envelope.size_bound(queue[0][0])
            if room < 0 and flight.entries:
                break
            entry, caller = queue.popleft()
            flight.entries.append(entry)
            flight.callers.append(caller)
        return flight

    def nudge(self) -> None:
        """The window may have room again."""
        if self._queue:
            self._bell.ring()

    def _on_stored(self, payload: bytes, outcome: int | Refused) -> None:
        self.nudge()
        if not isinstance(outcome, Refused):
            self._refusal = ""
            return
        if str(outcome) != self._refusal:
            self._refusal = str(outcome)
            log.error("publishes are refused; %s", outcome)
        self.answer(payload, repeat(Unavailable("log_full", f"{outcome}; try again later")))

    def answer(self, payload: bytes, replies: Iterable[Any]) -> None:
        """Give each caller of a message its reply, unless they have had one."""
        if flight := self.flights.pop(payload, None):
            self._answer(flight.callers, replies)

    def refuse_all(self, refusal: Refusal) -> None:
        callers = [caller for flight in self.flights.values() for caller in flight.callers]
        callers += [caller for _, caller in self._queue]
        self.flights.clear()
        self._queue.clear()
        self._answer(callers, repeat(refusal))

    def _answer(self, callers: Sequence[Caller], replies: Iterable[Any]) -> None:
        self.waiting -= len(callers)
        for caller, reply in zip(callers, replies, strict=False):
            try:
                caller.answer(reply)
            except Exception:
                log.exception("a reply could not be sent")
