"""What a watch is, and each way in which that changes."""

from functools import partial
from typing import ClassVar, assert_never, final

from msgspec import msgpack
from msgspec.structs import replace

from tocsin.actors.keys import Origin
from tocsin.actors.notifications.names import digest
from tocsin.actors.refusals import NotFound
from tocsin.actors.runtime.kind import Event, Shift, Value
from tocsin.actors.watches.corrections import moved_stamp
from tocsin.actors.watches.entries import HistoryEntry
from tocsin.actors.watches.history import History
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.runs import EndedRuns, Ending
from tocsin.actors.watches.status import Status
from tocsin.wire.notifications import Scope
from tocsin.wire.watches import WATCH_SOURCE


def address(organization: str, name: str) -> bytes:
    """The actor's id. A name that is used again gets the same one, but a new public `id`."""
    return digest(organization, name)


def no_such_watch() -> NotFound:
    return NotFound("watch_not_found", "the organization has no watch of this name")


class Watch(Value, frozen=True):
    organization: str
    name: str
    id: str
    key: bytes
    status_id: str
    created_at: int
    written_at: int
    rules: Rules
    status: Status
    history: History
    ended: EndedRuns = EndedRuns()

    @property
    def scope(self) -> Scope:
        return Scope(WATCH_SOURCE, self.organization, self.id)

    @property
    def etag(self) -> str:
        """It follows what an edit can change, so that a signal never spoils an edit."""
        settings = msgpack.encode((self.id, self.name, self.key, self.rules))
        return f'"{digest(settings, size=12).hex()}"'


@final
class Created(Event, frozen=True, tag="watch.created"):
    watch: Watch


@final
class RulesChanged(Event, frozen=True, tag="watch.rules"):
    rules: Rules


@final
class KeyChanged(Event, frozen=True, tag="watch.key"):
    key: bytes


@final
class Stepped(Event, frozen=True, tag="watch.stepped"):
    """It holds the outcome, so that replay depends on neither the machine nor the zone data."""

    at: int
    status: Status
    entry: HistoryEntry | None
    output: bytes | None = None
    ending: Ending | None = None
    same_origin: bool = False  # as the last one, so the entry does not repeat it
    withdrawn: tuple[tuple[int, int], ...] = ()  # outages, from and to, that a wrong clock caused
    shortens: bool = False  # memory is short, so the older part of the history goes


class _Success(Event, frozen=True):
    """In place of a Stepped for the commonest ping of all: see `Watches._routine`."""

    at: int
    slot_ms: int
    is_news: bool
    exit_code: int | None
    origin: Origin | None  # None for the same as the last


@final
class Succeeded(_Success, frozen=True, tag="watch.succeeded"):
    pass


@final
class SucceededAgain(_Success, frozen=True, tag="watch.succeeded_again"):
    """The watch was idle, and its history `has_room_for` the entry."""

    moves_lookups: ClassVar[bool] = False


@final
class OutputDropped(Event, frozen=True, tag="watch.output_dropped"):
    """The output that is worth least goes."""


@final
class Shifted(Event, frozen=True, tag="watch.shifted"):
    """The times outside the status are corrected. A Stepped follows, for those in it."""

    at: int
    after: int
    by: int


@final
class Removed(Event, frozen=True, tag="watch.removed"):
    pass


WatchEvent = (
    Created
    | RulesChanged
    | KeyChanged
    | Stepped
    | Succeeded
    | SucceededAgain
    | OutputDropped
    | Shifted
    | Removed
)


def evolve(state: Watch | None, change: WatchEvent) -> Watch | None:
    if state is None:
        return change.watch if type(change) is Created else None
    if type(change) is SucceededAgain or type(change) is Succeeded:
        return _succeeded(state, change)
    if type(change) is Stepped:
        return stepped(state, change)
    if type(change) is Created:
        return change.watch
    if type(change) is Removed:
        return None
    if type(change) is RulesChanged:
        return replace(state, rules=change.rules)
    if type(change) is KeyChanged:
        return replace(state, key=change.key)
    if type(change) is OutputDropped:
        return replace(state, history=state.history.with_less_output())
    if type(change) is Shifted:
        return shifted(state, change)
    assert_never(change)


def shifted(watch: Watch, change: Shifted) -> Watch:
    shift = Shift(change.after, change.by)
    move = partial(moved_stamp, shift, change.at)
    history, ended = watch.history.moved(move), watch.ended.moved(shift.moved)
    return replace(watch, created_at=move(watch.created_at), history=history, ended=ended)


def stepped(watch: Watch, change: Stepped) -> Watch:
    entry, ending = change.entry, change.ending
    if entry is not None and change.same_origin:
        entry = replace(entry, origin=watch.history.origin)
    history = watch.history.shortened() if change.shortens else watch.history
    for from_ms, to_ms in change.withdrawn:
        history = replace(history, flips=history.flips.postponed(from_ms, to_ms))
    if entry is not None:
        history = history.adding(entry, change.output)
    ended = watch.ended if ending is None else watch.ended.adding(ending, change.at)
    return replace(watch, written_at=change.at, status=change.status, history=history, ended=ended)


def _succeeded(watch: Watch, change: _Success) -> Watch:
    at, status, history = change.at, watch.status, watch.history
    if status.signal_ms is None:
        status = replace(status, since_ms=at)
        history = replace(history, flips=history.flips.following("idle", at))
    if change.origin:
        history = history.with_origin(change.origin)
    revision = status.revision + change.is_news
    status = replace(status, met_ms=at, signal_ms=at, slot_ms=change.slot_ms, revision=revision)
    history = history.adding_routine(at, change.is_news, revision, change.exit_code)
    return replace(watch, written_at=at, status=status, history=history)
