"""What a subscription is, and each way in which that changes."""

from typing import Any

from msgspec.structs import replace

from tocsin.actors.notifications.names import Owner, StoredScope, channel_id
from tocsin.actors.runtime.kind import Change, Event, Value


class Subscription(Value, frozen=True):
    """It is owed its channel's events from `handed` on, and those in `leases`."""

    owner: Owner
    key: bytes  # the caller and its idempotency key
    scope: StoredScope
    channel: bytes
    epoch: str
    secret: bytes  # seals this epoch's receipts
    handed: int
    active_at: int
    stored_active_at: int
    leases: dict[int, int] = {}  # noqa: RUF012  (position -> expiry, in order of position)
    redelivered: frozenset[int] = frozenset()
    reconciling: bool = True
    lost: str = ""  # why a reset is required, if one is

    def backlog(self, end: int) -> int:
        return 0 if self.lost else end - self.handed + len(self.leases)


class Subscribed(Event, frozen=True, tag="subscription.created"):
    at: int
    owner: Owner
    key: bytes
    scope: StoredScope
    epoch: str
    secret: bytes
    position: int


class WasReset(Event, frozen=True, tag="subscription.reset"):
    at: int
    epoch: str
    secret: bytes
    position: int


class Reconciled(Event, frozen=True, tag="subscription.reconciled"):
    at: int


class Acknowledged(Event, frozen=True, tag="subscription.acknowledged"):
    at: int
    positions: list[int]


class Seen(Event, frozen=True, tag="subscription.seen"):
    at: int


class Lost(Event, frozen=True, tag="subscription.lost"):
    cause: str


class Removed(Event, frozen=True, tag="subscription.deleted"):
    pass


class Polled(Change, frozen=True):
    """Not stored: after a restart these events are simply handed out again."""

    at: int
    again: list[int]
    handed: int
    until: int


EVENTS = (Subscribed, WasReset, Reconciled, Acknowledged, Seen, Lost, Removed)


def evolve(state: Subscription | None, change: Any) -> Subscription | None:
    if state is not None and type(change) is Polled:
        return _polled(state, change)
    match change:
        case Subscribed(at, owner, key, scope, epoch, secret, position):
            channel = channel_id(scope)
            return Subscription(owner, key, scope, channel, epoch, secret, position, at, at)
        case _ if state is None:
            return None
        case Acknowledged():
            return _acknowledged(state, change)
        case WasReset(at, epoch, secret, position):
            fresh = Subscribed(at, state.owner, state.key, state.scope, epoch, secret, position)
            return evolve(None, fresh)
        case Reconciled(at):
            return replace(state, reconciling=False, active_at=at, stored_active_at=at)
        case Seen(at):
            return replace(state, active_at=at, stored_active_at=at)
        case Lost(cause):
            return replace(state, lost=cause, reconciling=True, leases={}, redelivered=frozenset())
    return None


def _polled(state: Subscription, polled: Polled) -> Subscription:
    leases = state.leases | dict.fromkeys(range(state.handed, polled.handed), polled.until)
    redelivered = state.redelivered
    if polled.again:
        leases.update(dict.fromkeys(polled.again, polled.until))
        redelivered = redelivered.union(polled.again)
    return replace(
        state, active_at=polled.at, handed=polled.handed, leases=leases, redelivered=redelivered
    )


def _acknowledged(state: Subscription, change: Acknowledged) -> Subscription:
    # Beyond `handed` lies what was handed out before a restart; what it skips is due at once.
    handed = max(state.handed, max(change.positions) + 1)
    leases = state.leases | dict.fromkeys(range(state.handed, handed), 0)
    for position in change.positions:
        leases.pop(position, None)
    return replace(
        state,
        handed=handed,
        leases=leases,
        redelivered=state.redelivered and state.redelivered.difference(change.positions),
        active_at=change.at,
        stored_active_at=change.at,
    )
