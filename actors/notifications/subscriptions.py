"""The subscription actor, which is also the one that delivers."""

from collections import Counter
from typing import Any

from msgspec.structs import replace

from tocsin.actors.limits import Limits
from tocsin.actors.notifications import subscription_state as changes
from tocsin.actors.notifications.channels import Channels, Join, Leave
from tocsin.actors.notifications.idempotency import key_reused
from tocsin.actors.notifications.messages import (
    Acknowledge,
    Describe,
    ForceDelete,
    ForceReset,
    Handout,
    Lose,
    Poll,
    Reconcile,
    Reset,
    Subscribe,
    Unsubscribe,
)
from tocsin.actors.notifications.names import (
    OWN_ISSUER,
    RESERVED_SOURCE,
    StoredScope,
    channel_id,
    receipt_position,
)
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.refusals import Conflict, NotFound, TooMany, Unavailable
from tocsin.actors.runtime.clock import HOUR, SECOND
from tocsin.actors.runtime.kind import (
    NOTHING,
    Decision,
    Effect,
    Kind,
    Park,
    Sweep,
    Tell,
    Wake,
    discard,
)
from tocsin.actors.runtime.system import Runtime


class Subscriptions(Kind[Subscription]):
    """The id is the thirty digits after `esub_`."""

    name = "subscription"
    events = changes.EVENTS
    queries = (Describe, Poll)
    state_type = Subscription
    evolve = staticmethod(changes.evolve)

    def __init__(self, limits: Limits, runtime: Runtime) -> None:
        super().__init__()
        self.channels = Channels(limits, self)
        self.by_organization: dict[str, set[bytes]] = {}
        self.losses: Counter[str] = Counter()  # by cause, since the process began
        # Set by the event log while it cannot say whether there is more to deliver.
        self.outage: str | None = None
        self._limits, self._runtime = limits, runtime
        self._seen_every = min(HOUR, limits.subscription_retention // 24)
        self._by_key: dict[bytes, bytes] = {}

    def decide(self, id: bytes, state: Subscription | None, message: Any, now: int) -> Decision:
        asked = type(message)
        if asked is Subscribe:
            return self._subscribe(id, message, now)
        if asked is Lose or asked is Sweep:
            return NOTHING if state is None else self._tidy(id, state, message, now)
        if asked is ForceReset or asked is ForceDelete:
            return self._force(id, state, message, now)
        if state is None or state.owner != message.by.owner:
            raise NotFound("subscription_not_found", "you have no such subscription; subscribe")
        if asked is Unsubscribe:
            message.by.check_source(state.scope.source)
            return self._remove(id, state), None
        message.by.check_reading(state.scope, now)
        if asked is Poll:
            return self._poll(state, message, now)
        if asked is Acknowledge:
            return self._acknowledge(id, state, message, now)
        if asked is Reset:
            return self._reset(id, state, message, now)
        if asked is Reconcile:
            _require_intact(state, message.epoch)
            return (changes.Reconciled(now),), replace(state, reconciling=False)
        return (), state

    def cut_off(self, state: Subscription) -> bool:
        return self.outage is not None and state.scope.source != RESERVED_SOURCE

    def _subscribe(self, id: bytes, message: Subscribe, now: int) -> Decision:
        owner, scope, start = message.owner, StoredScope.of(message.scope), message.start
        earlier_id = self._by_key.get(message.key)
        earlier = self.get(earlier_id) if earlier_id else None
        if earlier and earlier.scope != scope:
            raise key_reused()
        if start.outage:
            raise start.outage
        if earlier:
            return (), (earlier_id, earlier)
        existing = len(self.by_organization.get(owner.organization, ()))
        if existing >= self._limits.max_subscriptions and owner.issuer != OWN_ISSUER:
            raise TooMany(
                "subscription_limit",
                f"the organization has its limit of {self._limits.max_subscriptions}"
                " subscriptions; delete some",
            )
        channel = channel_id(scope)
        created = changes.Subscribed(
            now, owner, message.key, scope, start.epoch, start.secret, self.channels.end(channel)
        )
        effects = Tell(self.channels, channel, Join(message.scope)), created
        return effects, (id, changes.evolve(None, created))

    def _poll(self, state: Subscription, poll: Poll, now: int) -> Decision:
        if poll.epoch is not None and poll.epoch != state.epoch:
            return (), Handout(state, [], [])
        if state.lost:
            raise _reset_required()
        channel = self.channels.get(state.channel)
        assert channel is not None
        leases, first = state.leases, state.handed
        next_expiry = min(leases.values()) if leases else poll.until
        again = []
        if leases and next_expiry <= now:
            again = [position for position, until in leases.items() if until <= now][: poll.most]
        room = min(poll.most - len(again), self._limits.max_unacknowledged - len(leases))
        handed = min(first + max(room, 0), channel.queue.end)

        effects: list[Effect] = []
        # Stored rarely, so that a subscriber that only ever waits is not taken for gone.
        unstored = now - state.stored_active_at
        if unstored >= self._seen_every and self._runtime.writable_since is not None:
            effects.append(changes.Seen(now))
        if again or handed > first:
            effects.append(changes.Polled(now, again, handed, now + poll.lease))
            positions = [*again, *range(first, handed)]
            return effects, Handout(state, positions, channel.events(positions))
        if self.outage and self.cut_off(state):
            raise Unavailable("log_unavailable", self.outage)
        if now - state.active_at >= SECOND:
            effects.append(changes.Polled(now, again, first, 0))
        empty = Handout(state, [], [])
        if now >= poll.until:
            return effects, empty
        waiting = Poll(poll.by, poll.most, poll.lease, poll.until, state.epoch)
        return effects, Park(waiting, min(poll.until, next_expiry), state.channel, empty)

    def _acknowledge(self, id: bytes, state: Subscription, ack: Acknowledge, now: int) -> Decision:
        _require_intact(state, ack.epoch)
        positions = [receipt_position(state.secret, receipt) for receipt in ack.receipts]
        genuine = [position is not None for position in positions]
        owed = [p for p in positions if p is not None and (p in state.leases or p >= state.handed)]
        if not owed:
            return (), genuine
        effects = [changes.Acknowledged(now, owed), *self.channels.released(state.channel, now)]
        if len(state.leases) >= self._limits.max_unacknowledged:
            effects.append(Wake(id))
        return effects, genuine

    def _reset(self, id: bytes, state: Subscription, reset: Reset, now: int) -> Decision:
        if reset.epoch != state.epoch:
            raise _stale_epoch()
        if reset.start.outage:
            raise reset.start.outage
        end = self.channels.end(state.channel)
        event = changes.WasReset(now, reset.start.epoch, reset.start.secret, end)
        effects = (event, Wake(id), *self.channels.released(state.channel, now))
        return effects, changes.evolve(state, event)

    def _force(
        self, id: bytes, state: Subscription | None, message: ForceReset | ForceDelete, now: int
    ) -> Decision:
        if state is None:
            raise NotFound("subscription_not_found", "there is no such subscription")
        if isinstance(message, ForceReset):
            effects, _ = self._tidy(id, state, Lose("operator"), now)
            return effects, changes.evolve(state, changes.Lost(state.lost or "operator"))
        if state.owner.issuer == OWN_ISSUER:
            raise Conflict("subscription_in_use", "it is an alert target's; remove the target")
        return self._remove(id, state), state

    def _tidy(self, id: bytes, state: Subscription, message: Lose | Sweep, now: int) -> Decision:
        if isinstance(message, Sweep):
            unused = state.active_at < message.before and state.owner.issuer != OWN_ISSUER
            return (self._remove(id, state), None) if unused else NOTHING
        if state.lost:
            return NOTHING
        released = self.channels.released(state.channel, now)
        return (changes.Lost(message.cause), Wake(id), *released), None

    def _remove(self, id: bytes, state: Subscription) -> tuple[Effect, ...]:
        return changes.Removed(), Tell(self.channels, state.channel, Leave()), Wake(id)

    def index(self, id: bytes, old: Subscription | None, new: Subscription | None) -> None:
        if old is not None and new is not None and old.lost == new.lost:
            return
        if old is not None and new is not None and new.lost:
            self.losses[new.lost] += 1
        if old is not None:
            if self._by_key.get(old.key) == id:
                del self._by_key[old.key]
            discard(self.by_organization, old.owner.organization, id)
            discard(self.channels.readers, old.channel, id)
        if new is not None:
            self._by_key[new.key] = id
            self.by_organization.setdefault(new.owner.organization, set()).add(id)
            if not new.lost:
                self.channels.readers.setdefault(new.channel, set()).add(id)

    def durable(self, state: Subscription) -> Subscription:
        """All that is unacknowledged is due after a restart."""
        return replace(state, leases=dict.fromkeys(state.leases, 0), redelivered=frozenset())

    async def lose_all(self, cause: str, *, through_the_log_only: bool = False) -> None:
        """Require a reset of every subscription, or of those whose events cross the broker."""
        await self._runtime.tell_many(
            [
                (self, id, Lose(cause))
                for table in self.tables
                for id, state in table.items()
                if not (through_the_log_only and state.scope.source == RESERVED_SOURCE)
            ]
        )


def _require_intact(state: Subscription, epoch: str) -> None:
    if epoch != state.epoch:
        raise _stale_epoch()
    if state.lost:
        raise _reset_required()


def _stale_epoch() -> Conflict:
    return Conflict("stale_epoch", "the subscription has been reset; read it for its epoch")


def _reset_required() -> Conflict:
    return Conflict("reset_required", "events were lost; reset, then rebuild from the source")
