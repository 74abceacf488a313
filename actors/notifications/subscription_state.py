"""What a subscription is, and each way in which that changes."""

from typing import assert_never, final

from msgspec.structs import astuple, replace

from tocsin.actors.notifications.names import Owner, StoredScope, channel_id
from tocsin.actors.runtime.kind import Change, Event, Shift, Value


class Subscription(Value, frozen=True):
    """It is owed its channel's events from `handed` on, and those in `leases`.

    What it is owed is stored. A poll only moves events from the one to the other, and is not.
    """

    owner: Owner
    key: bytes  # the caller and its idempotency key
    scope: StoredScope
    channel: bytes
    epoch: str
    secret: bytes  # seals this epoch's receipts
    handed: int
    seen_at: int  # its last activity that was stored
    polled_at: int = 0
    leases: dict[int, int] = {}  # noqa: RUF012  (position -> expiry, in order of position)
    redelivered: frozenset[int] = frozenset()
    reconciling: bool = True
    lost: str = ""  # why a reset is required, if one is

    @property
    def active_at(self) -> int:
        return max(self.seen_at, self.polled_at)

    def backlog(self, end: int) -> int:
        return 0 if self.lost else end - self.handed + len(self.leases)


@final
class Subscribed(Event, frozen=True, tag="subscription.created"):
    at: int
    owner: Owner
    key: bytes
    scope: StoredScope
    epoch: str
    secret: bytes
    position: int


@final
class WasReset(Event, frozen=True, tag="subscription.reset"):
    at: int
    epoch: str
    secret: bytes
    position: int


@final
class Reconciled(Event, frozen=True, tag="subscription.reconciled"):
    at: int


@final
class Acknowledged(Event, frozen=True, tag="subscription.acknowledged"):
    at: int
    positions: list[int]


@final
class Seen(Event, frozen=True, tag="subscription.seen"):
    at: int


@final
class Lost(Event, frozen=True, tag="subscription.lost"):
    cause: str


@final
class Shifted(Event, frozen=True, tag="subscription.shifted"):
    after: int
    by: int


@final
class Removed(Event, frozen=True, tag="subscription.deleted"):
    pass


@final
class Polled(Change, frozen=True):
    """Not stored: after a restart these events are simply handed out again."""

    at: int
    again: list[int]
    handed: int
    until: int


SubscriptionEvent = (
    Subscribed | WasReset | Reconciled | Acknowledged | Seen | Lost | Shifted | Removed
)


def evolve(state: Subscription | None, change: SubscriptionEvent | Polled) -> Subscription | None:
    if type(change) is Subscribed:
        at, owner, key, scope, epoch, secret, position = astuple(change)
        return Subscription(owner, key, scope, channel_id(scope), epoch, secret, position, at)
    if state is None:
        return None
    if type(change) is Polled:
        return _polled(state, change)
    match change:
        case Acknowledged():
            return _acknowledged(state, change)
        case WasReset(at, epoch, secret, position):
            fresh = Subscribed(at, state.owner, state.key, state.scope, epoch, secret, position)
            return evolve(None, fresh)
        case Reconciled(at):
            return replace(state, reconciling=False, seen_at=at)
        case Seen(at):
            return replace(state, seen_at=at)
        case Lost(cause):
            emptied = replace(without_polls(state), leases={}, polled_at=state.polled_at)
            return replace(emptied, lost=cause, reconciling=True)
        case Shifted(after, by):
            moved = Shift(after, by).moved
            leases = {position: moved(until) for position, until in state.leases.items()}
            seen_at, polled_at = moved(state.seen_at), moved(state.polled_at)
            return replace(state, seen_at=seen_at, polled_at=polled_at, leases=leases)
        case Removed():
            return None
        case _:
            assert_never(change)


def without_polls(state: Subscription) -> Subscription:
    """The state that its stored events alone give: owed the same, and all of that due."""
    handed = state.handed
    while handed - 1 in state.leases:
        handed -= 1
    leases = {position: 0 for position in state.leases if position < handed}
    return replace(state, handed=handed, polled_at=0, leases=leases, redelivered=frozenset())


def _polled(state: Subscription, polled: Polled) -> Subscription:
    leases = state.leases | dict.fromkeys(range(state.handed, polled.handed), polled.until)
    redelivered = state.redelivered
    if polled.again:
        leases.update(dict.fromkeys(polled.again, polled.until))
        redelivered = redelivered.union(polled.again)
    return replace(
        state, polled_at=polled.at, handed=polled.handed, leases=leases, redelivered=redelivered
    )


def _acknowledged(state: Subscription, change: Acknowledged) -> Subscription:
    # A position past `handed` was handed out before a restart. Those before it are due at once.
    handed = max(state.handed, max(change.positions) + 1)
    leases = state.leases | dict.fromkeys(range(state.handed, handed), 0)
    for position in change.positions:
        leases.pop(position, None)
    return replace(
        state,
        handed=handed,
        leases=leases,
        redelivered=state.redelivered and state.redelivered.difference(change.positions),
        seen_at=change.at,
    )
