"""Group commit: changes apply at once, and every reply waits until they are durable."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

import cbor2
import trio

from tocsin.actors.refusals import Failed, Refusal, Unavailable
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import Caller, Event, Kind, to_plain
from tocsin.persistence.store import Store

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1

# Whose state changed, and what it was before.
Undo = tuple[Kind[Any], bytes, Any]


def storage_fault() -> Unavailable:
    return Unavailable("storage_unavailable", "the server cannot write to its disk; try again")


class Journal:
    """Collects one batch while the one before it is being written."""

    def __init__(
        self, store: Store, clock: Clock, restore: Callable[[Kind[Any], bytes, Any], None]
    ) -> None:
        self.records: list[tuple[bytes, Event]] = []
        self.undo: list[Undo] = []
        self.replies: list[tuple[Caller, Any]] = []
        self.writable_since: int | None = None
        self.faults = 0
        self._store, self._clock, self._restore = store, clock, restore
        self._in_flight: list[Undo] | None = None
        self._bell = Doorbell()

    def settle(self) -> None:
        """Send the replies now if they show nothing but durable state, or else soon."""
        if self.records or self._in_flight is not None:
            self._bell.ring()
        else:
            self.undo.clear()
            replies, self.replies = self.replies, []
            _send(replies)

    def rewind(self, undo_length: int, records_length: int) -> None:
        """Take back the newest changes."""
        del self.records[records_length:]
        while len(self.undo) > undo_length:
            self._restore(*self.undo.pop())

    def not_durable(self) -> Iterator[Undo]:
        """What to undo, in order, to get the state that is on disk."""
        yield from reversed(self.undo)
        yield from reversed(self._in_flight or ())

    async def open(self) -> None:
        """Try to become writable."""
        try:
            await self._store.start_segment()
        except OSError as error:
            if not self.faults:
                self._note_fault(error)
        else:
            self.writable_since = self._clock.now()
            if self.faults:
                log.warning("the disk takes writes again")

    async def run(self) -> None:
        while True:
            while self.writable_since is None:
                await trio.sleep(_RETRY_SECONDS)
                await self.open()
            await self._bell.wait()
            if self.records:
                await self._commit()
            else:
                self.settle()

    async def _commit(self) -> None:
        records, self.records = self.records, []
        replies, self.replies = self.replies, []
        self._in_flight, self.undo = self.undo, []
        try:
            await self._store.append(cbor2.dumps(to_plain(records)))
        except OSError as error:
            self._note_fault(error)
            self._abandon(replies, storage_fault())
        except Exception:
            log.exception("a batch could not be stored")
            self.writable_since = None
            self._abandon(replies, Failed())
        else:
            self._in_flight = None
            _send(replies)

    def _note_fault(self, error: OSError) -> None:
        log.error("writes are refused until the disk takes them again: %s", error)
        self.writable_since = None
        self.faults += 1

    def _abandon(self, replies: list[tuple[Caller, Any]], refusal: Refusal) -> None:
        """Go back to the durable state. The next batch was built on this one, and goes too."""
        self.undo[:0], self._in_flight = self._in_flight or [], None
        self.rewind(0, 0)
        self.replies = [(caller, refusal) for caller, _ in replies + self.replies]
        self.settle()


def _send(replies: list[tuple[Caller, Any]]) -> None:
    for caller, reply in replies:
        try:
            caller.answer(reply)
        except Exception:
            log.exception("a reply could not be sent")
