"""The ledger actor, one for each organization: it lets each publish in once."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

from tocsin.actors.limits import Limits
from tocsin.actors.notifications.channels import Append, Channels
from tocsin.actors.notifications.names import channel_id
from tocsin.actors.notifications.publications import Publication
from tocsin.actors.notifications.shared_queue import SharedQueue
from tocsin.actors.refusals import Conflict
from tocsin.actors.runtime.kind import NOTHING, Change, Decision, Event, Kind, Sweep, Tell

# A record is one string of bytes, because an organization has up to a million of them.
_KEY, _FINGERPRINT, _TIME, _EVENT_ID = slice(16), slice(16, 24), slice(24, 30), slice(30, None)
_FORGOTTEN_AT_ONCE = 1_024


class Accepted(Event, frozen=True, tag="ledger.accepted"):
    record: bytes


class Forgot(Change, frozen=True):
    count: int


def key_reused() -> Conflict:
    return Conflict(
        "idempotency_conflict", "this idempotency key was used with another body; use a new key"
    )


def oldest_of(state: SharedQueue) -> int:
    return int.from_bytes(state.items[state.first - state.base][_TIME])


class IdempotencyKeys(Kind[SharedQueue]):
    """An Publication is answered with the digits of its event's id: the first one's, on a retry.

    A Sweep is answered with whether there may be more to forget.
    """

    name = "ledger"
    events = (Accepted,)

    def __init__(self, limits: Limits, channels: Channels) -> None:
        super().__init__()
        self._window, self._most = limits.idempotency_window, limits.max_idempotency_keys
        self._channels = channels
        self._by_key: dict[bytes, bytes] = {}

    def knows(self, entry: Publication) -> bool:
        """Whether its idempotency key is in use, for this body or another."""
        record = self._by_key.get(entry.key)
        return record is not None and entry.at - int.from_bytes(record[_TIME]) < self._window

    def earlier_id(self, entry: Publication) -> bytes | None:
        """The event that this publish has made already, if any."""
        if not self.knows(entry):
            return None
        record = self._by_key[entry.key]
        if record[_FINGERPRINT] != entry.fingerprint:
            raise key_reused()
        return record[_EVENT_ID]

    def decide(self, id: bytes, state: SharedQueue | None, message: Any, now: int) -> Decision:
        if type(message) is Sweep:
            return NOTHING if state is None else _sweep(state, message.before)
        entry: Publication = message
        if entry.key in self._by_key and (earlier := self.earlier_id(entry)):
            return (), earlier
        accepted = Accepted(entry.key + entry.fingerprint + entry.at.to_bytes(6) + entry.id)
        append = Tell(
            self._channels, channel_id(entry.scope), Append(entry.scope, entry.at, entry.event)
        )
        if state is not None and (excess := state.end - state.first + 1 - self._most) > 0:
            return (accepted, append, Forgot(min(excess, _FORGOTTEN_AT_ONCE))), entry.id
        return (accepted, append), entry.id

    def evolve(self, state: SharedQueue | None, change: Any) -> SharedQueue | None:
        if state is None:
            state = SharedQueue.of([])
        if type(change) is Accepted:
            return state.appended(change.record)
        first = state.first + change.count
        return state.starting_at(first) if first < state.end else None

    def index(self, id: bytes, old: SharedQueue | None, new: SharedQueue | None) -> None:
        by_key = self._by_key
        if old is not None and new is not None and (new.first, new.end) == (old.first, old.end + 1):
            record = new.items[old.end - new.base]  # the usual case, kept short
            by_key[record[_KEY]] = record
            return
        for record in _only_in(old, new):
            if by_key.get(record[_KEY]) is record:
                del by_key[record[_KEY]]
        by_key.update({record[_KEY]: record for record in _only_in(new, old)})

    def dump(self, table: Mapping[bytes, SharedQueue]) -> Iterator[Any]:
        for id, run in table.items():
            for first, end in run.slices(2_048):
                yield id, run.between(first, end)

    def load(self, table: dict[bytes, SharedQueue], part: Any) -> None:
        id, records = part
        table[id] = table.get(id, SharedQueue.of([])).extended(records)


def _sweep(state: SharedQueue, before: int) -> Decision:
    oldest = state.between(state.first, min(state.first + _FORGOTTEN_AT_ONCE, state.end))
    count = len(list(takewhile(lambda record: int.from_bytes(record[_TIME]) < before, oldest)))
    return (Forgot(count),), count == _FORGOTTEN_AT_ONCE


def _only_in(run: SharedQueue | None, other: SharedQueue | None) -> list[bytes]:
    if run is None:
        return []
    if other is None:
        return run.between(run.first, run.end)
    earlier = run.between(run.first, min(other.first, run.end))
    return earlier + run.between(max(other.end, run.first), run.end)
