"""Group commit: changes apply at once, and a reply waits until all that it may show is durable.

One commit is written at a time, and the next collects turns meanwhile. If the log can't take the
first, both are undone, their callers get a refusal, and writes are refused until it says otherwise.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

import cbor2
import trio

from tocsin.actors.refusals import Failed, Refusal, Unavailable
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import AnyKind, Caller, Change, to_plain

log = logging.getLogger(__name__)

Undo = tuple[AnyKind, bytes, Any]  # whose state changed, and what it was before

GATHER_SECONDS = 0.002
_GATHER_FROM_CALLERS = 8


def storage_fault() -> Unavailable:
    return Unavailable("storage_unavailable", "the server cannot write to its disk; try again")


class Commit:
    """What some turns have done. Those who take the turns fill it in."""

    __slots__ = ("_changed", "_noted", "actions", "records", "replies", "undo", "urgent")

    def __init__(self) -> None:
        self.records: list[tuple[bytes, Change]] = []  # those that are stored
        self.undo: list[Undo] = []
        self.actions: list[Callable[[], object]] = []
        self.replies: list[tuple[Caller, Any]] = []
        self.urgent = False  # it has a reply for somebody other than a long batch
        self._changed: set[bytes] = set()
        self._noted = 0

    def changes(self, id: bytes) -> bool:
        """Ask between turns. The set is filled here, so that writes do not pay for it."""
        if self._noted < len(self.undo):
            self._changed.update([id for _, id, _ in self.undo[self._noted :]])
            self._noted = len(self.undo)
        return id in self._changed

    def confirm(self) -> None:
        """It is durable: first what follows from it, then the replies."""
        for action in self.actions:
            try:
                action()
            except Exception:
                log.exception("what follows a commit failed")
        answer_each(self.replies)


class CommitLog(Protocol):
    """Where commits become durable: this server's disk, or a cluster's stream and then the disk."""

    faults: int

    @property
    def current(self) -> bool:
        """Whether it is certain that nobody else has committed anything."""

    @property
    def disk_works(self) -> bool: ...

    def append(self, payload: bytes) -> bool:
        """True if it is durable already. Otherwise the journal's `written` or `abandon` follows.

        An empty payload is for reads, and only asks to become `current`.
        """

    async def start(self) -> None: ...

    async def run(self) -> None: ...


class Journal:
    log: CommitLog

    def __init__(
        self, restore: Callable[[AnyKind, bytes, Any], None], wake: Callable[[], None]
    ) -> None:
        self.next = Commit()
        self.writable_since: int | None = None  # the log sets it
        self.undone: Refusal | None = None  # a new object each time that commits are undone
        self._restore, self._wake = restore, wake
        self._in_flight: Commit | None = None
        self._settled: list[tuple[Caller, Any]] = []  # replies that show only what is durable
        self._awaited_replies = 0
        self._gathering, self._gather_until = Doorbell(), 0.0

    @property
    def is_writing(self) -> bool:
        return self._in_flight is not None

    @property
    def holds_up_a_request(self) -> bool:
        return self._in_flight is not None and (self._in_flight.urgent or self.next.urgent)

    def reply_about(self, id: bytes, caller: Caller, reply: Any) -> None:
        """For a reply that shows this actor alone, and so waits for no other actor's changes."""
        commit, in_flight = self.next, self._in_flight
        if (commit.undo and commit.changes(id)) or (in_flight and in_flight.changes(id)):
            commit.replies.append((caller, reply))
        else:
            self._settled.append((caller, reply))

    def commit(self, *, only_if_urgent: bool = False) -> None:
        """Write `next` and send its replies: now if that is quick, and otherwise once it is."""
        if self._settled:
            settled, self._settled = self._settled, []
            if self.log.current:
                answer_each(settled)
            else:
                self.next.replies += settled
        commit = self.next
        if self._in_flight is not None or not (commit.replies or commit.undo or commit.actions):
            return
        if only_if_urgent and not commit.urgent:
            return
        if self._awaited_replies:
            if len(commit.replies) < self._awaited_replies:
                return
            self._awaited_replies = 0
        self.next = Commit()
        if commit.records or not self.log.current:
            self._in_flight = commit
            try:
                payload = cbor2.dumps(to_plain(commit.records)) if commit.records else b""
            except Exception:
                log.exception("a commit could not be encoded")
                self._undo(Failed(), Failed())
                return
            if not self.log.append(payload):
                return
            self._in_flight = None
        commit.confirm()

    def written(self, *, costly: bool) -> None:
        """The commit in flight is durable.

        Busy callers fall into two groups, of which one waits while the other's commit is written.
        Where commits are costly, the next one waits a moment for the callers of this one, and the
        groups become one.
        """
        commit, self._in_flight = self._in_flight, None
        assert commit is not None
        if gathers := costly and len(commit.replies) >= _GATHER_FROM_CALLERS:
            self._awaited_replies = len(commit.replies) + len(self.next.replies)
        commit.confirm()
        if gathers:
            self._time_the_gathering()
        self._wake()  # for a round, which commits what has collected meanwhile

    def linger(self) -> None:
        """While nobody waits for `next`, give it a moment to share a sync with a caller."""
        if self.next.records and not (self.next.replies or self._awaited_replies):
            self._awaited_replies = 1
            self._time_the_gathering()

    def _time_the_gathering(self) -> None:
        self._gather_until = trio.current_time() + GATHER_SECONDS
        self._gathering.ring()

    async def end_gatherings(self) -> None:
        """Commit without the callers that have not come back in time."""
        while True:
            await self._gathering.wait()
            while trio.current_time() < self._gather_until:
                await trio.sleep_until(self._gather_until)
            if self._awaited_replies:
                self._awaited_replies = 0
                self._wake()

    def abandon(self, in_flight: Refusal, not_begun: Refusal) -> None:
        """Go back to the durable state, with these replies, and take no more writes."""
        self.writable_since, self._awaited_replies = None, 0
        self._undo(in_flight, not_begun)

    def _undo(self, in_flight: Refusal, not_begun: Refusal) -> None:
        """The next commit was built on the one in flight, and goes too."""
        replies = [(caller, in_flight) for caller, _ in (self._in_flight or Commit()).replies]
        replies += [(caller, not_begun) for caller, _ in self.next.replies]
        for undo in self.not_durable():
            self._restore(*undo)
        self._in_flight, self.next, self.undone = None, Commit(), in_flight
        answer_each(replies)

    def rewind(self, undo_length: int, records_length: int) -> None:
        """Take back the newest changes."""
        del self.next.records[records_length:]
        while len(self.next.undo) > undo_length:
            self._restore(*self.next.undo.pop())

    def not_durable(self) -> Iterator[Undo]:
        """What to undo, in order, to get the state that is on disk."""
        yield from reversed(self.next.undo)
        yield from reversed(self._in_flight.undo if self._in_flight else ())


def answer_each(replies: Iterable[tuple[Caller, Any]]) -> None:
    for caller, reply in replies:
        try:
            caller.answer(reply)
        except Exception:
            log.exception("a reply could not be sent")
