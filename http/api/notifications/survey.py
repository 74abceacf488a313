"""How listeners are doing, read a slice at a time while requests go on."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, get_args
from weakref import WeakValueDictionary

import trio

from tocsin.actors.assembly import Actors
from tocsin.actors.notifications.names import StoredScope
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.runtime.kind import Kind, State
from tocsin.http.access.gate import Gate
from tocsin.http.api.batches import slices
from tocsin.wire.fleets import ListenerHealth
from tocsin.wire.notifications import Health

_SLICE = 256
_TURNS: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()


def turn_of(organization: str) -> trio.Lock:
    """One survey at a time for each, so that a flood of them takes no more than one's share."""
    return _TURNS.setdefault(organization, trio.Lock())


async def read_each(
    actors: Actors, kind: Kind[State], ids: Iterable[bytes], use: Callable[[bytes, State], None]
) -> None:
    def look(some: Iterable[bytes]) -> None:
        for id in some:
            if (state := kind.get(id)) is not None:
                use(id, state)

    for some in slices(list(ids), _SLICE):
        await actors.runtime.read(partial(look, some))


def may_read(gate: Gate, organization: str, scope: StoredScope) -> bool:
    return scope.owner_organization == organization or any(
        "subscribe" in grant.allow for grant in gate.grants_for(organization, scope)
    )


def health_of(actors: Actors, state: Subscription) -> Health:
    if state.lost:
        return "reset_required"
    if actors.subscriptions.cut_off(state):
        return "unavailable"
    return "reconciling" if state.reconciling else "ready"


class Lag(NamedTuple):
    """How far one listener is behind, if that can be said."""

    health: ListenerHealth
    backlog: int | None = None
    age: int | None = None  # of its oldest unacknowledged event


def lag_of(actors: Actors, gate: Gate, state: Subscription, now: int) -> Lag:
    """Without a grant it has no backlog to show: that would tell of the owner's events."""
    if not may_read(gate, state.owner.organization, state.scope):
        return Lag("forbidden")
    health, channel = health_of(actors, state), actors.channels.get(state.channel)
    if channel is None or actors.subscriptions.cut_off(state):
        return Lag(health)
    if not (backlog := state.backlog(channel.queue.end)):
        return Lag(health, 0)
    [(oldest, _)] = channel.events([next(iter(state.leases), state.handed)])
    return Lag(health, backlog, max(now - oldest, 0))


class Figures:
    """The worst of some listeners, and how many there are in each health."""

    def __init__(self) -> None:
        self.backlog = self.age = 0
        self.fullness = 0.0  # a backlog over its own limit
        self.health: Counter[str] = Counter(dict.fromkeys(get_args(ListenerHealth), 0))

    def add(self, lag: Lag, max_backlog: int) -> None:
        self.health[lag.health] += 1
        if lag.backlog:
            self.backlog, self.age = max(self.backlog, lag.backlog), max(self.age, lag.age or 0)
            self.fullness = max(self.fullness, lag.backlog / max_backlog)
