"""Messages that wait for something to happen: long polls."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from tocsin.actors.refusals import TooMany
from tocsin.actors.runtime.kind import SHARDS, Caller, Kind, Park
from tocsin.actors.runtime.timers import Timers

MOST_PARKED_PER_ACTOR = 8


def too_many_polls() -> TooMany:
    return TooMany(
        "too_many_polls", f"{MOST_PARKED_PER_ACTOR} polls wait here already; let one end"
    )


class Home(Protocol):
    """The shard on which a parked message is tried again."""

    timers: Timers
    woken: deque["Parked"]


class Parked:
    __slots__ = ("caller", "dismissed", "home", "id", "kind", "park", "topics", "woken")

    def __init__(self, kind: Kind[Any], id: bytes, park: Park, caller: Caller, home: Home) -> None:
        self.kind, self.id, self.park, self.caller, self.home = kind, id, park, caller, home
        self.topics = {id, park.topic, *park.also} if park.also else (id, park.topic)
        self.woken = self.dismissed = False


class Stash:
    """A message stays here, and keeps its place in line, until it has been answered."""

    def __init__(self, homes: Sequence[Home], on_woken: Callable[[], None]) -> None:
        self.closed = False
        self.by_caller: dict[Caller, Parked] = {}
        # Woken after a run of turns, so that a thousand events wake their readers once.
        self.stirred: dict[bytes, None] = {}
        self._homes, self._on_woken = homes, on_woken
        self._by_topic: dict[bytes, dict[Parked, None]] = {}

    def count(self, id: bytes) -> int:
        return len(self._by_topic.get(id, ()))

    def add(self, kind: Kind[Any], id: bytes, park: Park, caller: Caller) -> None:
        if self.count(id) >= MOST_PARKED_PER_ACTOR:
            raise too_many_polls()
        parked = self.by_caller[caller] = Parked(
            kind, id, park, caller, self._homes[id[-1] % SHARDS]
        )
        for topic in parked.topics:
            self._by_topic.setdefault(topic, {})[parked] = None
        parked.home.timers.set(parked, park.until)

    def remove(self, parked: Parked) -> None:
        del self.by_caller[parked.caller]
        parked.home.timers.cancel(parked)
        for topic in parked.topics:
            waiting = self._by_topic[topic]
            del waiting[parked]
            if not waiting:
                del self._by_topic[topic]

    def wake_stirred(self) -> None:
        """Newest first: the oldest poll is the likeliest to have lost its client unnoticed."""
        for topic in self.stirred:
            for parked in reversed(self._by_topic.get(topic, ())):
                self.wake(parked)
        self.stirred.clear()

    def wake_all(self, *, dismiss: bool = False) -> None:
        """A dismissed message is not tried again: its caller gets the Park's `otherwise`."""
        for parked in reversed(self.by_caller.values()):
            parked.dismissed |= dismiss
            self.wake(parked)

    def wake(self, parked: Parked) -> None:
        if not parked.woken:
            parked.woken = True
            parked.home.woken.append(parked)
            self._on_woken()
