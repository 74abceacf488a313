"""The audit trail: who changed what, stored in the same commit as the change."""

import heapq
import logging
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from operator import attrgetter
from typing import Any

from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import (
    AfterCommit,
    Decision,
    Event,
    Kind,
    Tell,
    Value,
    from_plain,
    to_plain,
)

log = logging.getLogger("tocsin.audit")

# Two trails, so that no tenant can push the operator's entries out by changing its watches.
_OPERATIONS, _WATCHES = b"operations", b"watches"
KEPT_OPERATIONS, KEPT_WATCH_CHANGES = 100_000, 10_000
_PAGE_ENTRIES = 250


class Author(Value, frozen=True):
    issuer: str
    subject: str
    token: str | None = None  # its id, if it is one of this server's


class Note(Value, frozen=True):
    """What happened. None of it may be a secret."""

    by: Author
    action: str  # such as token.revoked
    organization: str
    name: str
    detail: str = ""
    watch: str = ""  # its id, which outlasts its name


class Noted(Event, frozen=True, tag="audit.noted"):
    """Both the event and the entry."""

    number: int  # counts through both trails
    at: int  # by the system clock
    note: Note
    pages_kept: int


Page = tuple[Noted, ...]
Trail = tuple[Page, ...]  # in pages, so that adding an entry copies little


class Audit(Kind[Trail, Note]):
    """There is an actor for each trail."""

    name = "audit"
    events = (Noted,)

    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock = clock

    def entry(
        self,
        by: Author,
        action: str,
        organization: str,
        name: str,
        detail: str = "",
        watch: str = "",
    ) -> tuple["Audit", bytes, Note]:
        trail = _WATCHES if action.startswith(("watch.", "silence.")) else _OPERATIONS
        return self, trail, Note(by, action, organization, name, detail, watch)

    def note(
        self,
        by: Author | None,
        action: str,
        organization: str,
        name: str,
        detail: str = "",
        watch: str = "",
    ) -> tuple[Tell, ...]:
        """The effects that record a change; none if nobody asked for it."""
        if by is None:
            return ()
        return (Tell(*self.entry(by, action, organization, name, detail, watch)),)

    def decide(self, id: bytes, state: Trail | None, message: Note, now: int) -> Decision:
        kept = KEPT_WATCH_CHANGES if id == _WATCHES else KEPT_OPERATIONS
        noted = Noted(self.last_number() + 1, self._clock.wall(), message, kept // _PAGE_ENTRIES)
        return (noted, AfterCommit(partial(_log, message))), None

    def evolve(self, state: Trail | None, change: Noted) -> Trail:
        if state and len(state[-1]) < _PAGE_ENTRIES:
            return state[:-1] + (state[-1] + (change,),)  # noqa: RUF005 (unpacking copies twice)
        return *(state or ())[-change.pages_kept :], (change,)

    def last_number(self) -> int:
        return max([trail[-1][-1].number for trail in self._trails()] or [0])

    def newest_first(self, before: int | None = None) -> Iterator[Noted]:
        """The entries that there are now; later changes do not disturb the iterator."""
        below = self.last_number() + 1 if before is None else before
        trails = [_backwards(trail, below) for trail in self._trails()]
        return heapq.merge(*trails, key=attrgetter("number"), reverse=True)

    def about_watch(self, organization: str, id: str, tags: Iterable[str]) -> Iterator[Noted]:
        """Its changes and the silences of its tags, back to its creation."""
        by_tag = {f"tag {tag}" for tag in tags}
        for page in reversed(self.get(_WATCHES) or ()):
            for entry in reversed(page):
                note = entry.note
                if note.watch == id:
                    yield entry
                    if note.action == "watch.created":
                        return
                elif not note.watch and note.name in by_tag and note.organization == organization:
                    yield entry

    def _trails(self) -> list[Trail]:
        return [trail for id in (_OPERATIONS, _WATCHES) if (trail := self.get(id))]

    def dump(self, table: Mapping[bytes, Trail]) -> Iterator[Any]:
        return (to_plain((id, page)) for id, trail in table.items() for page in trail)

    def load(self, table: dict[bytes, Trail], part: Any) -> None:
        id, page = from_plain(part, tuple[bytes, Page])
        table[id] = *table.get(id, ()), page


def _backwards(trail: Trail, below: int) -> Iterator[Noted]:
    for page in reversed(trail):
        if page[0].number < below:
            yield from (entry for entry in reversed(page) if entry.number < below)


def _log(note: Note) -> None:
    by = note.by
    log.info(
        "%s %r of %r by %r [%s]%s",
        *(note.action, note.name, note.organization, by.subject, by.token or by.issuer),
        note.detail and f": {note.detail}",
    )
