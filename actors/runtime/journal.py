"""Group commit: changes apply at once, and every reply waits until they are durable."""

import logging
from collections.abc import Callable, Iterable, Iterator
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
Replies = list[tuple[Caller, Any]]


def storage_fault() -> Unavailable:
    return Unavailable("storage_unavailable", "the server cannot write to its disk; try again")


class _Action:
    """Stands in line with the callers, and acts if they are answered without a fault."""

    gone = False

    def __init__(self, action: Callable[[], object]) -> None:
        self._action = action

    def answer(self, reply: Refusal | None) -> None:
        if reply is None:
            self._action()


class Journal:
    """Collects one batch while the one before it is being written."""

    def __init__(
        self, store: Store, clock: Clock, restore: Callable[[Kind[Any], bytes, Any], None]
    ) -> None:
        self.records: list[tuple[bytes, Event]] = []
        self.undo: list[Undo] = []
        self.replies: Replies = []
        self.writable_since: int | None = None
        self.faults = 0
        self._store, self._clock, self._restore = store, clock, restore
        self._in_flight: list[Undo] | None = None
        self.bell = Doorbell()

    def after_commit(self, actions: Iterable[Callable[[], object]]) -> None:
        self.replies += [(_Action(action), None) for action in actions]

    def settle(self) -> None:
        """Send the replies now if they show nothing but durable state, or else soon."""
        if self.records or self._in_flight is not None:
            self.bell.ring()
        else:
            self.undo.clear()
            replies, self.replies = self.replies, []
            answer_each(replies)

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
            await self.bell.wait()
            if self.records:
                await self._commit()
            else:
                self.settle()

    def hurry(self) -> None:
        """Commit on the caller's task, if that takes no waiting but for one quick sync."""
        if self.records and self._in_flight is None and self._store.is_quick():
            self.bell.rung = False
            records, replies = self._cut()
            try:
                self._store.append_at_once(cbor2.dumps(to_plain(records)))
            except Exception as error:
                self._abandon(replies, error)
            else:
                self._confirm(replies)

    async def _commit(self) -> None:
        records, replies = self._cut()
        try:
            await self._store.append(cbor2.dumps(to_plain(records)))
        except Exception as error:
            self._abandon(replies, error)
        else:
            self._confirm(replies)

    def _cut(self) -> tuple[list[tuple[bytes, Event]], Replies]:
        batch = self.records, self.replies
        self._in_flight, self.records, self.undo, self.replies = self.undo, [], [], []
        return batch

    def _confirm(self, replies: Replies) -> None:
        self._in_flight = None
        answer_each(replies)

    def _note_fault(self, error: OSError) -> None:
        log.error("writes are refused until the disk takes them again: %s", error)
        self.writable_since = None
        self.faults += 1

    def _abandon(self, replies: Replies, error: Exception) -> None:
        """Go back to the durable state. The next batch was built on this one, and goes too."""
        refusal: Refusal = storage_fault()
        if isinstance(error, OSError):
            self._note_fault(error)
        else:
            log.error("a batch could not be stored", exc_info=error)
            self.writable_since, refusal = None, Failed()
        self.bell.ring()
        self.undo[:0], self._in_flight = self._in_flight or [], None
        self.rewind(0, 0)
        self.replies = [(caller, refusal) for caller, _ in replies + self.replies]
        self.settle()


def answer_each(replies: Iterable[tuple[Caller, Any]]) -> None:
    for caller, reply in replies:
        try:
            caller.answer(reply)
        except Exception:
            log.exception("a reply could not be sent")
