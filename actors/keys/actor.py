"""The key actor, and the pattern of every kind.

`decide` turns a message into effects and a reply, and changes nothing. The runtime stores the
events among the effects, and applies each with `evolve`: now, and again in a replay.
"""

from collections.abc import Mapping
from typing import assert_never

from tocsin.actors.keys import stamps
from tocsin.actors.keys.messages import (
    EXPIRED,
    MISSING,
    NORMAL,
    RETIRABLE,
    Accepted,
    Beat,
    Beaten,
    Check,
    CheckMany,
    Delete,
    Deleted,
    IfWatched,
    Message,
    Ping,
    Watcher,
)
from tocsin.actors.keys.stamps import Stamps, pack, refresh_of, refreshed, reset_of, unpack
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Forbidden, NotFound, Unavailable
from tocsin.actors.runtime.kind import NOTHING, Decision, Kind, Shift, Sweep, Tell

_NO_WATCH = "key_not_watched", "this key has no watch; see `tocsin watch set`"


class Keys(Kind[Stamps, Message]):
    """The id is the UUID's 16 bytes."""

    name = "key"
    events = (Beaten, Deleted)
    queries = (Check, CheckMany)
    own_query = Check
    dump, load = staticmethod(stamps.dump), staticmethod(stamps.load)

    def __init__(self, limits: Limits) -> None:
        super().__init__()
        self.watchers: Mapping[bytes, Watcher] = {}  # by key: the watches' index, only read here
        self._limits = limits

    def decide(self, id: bytes, state: Stamps | None, message: Message, now: int) -> Decision:
        if type(message) is Check:
            return (), self._check(state, message, now)
        watcher = self.watchers.get(id)
        if type(message) is Beat:
            if watcher is None:
                if state is None or self._limits.watched_keys_only:
                    self._admit(message)
            elif message.reset is not None or message.run != watcher.steady_run:
                return (Tell(watcher.kind, watcher.id, message),), True
            return (self._beaten(state, message, now),), watcher is not None
        if type(message) is Delete:
            if watcher is not None:
                return (Tell(watcher.kind, watcher.id, message),), True
            self._admit(message)
            return () if state is None else (Deleted(),), False
        if type(message) is Accepted:
            if type(message.signal) is Beat:
                return (self._beaten(state, message.signal, now),), None
            return NOTHING if state is None else ((Deleted(),), None)
        if type(message) is IfWatched:
            if watcher is None:
                raise NotFound(*_NO_WATCH)
            if type(message.message) is Ping:
                return (Tell(watcher.kind, watcher.id, message.message),), True
            return self.decide(id, state, message.message, now)
        if type(message) is CheckMany:
            states = map(self.get, message.ids)
            return (), (now, [self._check(each, message.check, now) for each in states])
        if state is None:
            return NOTHING
        if type(message) is Sweep:
            # A watched key stays, though it reads as missing: its watch counts from `refresh`.
            stale = watcher is None and refresh_of(state) < message.before
            return ((Deleted(),), None) if stale else NOTHING
        if type(message) is Shift:
            reset = min(message.moved(reset_of(state)), now)
            return (Beaten(message.moved(refresh_of(state)), reset),), None
        assert_never(message)

    def latest(self, state: Stamps) -> int:
        return refresh_of(state)

    def _admit(self, signal: Beat | Delete) -> None:
        if self._limits.watched_keys_only:
            raise Forbidden(*_NO_WATCH)
        if type(signal) is Beat and self.count() >= (most := self._limits.max_keys):
            raise Unavailable(
                "key_limit", f"the server holds its limit of {most} keys (--max-keys)"
            )

    def _beaten(self, state: Stamps | None, beat: Beat, now: int) -> Beaten:
        if beat.reset is not None:
            return Beaten(now, beat.reset if beat.reset < now else now)
        if state is None or now - refresh_of(state) >= self._limits.key_retention:
            return Beaten(now, now)  # the key is new, or was as good as gone
        return Beaten(now, None)

    def _check(self, state: Stamps | None, check: Check, now: int) -> tuple[int, int, int]:
        if state is None:
            return MISSING, 0, 0
        reset, refresh = unpack(state)
        if now - refresh >= self._limits.key_retention:
            return MISSING, 0, 0
        if check.expire is not None and now - refresh >= check.expire:
            return EXPIRED, reset, refresh
        if check.retire is not None and now - reset >= check.retire:
            return RETIRABLE, reset, refresh
        return NORMAL, reset, refresh

    def evolve(self, state: Stamps | None, change: Beaten | Deleted) -> Stamps | None:
        if type(change) is not Beaten:
            return None
        if change.reset is None and state is not None:
            return refreshed(state, change.at)
        return pack(change.at if change.reset is None else change.reset, change.at)
