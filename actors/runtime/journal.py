"""Group commit: changes apply at once, and every reply waits until they are durable.

One commit is written at a time, and the next collects turns meanwhile. If a write fails or hangs,
both are undone, their callers get a refusal, and writes are refused until a new segment is open.
"""

import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import Any

import cbor2
import trio

from tocsin.actors.refusals import Failed, Refusal, Unavailable
from tocsin.actors.runtime.clock import SECOND, Clock
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.hearing import STALL, Hearing
from tocsin.actors.runtime.kind import AnyKind, Caller, Event, to_plain
from tocsin.persistence.store import Store

log = logging.getLogger(__name__)

HANG_SECONDS = 3
_RETRY_SECONDS = 1

Undo = tuple[AnyKind, bytes, Any]  # whose state changed, and what it was before


def storage_fault() -> Unavailable:
    return Unavailable("storage_unavailable", "the server cannot write to its disk; try again")


class Commit:
    """What some turns have done. Those who take the turns fill it in."""

    __slots__ = ("actions", "records", "replies", "undo")

    def __init__(self) -> None:
        self.records: list[tuple[bytes, Event]] = []
        self.undo: list[Undo] = []
        self.actions: list[Callable[[], object]] = []
        self.replies: list[tuple[Caller, Any]] = []

    def confirm(self) -> None:
        """It is durable: first what follows from it, then the replies."""
        for action in self.actions:
            try:
                action()
            except Exception:
                log.exception("what follows a commit failed")
        answer_each(self.replies)


class Journal:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        hearing: Hearing,
        restore: Callable[[AnyKind, bytes, Any], None],
    ) -> None:
        self.next = Commit()
        self.writable_since: int | None = None
        self.faults = 0
        self._store, self._clock, self._hearing, self._restore = store, clock, hearing, restore
        self._in_flight: Commit | None = None
        self._slow_write: Callable[[], Awaitable[None]] | None = None
        self._bell = Doorbell()

    def commit(self) -> None:
        """Write `next` and send its replies: now if that is quick, and otherwise from `run`."""
        commit = self.next
        if self._in_flight is not None or not (commit.replies or commit.undo or commit.actions):
            return
        self.next = Commit()
        if commit.records:
            self._in_flight = commit
            try:
                self._slow_write = self._store.append(cbor2.dumps(to_plain(commit.records)))
            except Exception as error:
                self._abandon(error)
                return
            if self._slow_write:
                self._bell.ring()
                return
            self._in_flight = None
        commit.confirm()

    def rewind(self, undo_length: int, records_length: int) -> None:
        """Take back the newest changes."""
        del self.next.records[records_length:]
        while len(self.next.undo) > undo_length:
            self._restore(*self.next.undo.pop())

    def not_durable(self) -> Iterator[Undo]:
        """What to undo, in order, to get the state that is on disk."""
        yield from reversed(self.next.undo)
        yield from reversed(self._in_flight.undo if self._in_flight else ())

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
            if write := self._slow_write:
                self._slow_write = None
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._give_up_on, self._in_flight)
                    await self._finish(write)
                    nursery.cancel_scope.cancel()
                self.commit()

    async def _finish(self, write: Callable[[], Awaitable[None]]) -> None:
        try:
            await write()
        except Exception as error:
            if self._in_flight:
                self._abandon(error)
        else:
            commit, self._in_flight = self._in_flight, None
            if commit:
                commit.confirm()
            else:  # it was given up on, and undone
                self._store.disown_last_frame()

    async def _give_up_on(self, commit: Commit | None) -> None:
        await trio.sleep(STALL / SECOND)
        with self._hearing.interrupted():  # a job that waits for its reply sends no further beat
            await trio.sleep(HANG_SECONDS - STALL / SECOND)
        if self._in_flight is commit:
            self._abandon(TimeoutError(f"a write has not returned in {HANG_SECONDS} s"))

    def _note_fault(self, error: OSError) -> None:
        log.error("writes are refused until the disk takes them again: %s", error)
        self.writable_since = None
        self.faults += 1

    def _abandon(self, error: Exception) -> None:
        """Go back to the durable state. The next commit was built on this one, and goes too."""
        refusal: Refusal = storage_fault()
        if isinstance(error, OSError):
            self._note_fault(error)
        else:
            log.error("a commit could not be stored", exc_info=error)
            self.writable_since, refusal = None, Failed()
        self._bell.ring()
        assert self._in_flight is not None
        replies = self._in_flight.replies + self.next.replies
        for undo in self.not_durable():
            self._restore(*undo)
        self._in_flight, self.next = None, Commit()
        answer_each((caller, refusal) for caller, _ in replies)


def answer_each(replies: Iterable[tuple[Caller, Any]]) -> None:
    for caller, reply in replies:
        try:
            caller.answer(reply)
        except Exception:
            log.exception("a reply could not be sent")
