"""The idempotency actor, one for each organization: it lets each publish in once.

Processes on one stream remember different keys: their limits, clocks, restarts and first messages
differ. If each judged retries by its own memory, one could drop an event that another had answered
with 201. So whether a publication is a repeat depends on the stream alone:

    The sender looks for the key in its own records, and notes how far it has read: `checked`.
    The publication is a repeat if another with its key lies between there and itself.

- A process drops a publication only if it holds the record of such another.
- It gives out an event's id only if it knows that there was none (see `Coverage`). Then no process
  can have dropped that event.
- If it can tell neither, it delivers the event and gives out no id. The publisher's retry may then
  make a duplicate, which is better than a gap.
"""

from binascii import hexlify, unhexlify
from collections.abc import Iterator, Mapping
from typing import Any, assert_never, final

from tocsin.actors.limits import LEAST_IDEMPOTENCY_WINDOW, Limits
from tocsin.actors.notifications import coverage
from tocsin.actors.notifications.channels import Append, Channels
from tocsin.actors.notifications.key_records import RECORD, KeyIndex, KeyRecords, Record
from tocsin.actors.notifications.names import channel_id
from tocsin.actors.notifications.publications import Publication, key_reused
from tocsin.actors.refusals import Refusal, Unavailable
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import (
    NOTHING,
    Decision,
    Effect,
    Event,
    Kind,
    Shift,
    Sweep,
    Tell,
    Value,
)

# Forgetting goes in steps, each of under a millisecond, and can outrun publishing.
_FORGOTTEN_AT_ONCE = 512
_PUBLISHES_BETWEEN_TRIMS = 256
_NO_EVENT_ID = b"\xff" * 15


@final
class Streamed(Value, frozen=True):
    """A publication as it comes out of the broker's stream."""

    publication: Publication
    sequence: int


@final
class Trim(Value, frozen=True):
    """Forget keys that are over the limit."""


Message = Publication | Streamed | Trim | Sweep | Shift


@final
class Recorded(Event, frozen=True, tag="idempotency.recorded"):
    record: bytes


@final
class Forgot(Event, frozen=True, tag="idempotency.forgot"):
    count: int


@final
class Shifted(Event, frozen=True, tag="idempotency.shifted"):
    after: int
    by: int


def oldest_of(state: KeyRecords) -> int:
    return state.time_of(state.first)


class IdempotencyKeys(Kind[KeyRecords, Message]):
    """The id is `organization_id(organization)`.

    A publication is answered with the digits of its event's id: the first one's, on a retry.
    Trim and Sweep are answered with whether there is more to forget.
    """

    name = "idempotency"
    events = (Recorded, Forgot, Shifted)

    def __init__(self, limits: Limits, clock: Clock, channels: Channels) -> None:
        super().__init__()
        self.coverage = coverage.Coverage()
        self._window, self._most = limits.idempotency_window, limits.max_idempotency_keys
        self._clock, self._channels = clock, channels
        self._index = KeyIndex()

    def decide(self, id: bytes, state: KeyRecords | None, message: Message, now: int) -> Decision:
        if type(message) is Publication:
            known = state is not None and self._index.find(state, message.key) is not None
            if known and (record := self._current(state, message, now)):
                return (), _answer(record, message)
            return self._accept(state, message, unhexlify(message.id), 0, now), message.id
        if type(message) is Streamed:
            return self._take_from_stream(state, message, now)
        if state is None:
            return NOTHING
        match message:
            case Trim():
                return self._forget(state, self.excess(state, now))
            case Sweep(before):
                return self._forget(state, state.first_since(before) - state.first)
            case Shift(after, by):
                return (Shifted(after, by),), None
            case _:
                assert_never(message)

    def _take_from_stream(self, state: KeyRecords | None, message: Streamed, now: int) -> Decision:
        publication, covered = message.publication, self.coverage.current()
        position, checked = covered.origin + message.sequence, covered.origin + publication.checked
        number = self._index.find(state, publication.key) if state else None
        if state and number is not None and (earlier := state.record(number)).position > checked:
            # It is recorded too, since a later publication may be a repeat of this one alone.
            again = Recorded(RECORD.pack(*earlier._replace(at=now, position=position)))
            return (again,), _answer(earlier, publication)
        if checked < covered.after:
            return self._accept(state, publication, _NO_EVENT_ID, position, now), _unsettled()
        event_id = unhexlify(publication.id)
        return self._accept(state, publication, event_id, position, now), publication.id

    def _accept(
        self, state: KeyRecords | None, new: Publication, event_id: bytes, position: int, now: int
    ) -> tuple[Effect, ...]:
        recorded = Recorded(RECORD.pack(new.key, new.fingerprint, event_id, now, position))
        # Ages count from here, so that the sender's clock cannot make anything expire.
        delay = now + self._clock.skew - new.at
        append = Append(new.scope, now, new.event, delay if delay > 0 else 0)
        effects = recorded, Tell(self._channels, channel_id(new.scope), append)
        if state is None or state.end % _PUBLISHES_BETWEEN_TRIMS:
            return effects
        return *effects, *self._forget(state, self.excess(state, now))[0]

    def _forget(self, state: KeyRecords, due: int) -> Decision:
        if not (count := min(due, _FORGOTTEN_AT_ONCE)):
            return (), False
        forgotten = coverage.Forgotten(state.record(state.first + count - 1).position)
        return (Forgot(count), Tell(self.coverage, coverage.ID, forgotten)), due > count

    def excess(self, state: KeyRecords, now: int) -> int:
        """How many of the oldest keys are over the limit, and old enough to be forgotten."""
        over = state.count - self._most
        if over <= 0:
            return 0
        return min(over, state.first_since(now - LEAST_IDEMPOTENCY_WINDOW) - state.first)

    def evolve(
        self, state: KeyRecords | None, change: Recorded | Forgot | Shifted
    ) -> KeyRecords | None:
        if type(change) is Recorded:
            return (state or KeyRecords()).appended(change.record)
        if state is None:
            return None
        match change:
            case Forgot(count):
                return state.starting_at(state.first + count) if count < state.count else None
            case Shifted(after, by):
                return state.shifted(after, by)
            case _:
                assert_never(change)

    def knows(self, publication: Publication) -> bool:
        """Whether its idempotency key is in use, for this body or another."""
        state = self.get(publication.organization)
        return self._current(state, publication, self._clock.now()) is not None

    def earlier_id(self, publication: Publication) -> bytes | Refusal:
        """The answer to a retry, from the records alone."""
        record = self._current(self.get(publication.organization), publication, self._clock.now())
        return _answer(record, publication) if record else _unsettled()

    def _current(self, state: KeyRecords | None, new: Publication, now: int) -> Record | None:
        """The record that answers for this key, if there is one."""
        if state is None or (number := self._index.find(state, new.key)) is None:
            return None
        record, expired = state.record(number), now - state.time_of(number) >= self._window
        return None if expired or record.event_id == _NO_EVENT_ID else record

    def present_window(self, now: int) -> int:
        """For how long a key is remembered, in the organization where that is shortest."""
        full = (state for state in self._states() if state.count >= self._most)
        ages = (max(now - oldest_of(state), LEAST_IDEMPOTENCY_WINDOW) for state in full)
        return min((self._window, *ages))

    def size(self) -> int:
        return sum(state.count for state in self._states())

    def _states(self) -> Iterator[KeyRecords]:
        return (state for table in self.tables for state in table.values())

    def latest(self, state: KeyRecords) -> int:
        return state.time_of(state.end - 1)

    def index(self, id: bytes, old: KeyRecords | None, new: KeyRecords | None) -> None:
        self._index.update(old, new)

    def dump(self, table: Mapping[bytes, KeyRecords]) -> Iterator[Any]:
        for id, state in table.items():
            for first, packed in state.packed(state.first, state.end):
                yield id, first, state.shifts, packed

    def load(self, table: dict[bytes, KeyRecords], part: Any) -> None:
        id, first, shifts, packed = part
        state = table.get(id) or KeyRecords((), first, first, tuple(map(tuple, shifts)))
        table[id] = state.extended(packed)


def _answer(record: Record, retry: Publication) -> bytes | Refusal:
    if record.event_id == _NO_EVENT_ID:
        return _unsettled()
    return hexlify(record.event_id) if record.fingerprint == retry.fingerprint else key_reused()


def _unsettled() -> Unavailable:
    return Unavailable("log_unavailable", "the outcome of this publish is unknown; try again")
