"""The silence actor: a maintenance window for one watch, or for all that have a tag.

Its times are the system clock's, as cron's are. Nothing happens to a silence when a window opens or
closes: whoever needs to know asks `SilenceTerms.window`.
"""

from collections.abc import Callable
from functools import partial
from typing import assert_never, final

from msgspec.structs import replace

from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.refusals import NotFound, TooMany
from tocsin.actors.runtime.kind import (
    AfterCommit,
    Decision,
    Effect,
    Event,
    Kind,
    Tell,
    Value,
    discard,
)
from tocsin.actors.watches.actor import Watches
from tocsin.actors.watches.cron import next_due
from tocsin.actors.watches.state import Watch, no_such_watch
from tocsin.wire.durations import format_duration
from tocsin.wire.times import YEAR_10_000, format_time

MOST_SILENCES = 1_000  # of an organization, not counting those that are over


class Recurrence(Value, frozen=True):
    cron: str
    timezone: str
    duration_ms: int


class SilenceTerms(Value, frozen=True):
    tag: str | None
    watch: str | None  # its id, which a rename keeps
    start: int | None
    end: int | None
    recurrence: Recurrence | None
    reason: str

    def window(self, wall: int) -> tuple[int, int] | None:
        """The one that is open, or else the next; None if there will be no more."""
        start, end = self.start or 0, self.end or YEAR_10_000
        if again := self.recurrence:
            due = next_due(again.cron, again.timezone, max(start, wall) - again.duration_ms)
            start, end = max(start, due), min(end, due + again.duration_ms)
        return (start, end) if max(start, wall) < end else None

    def when(self) -> str:
        again, words = self.recurrence, []
        if again:
            length = format_duration(again.duration_ms / 1000)
            words.append(f"for {length} at {again.cron} ({again.timezone})")
        bounds = ("from", self.start), ("until", self.end)
        return " ".join([*words, *(f"{word} {format_time(at)}" for word, at in bounds if at)])


class Silence(Value, frozen=True):
    id: str
    organization: str
    terms: SilenceTerms
    by: Author
    created_at: int


@final
class Put(Value, frozen=True):
    """Here the terms give a watch by its name. The reply is whether it is new, and the silence."""

    wanted: Silence
    replacing: bool = False  # if not, this is a retry, and a silence with the id stays as it is


@final
class Remove(Value, frozen=True):
    organization: str
    by: Author


class Saved(Event, frozen=True, tag="silence.saved"):
    silence: Silence


@final
class Removed(Event, frozen=True, tag="silence.removed"):
    """Also the message to a silence that is over, from a new one that needs the room."""


Message = Put | Remove | Removed


class Silences(Kind[Silence, Message]):
    """The id is the one that users see."""

    name = "silence"
    events = (Saved, Removed)
    state_type = Silence

    def __init__(self, watches: Watches, audit: Audit, wall: Callable[[], int]) -> None:
        super().__init__()
        self.on_commit: Callable[[str], None] = lambda organization: None
        self.by_organization: dict[str, set[bytes]] = {}
        self._by_subject: dict[tuple[str, str | None, str | None], set[bytes]] = {}
        self._watches, self._audit, self._wall = watches, audit, wall

    def of(self, organization: str) -> list[Silence]:
        """Those that are not over."""
        return [each for each in self._stored(organization) if not self._is_over(each)]

    def covering(self, watch: Watch) -> list[Silence]:
        """The silences for this watch or its tags, whether or not they apply just now."""
        organization = watch.organization
        if organization not in self.by_organization:
            return []
        subjects = [(None, watch.id), *((tag, None) for tag in watch.rules.tags)]
        ids = (id for each in subjects for id in self._by_subject.get((organization, *each), ()))
        return list(filter(None, map(self.get, sorted(ids))))

    def _stored(self, organization: str) -> list[Silence]:
        return list(filter(None, map(self.get, sorted(self.by_organization.get(organization, ())))))

    def _is_over(self, silence: Silence) -> bool:
        terms = silence.terms
        deleted = terms.watch is not None and self._watches.with_id(terms.watch) is None
        return deleted or terms.window(self._wall()) is None

    def decide(self, id: bytes, state: Silence | None, message: Message, now: int) -> Decision:
        match message:
            case Put(wanted, replacing):
                if state is not None and not replacing:
                    return (), (False, state)
                return self._save(state, replace(wanted, terms=self._by_id(wanted)))
            case Remove(organization, by):
                if state is None or state.organization != organization:
                    raise NotFound("silence_not_found", "there is no such silence; list them")
                return (Removed(), *self._noted(by, "deleted", state)), None
            case Removed():
                return (message,), None
            case _:
                assert_never(message)

    def _by_id(self, wanted: Silence) -> SilenceTerms:
        if wanted.terms.watch is None:
            return wanted.terms
        watch = self._watches.named(wanted.organization, wanted.terms.watch)
        if watch is None:
            raise no_such_watch()
        return replace(wanted.terms, watch=watch.id)

    def _save(self, old: Silence | None, new: Silence) -> Decision:
        if old is not None and old.terms == new.terms:
            return (), (False, old)
        if old is not None:
            return (Saved(new), *self._noted(new.by, "changed", new)), (False, new)
        if self._is_over(new):  # a file may still name it
            return (), (False, new)
        others = self._stored(new.organization)
        over = [Tell(self, each.id.encode(), Removed()) for each in others if self._is_over(each)]
        if len(others) - len(over) >= MOST_SILENCES:
            raise TooMany(
                "silence_limit",
                f"the limit is {MOST_SILENCES:,} silences; delete some, or use tags",
            )
        return (*over, Saved(new), *self._noted(new.by, "created", new)), (True, new)

    def _noted(self, by: Author, verb: str, silence: Silence) -> list[Effect]:
        terms, organization = silence.terms, silence.organization
        watch = self._watches.with_id(terms.watch or "")
        subject = f"tag {terms.tag}" if terms.tag else watch.name if watch else terms.watch or ""
        detail = f"{silence.id} {terms.when()}: {terms.reason}"
        subject = self._watches.without_keys(organization, subject)
        note = self._audit.note(
            by, f"silence.{verb}", organization, subject, detail, terms.watch or ""
        )
        return [*note, AfterCommit(partial(self.on_commit, organization))]

    def evolve(self, state: Silence | None, change: Saved | Removed) -> Silence | None:
        return change.silence if isinstance(change, Saved) else None

    def index(self, id: bytes, old: Silence | None, new: Silence | None) -> None:
        if old is not None:
            discard(self.by_organization, old.organization, id)
            discard(self._by_subject, (old.organization, old.terms.tag, old.terms.watch), id)
        if new is not None:
            self.by_organization.setdefault(new.organization, set()).add(id)
            subject = new.organization, new.terms.tag, new.terms.watch
            self._by_subject.setdefault(subject, set()).add(id)
