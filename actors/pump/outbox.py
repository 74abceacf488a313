"""Publishes on their way: they wait here, go out many to a message, and come back by the pump.

Each gets exactly one answer: when its message has been read back, when the broker refuses it, when
the pump has read past its place without finding it, or when the connection ends.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from typing import Any

from tocsin.actors.notifications.publications import Publication
from tocsin.actors.pump import envelope
from tocsin.actors.refusals import Refusal, Unavailable
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.journal import answer_each
from tocsin.actors.runtime.kind import Caller
from tocsin.persistence.jetstream.errors import Refused
from tocsin.persistence.jetstream.stream import StreamState
from tocsin.persistence.jetstream.writer import Writer

log = logging.getLogger(__name__)

MOST_QUEUED_PER_ORG = 128_000
MOST_QUEUED = 4 * MOST_QUEUED_PER_ORG
_MESSAGE_BYTES = 512 * 1024
# Messages that have not come back yet. The rest waits here, where organizations take turns.
_MOST_IN_FLIGHT = 8
_ENTRIES_PER_TURN = 64
_REMOVED = "the event left the stream before it was read; try again"

_Queue = deque[tuple[Publication, Caller]]


@dataclass(slots=True)
class SentMessage:
    entries: list[Publication] = field(default_factory=list)
    callers: list[Caller] = field(default_factory=list)
    sequence: int | None = None  # once the broker has said where it stored it


class Outbox:
    def __init__(self) -> None:
        self.in_flight: dict[bytes, SentMessage] = {}  # by payload
        self.refusal: Refused | None = None  # why the broker did not store the last message
        self._queues: dict[bytes, _Queue] = {}  # by organization, the one whose turn it is first
        self._queued = self._read_up_to = 0
        self._bell = Doorbell()
        self._send_queued: Callable[[], None] | None = None
        self._last_message_was_shared = False

    @property
    def waiting(self) -> int:
        return self._queued + sum(len(message.entries) for message in self.in_flight.values())

    def add(self, entry: Publication, caller: Caller, *, alone: bool) -> None:
        """`alone` is False for a part of a batch, which waits for the other parts."""
        queue = self._queues.get(entry.organization)
        if self._queued >= MOST_QUEUED or (queue and len(queue) >= MOST_QUEUED_PER_ORG):
            raise Unavailable("overloaded", "too many events wait for the broker; try again")
        if queue is None:
            queue = self._queues[entry.organization] = deque()
        queue.append((entry, caller))
        self._queued += 1
        if alone and not (self._last_message_was_shared or self.in_flight) and self._send_queued:
            self._send_queued()  # traffic is light, so no other publish is worth waiting for
        elif self._queued == 1:
            self._bell.ring()

    async def send(self, writer: Writer, stream: StreamState, era: Callable[[], int]) -> None:
        # What is in flight must be a small part of the stream, or it would push itself out unread.
        share = (stream.max_bytes or 2**62) // (4 * _MOST_IN_FLIGHT)
        room = min(stream.largest_message, _MESSAGE_BYTES, share) - envelope.ENVELOPE_BYTES

        def send_queued() -> None:
            while self._queued and len(self.in_flight) < _MOST_IN_FLIGHT:
                message = self._fill(room)
                self._last_message_was_shared = len(message.entries) > 1
                payload = envelope.pack(era(), message.entries)
                self.in_flight[payload] = message
                if len(payload) > stream.largest_message:
                    self._refuse(payload, "the event is over the broker's max_payload")
                else:
                    writer.send(payload, partial(self._on_stored, payload))

        self._send_queued, self._read_up_to = send_queued, 0
        try:
            while True:
                send_queued()
                await self._bell.wait()
        finally:
            self._send_queued = None

    def _fill(self, room: int) -> SentMessage:
        queues, message = self._queues, SentMessage()
        entries, callers = message.entries, message.callers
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
        return message

    def _on_stored(self, payload: bytes, outcome: int | Refused) -> None:
        self.note_outcome(outcome)
        if isinstance(outcome, Refused):
            code = "log_full" if outcome.full else "log_unavailable"
            self.answer(payload, repeat(Unavailable(code, f"{outcome}; try again later")))
        elif outcome <= self._read_up_to:
            self._refuse(payload, _REMOVED)
        elif message := self.in_flight.get(payload):
            message.sequence = outcome

    def note_outcome(self, outcome: int | Refused) -> None:
        """Keep `refusal` up to date. The pump's own markers count too."""
        refusal = outcome if isinstance(outcome, Refused) else None
        if refusal and str(refusal) != str(self.refusal):
            log.error("publishes are refused; %s", refusal)
        self.refusal = refusal

    def read_up_to(self, sequence: int) -> None:
        """A message that was stored up to here and is still in flight will never come back."""
        self._read_up_to = sequence
        for payload, message in list(self.in_flight.items()):
            if message.sequence is not None and message.sequence <= sequence:
                self._refuse(payload, _REMOVED)

    def answer(self, payload: bytes, replies: Iterable[Any]) -> None:
        """Give each caller of a message its reply, unless they have had one."""
        if message := self.in_flight.pop(payload, None):
            if self._queued:
                self._bell.ring()
            answer_each(zip(message.callers, replies, strict=False))

    def _refuse(self, payload: bytes, why: str) -> None:
        if payload in self.in_flight:
            self.answer(payload, repeat(Unavailable("log_unavailable", why)))

    def refuse_all(self, refusal: Refusal) -> None:
        callers = [caller for message in self.in_flight.values() for caller in message.callers]
        callers += [caller for queue in self._queues.values() for _, caller in queue]
        self.in_flight.clear()
        self._queues.clear()
        self._queued = 0
        answer_each(zip(callers, repeat(refusal)))
