"""What a watch is, and each way in which that changes."""

from typing import Any

from msgspec.structs import replace

from tocsin.actors.notifications.names import digest
from tocsin.actors.runtime.kind import Event, Value
from tocsin.actors.watches.history import History
from tocsin.actors.watches.machine import Entry
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.status import Status
from tocsin.wire.notifications import Scope
from tocsin.wire.watches import WATCH_SOURCE


def address(organization: str, name: str) -> bytes:
    """The actor's id. A name that is used again gets the same one, but a new public `id`."""
    return digest(organization, name)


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

    @property
    def scope(self) -> Scope:
        return Scope(WATCH_SOURCE, self.organization, self.id)


class Created(Event, frozen=True, tag="watch.created"):
    watch: Watch


class RulesChanged(Event, frozen=True, tag="watch.rules"):
    rules: Rules


class Stepped(Event, frozen=True, tag="watch.stepped"):
    """It holds the outcome, so that replay depends on neither the machine nor the zone data."""

    at: int
    status: Status
    entry: Entry | None
    output: str | None


class Removed(Event, frozen=True, tag="watch.removed"):
    pass


EVENTS = (Created, RulesChanged, Stepped, Removed)


def evolve(state: Watch | None, change: Any) -> Watch | None:
    if state is not None and type(change) is Stepped:
        return stepped(state, change)
    match change:
        case Created(watch):
            return watch
        case RulesChanged(rules) if state is not None:
            return replace(state, rules=rules)
    return None


def stepped(watch: Watch, change: Stepped) -> Watch:
    entry = change.entry
    history = watch.history if entry is None else watch.history.adding(entry, change.output)
    return replace(watch, written_at=change.at, status=change.status, history=history)
