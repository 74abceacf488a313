"""What a subscription is, and each way in which that changes."""

from typing import ClassVar, assert_never, final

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
    attempts: dict[int, int] = {}  # noqa: RUF012  (of the leases handed out twice or more)
    reconciling: bool = True
    lost: str = ""  # why a reset is required, if one is
    ttl: int = 0  # it is removed once unused for this long; 0 leaves that to the sweep
    # What is stored of the leases that were given back: their expiry and attempts at that time.
    given_back: dict[int, tuple[int, int]] = {}  # noqa: RUF012
    served: int = 0  # in a poll over several subscriptions, the lowest goes first

    @property
    def active_at(self) -> int:
        return max(self.seen_at, self.polled_at)

    def backlog(self, end: int) -> int:
        return 0 if self.lost else end - self.handed + len(self.leases)

    def owes(self, position: int) -> bool:
        return position in self.leases or position >= self.handed

    def times_handed(self, position: int) -> int:
        return self.attempts.get(position, 1) if position in self.leases else 0


@final
class Subscribed(Event, frozen=True, tag="subscription.created"):
    at: int
    owner: Owner
    key: bytes
    scope: StoredScope
    epoch: str
    secret: bytes
    position: int
    ttl: int = 0


@final
class Renewed(Event, frozen=True, tag="subscription.renewed"):
    at: int
    ttl: int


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
    moves_lookups: ClassVar[bool] = False

    at: int
    positions: list[int]


@final
class GivenBack(Event, frozen=True, tag="subscription.given_back"):
    at: int
    leases: dict[int, tuple[int, int]]  # by position: when it is due again, and its attempts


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

    moves_lookups: ClassVar[bool] = False

    at: int
    again: list[int]
    handed: int
    until: int
    served: int


SubscriptionEvent = (
    Subscribed
    | Renewed
    | WasReset
    | Reconciled
    | Acknowledged
    | GivenBack
    | Seen
    | Lost
    | Shifted
    | Removed
)


def evolve(state: Subscription | None, change: SubscriptionEvent | Polled) -> Subscription | None:
    if type(change) is Subscribed:
        at, owner, key, scope, epoch, secret, position, ttl = astuple(change)
        channel = channel_id(scope)
        return Subscription(owner, key, scope, channel, epoch, secret, position, at, ttl=ttl)
    if state is None:
        return None
    if type(change) is Polled:
        return _polled(state, change)
    if type(change) is Acknowledged:
        return acknowledged(state, change)
    match change:
        case GivenBack():
            return given_back(state, change)
        case Renewed(at, ttl):
            return replace(state, seen_at=at, ttl=ttl)
        case WasReset(at, epoch, secret, position):
            same = state.owner, state.key, state.scope
            return evolve(None, Subscribed(at, *same, epoch, secret, position, state.ttl))
        case Reconciled(at):
            return replace(state, reconciling=False, seen_at=at)
        case Seen(at):
            return replace(state, seen_at=at)
        case Lost(cause):
            emptied = replace(without_polls(state), leases={}, attempts={}, given_back={})
            return replace(emptied, lost=cause, reconciling=True, polled_at=state.polled_at)
        case Shifted(after, by):
            return _shifted(state, Shift(after, by))
        case Removed():
            return None
        case _:
            assert_never(change)


def without_polls(state: Subscription) -> Subscription:
    """The state that its stored events alone give: owed the same, and due unless given back."""
    handed, back = state.handed, state.given_back
    while handed - 1 in state.leases and handed - 1 not in back:
        handed -= 1
    leases = {each: back[each][0] if each in back else 0 for each in state.leases if each < handed}
    attempts = {each: count for each, (_, count) in back.items() if count > 1}
    return replace(state, handed=handed, polled_at=0, leases=leases, attempts=attempts, served=0)


def _polled(state: Subscription, polled: Polled) -> Subscription:
    leases = state.leases | dict.fromkeys(range(state.handed, polled.handed), polled.until)
    attempts = state.attempts
    if polled.again:
        leases.update(dict.fromkeys(polled.again, polled.until))
        attempts = attempts | {each: attempts.get(each, 1) + 1 for each in polled.again}
    return replace(
        state,
        polled_at=polled.at,
        handed=polled.handed,
        leases=leases,
        attempts=attempts,
        served=polled.served,
    )


def acknowledged(state: Subscription, change: Acknowledged) -> Subscription:
    handed, leases = _leases_through(state, max(change.positions))
    for position in change.positions:
        leases.pop(position, None)
    attempts, back = state.attempts, state.given_back
    if attempts or back:
        attempts = {each: count for each, count in attempts.items() if each in leases}
        back = {each: lease for each, lease in back.items() if each in leases}
    return replace(
        state, handed=handed, leases=leases, attempts=attempts, given_back=back, seen_at=change.at
    )


def given_back(state: Subscription, change: GivenBack) -> Subscription:
    handed, leases = _leases_through(state, max(change.leases))
    back = {each: lease for each, lease in change.leases.items() if each in leases}
    return replace(
        state,
        handed=handed,
        leases=leases | {each: until for each, (until, _) in back.items()},
        attempts=state.attempts | {each: count for each, (_, count) in back.items() if count > 1},
        given_back=state.given_back | back,
        seen_at=change.at,
    )


def _leases_through(state: Subscription, position: int) -> tuple[int, dict[int, int]]:
    """A position past `handed` was handed out before a restart. Those before it are due at once."""
    if position < state.handed:
        return state.handed, state.leases.copy()
    return position + 1, state.leases | dict.fromkeys(range(state.handed, position + 1), 0)


def _shifted(state: Subscription, shift: Shift) -> Subscription:
    moved = shift.moved
    return replace(
        state,
        seen_at=moved(state.seen_at),
        polled_at=moved(state.polled_at),
        leases={position: moved(until) for position, until in state.leases.items()},
        given_back={each: (moved(until), n) for each, (until, n) in state.given_back.items()},
    )
