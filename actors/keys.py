"""The key actor: when a job last began (`reset`) and when it was last heard from (`refresh`)."""

from collections.abc import Iterator, Mapping
from itertools import islice, repeat
from typing import Any

from tocsin.actors.limits import Limits
from tocsin.actors.refusals import NotFound, Unavailable
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import NOTHING, Decision, Event, Kind, Sweep, Tell, Value

YEAR_ONE = -62_135_596_800_000

# What a Check finds, in order of precedence.
MISSING, EXPIRED, RETIRABLE, NORMAL = range(4)

# The state is both times in one integer, which is a third the size of any object with two.
_REFRESH_BITS = 45
_REFRESH_MASK = (1 << _REFRESH_BITS) - 1
_PACKED_BYTES = 12


def refresh_of(state: int) -> int:
    return state & _REFRESH_MASK


def reset_of(state: int) -> int:
    return (state >> _REFRESH_BITS) + YEAR_ONE


class Beat(Value, frozen=True):
    """Move `refresh`, and `reset` too if one is given; a future one means now."""

    reset: int | None = None
    running: int | None = None  # for how long the sender's run has lasted; only a watch cares


class Check(Value, frozen=True):
    """The reply is what was found, then `reset` and `refresh`."""

    expire: int | None = None
    retire: int | None = None


class Delete(Value, frozen=True):
    """The fields say how the run ended, which matters only to a watch."""

    failed: bool = False
    exit_code: int | None = None
    output: bytes | None = None


class IfWatched(Value, frozen=True):
    """Handle the message only if the key has a watch."""

    message: Beat | Check | Delete


class Watcher(Value, frozen=True):
    """The actor that is told of a key's signals; of plain beats only if it needs them."""

    kind: Kind[Any]
    id: bytes
    needs_beats: bool


class Beaten(Event, frozen=True, tag="key.beat"):
    at: int
    reset: int | None


class Deleted(Event, frozen=True, tag="key.deleted"):
    pass


class Keys(Kind[int]):
    """The id is the UUID's 16 bytes."""

    name = "key"
    events = (Beaten, Deleted)
    queries = (Check,)

    def __init__(self, limits: Limits, clock: Clock) -> None:
        super().__init__()
        self.watchers: dict[bytes, Watcher] = {}  # by key; they keep this up to date
        self._limits, self._clock = limits, clock

    def decide(self, id: bytes, state: int | None, message: Any, now: int) -> Decision:
        asked = type(message)
        if asked is Check:
            return (), self._check(state, message, now)
        watcher = self.watchers.get(id)
        if asked is Beat:
            return self._beat(state, message, watcher, now)
        if asked is IfWatched:
            if watcher is None:
                raise NotFound("key_not_watched", "this key has no watch; see `tocsin watch set`")
            return self.decide(id, state, message.message, now)
        if asked is Sweep:
            # A watched key stays, though it reads as missing: its watch counts from `refresh`.
            stale = state is not None and refresh_of(state) < message.before
            return ((Deleted(),), None) if stale and watcher is None else NOTHING
        assert asked is Delete
        deleted = () if state is None else (Deleted(),)
        told = () if watcher is None else (Tell(watcher.kind, watcher.id, message),)
        return (*deleted, *told), None

    def _beat(self, state: int | None, beat: Beat, watcher: Watcher | None, now: int) -> Decision:
        if state is None and watcher is None and self.count() >= self._limits.max_keys:
            raise Unavailable(
                "key_limit",
                f"the server holds its limit of {self._limits.max_keys} keys (--max-keys)",
            )
        reset = beat.reset
        if reset is not None:
            reset = min(reset, now)
        elif state is None or now - (state & _REFRESH_MASK) >= self._limits.key_retention:
            reset = now  # the key is new, or was as good as gone
        beaten = Beaten(now, reset)
        if watcher is not None and (watcher.needs_beats or beat.reset is not None):
            return (beaten, Tell(watcher.kind, watcher.id, beat)), None
        return (beaten,), None

    def _check(self, state: int | None, check: Check, now: int) -> tuple[int, int, int]:
        if state is None:
            return MISSING, 0, 0
        reset, refresh = (state >> _REFRESH_BITS) + YEAR_ONE, state & _REFRESH_MASK
        # A stamp from a clock that was ahead would never age, and a dead job would look well.
        if refresh > now:
            refresh = self._clock.started
        if reset > now:
            reset = self._clock.started
        if now - refresh >= self._limits.key_retention:
            return MISSING, 0, 0
        if check.expire is not None and now - refresh >= check.expire:
            return EXPIRED, reset, refresh
        if check.retire is not None and now - reset >= check.retire:
            return RETIRABLE, reset, refresh
        return NORMAL, reset, refresh

    def evolve(self, state: int | None, change: Any) -> int | None:
        if type(change) is Deleted:
            return None
        at: int = change.at
        if change.reset is None and state is not None:
            return state & ~_REFRESH_MASK | at
        reset: int = at if change.reset is None else change.reset
        return (reset - YEAR_ONE) << _REFRESH_BITS | at

    def dump(self, table: Mapping[bytes, int]) -> Iterator[Any]:
        ids, states = iter(table), iter(table.values())
        while part := list(islice(ids, 1024)):
            yield part, list(map(int.to_bytes, islice(states, 1024), repeat(_PACKED_BYTES)))

    def load(self, table: dict[bytes, int], part: Any) -> None:
        ids, states = part
        table.update(zip(ids, map(int.from_bytes, states), strict=True))
