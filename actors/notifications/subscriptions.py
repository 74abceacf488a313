"""The subscription actor, which is also the one that delivers."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import assert_never, get_args

from msgspec.structs import replace

from tocsin.actors.limits import Limits
from tocsin.actors.notifications import subscription_state as changes
from tocsin.actors.notifications.channels import Channels, Join, Leave
from tocsin.actors.notifications.messages import (
    Acknowledge,
    Describe,
    ForceDelete,
    ForceReset,
    Handout,
    Lose,
    Message,
    Poll,
    Reconcile,
    Reset,
    Subscribe,
    Subscriber,
    Unsubscribe,
)
from tocsin.actors.notifications.names import (
    OWN_ISSUER,
    RESERVED_SOURCE,
    StoredScope,
    channel_id,
    receipt_position,
)
from tocsin.actors.notifications.publications import key_reused
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.notifications.windows import Interrupt
from tocsin.actors.refusals import Conflict, NotFound, TooMany, Unavailable
from tocsin.actors.runtime.clock import HOUR, SECOND
from tocsin.actors.runtime.kind import (
    NOTHING,
    Addressed,
    AfterCommit,
    Decision,
    Effect,
    Kind,
    Park,
    Shift,
    Sweep,
    Tell,
    Wake,
    discard,
)
from tocsin.actors.runtime.system import Runtime


class Subscriptions(Kind[Subscription, Message]):
    """The id is the thirty digits after `esub_`."""

    name = "subscription"
    events = get_args(changes.SubscriptionEvent)
    queries = (Describe, Poll)
    state_type = Subscription
    evolve = staticmethod(changes.evolve)
    durable = staticmethod(changes.without_polls)

    def __init__(self, limits: Limits, runtime: Runtime) -> None:
        super().__init__()
        self.channels = Channels(limits, runtime.clock, self)
        self.by_organization: dict[str, set[bytes]] = {}
        # Those that are owed a channel's events: by channel, then by their own organization.
        self.readers: dict[bytes, dict[str, set[bytes]]] = {}
        # For each organization, how many it has on each owner's channels.
        self.owners_read: dict[str, Counter[str]] = {}
        self.losses: Counter[str] = Counter()  # by cause, since the process began
        # Set by the event log while it cannot say whether there is more to deliver.
        self.outage: str | None = None
        self._limits, self._runtime = limits, runtime
        self._seen_every = min(HOUR, limits.subscription_retention // 24)
        self._by_key: dict[bytes, bytes] = {}

    def decide(self, id: bytes, state: Subscription | None, message: Message, now: int) -> Decision:
        if type(message) is Poll:
            return self._poll(_readable(state, message.by, now), message, now)
        if type(message) is Acknowledge:
            return self._acknowledge(id, _readable(state, message.by, now), message, now)
        match message:
            case Subscribe():
                return self._subscribe(id, message, now)
            case Describe(by):
                return (), _readable(state, by, now)
            case Reset(by):
                return self._reset(id, _readable(state, by, now), message, now)
            case Reconcile(by, epoch):
                state = _readable(state, by, now)
                _require_intact(state, epoch)
                return (changes.Reconciled(now),), replace(state, reconciling=False)
            case Unsubscribe(by):
                if state is None or state.owner != by.owner:
                    raise _not_found()
                by.check_source(state.scope.source)
                return self._remove(id, state), None
            case ForceReset() | ForceDelete():
                return self._force(id, state, message)
            case Lose(cause):
                return (self._lose(id, state, cause), None) if state else NOTHING
            case Sweep(before):
                if state and state.active_at < before and state.owner.issuer != OWN_ISSUER:
                    return self._remove(id, state), None
                return NOTHING
            case Shift(after, by):
                return (changes.Shifted(after, by),), None
            case _:
                assert_never(message)

    def readers_of(self, channel: bytes) -> Iterator[tuple[bytes, Subscription]]:
        for ids in self.readers.get(channel, {}).values():
            yield from ((id, state) for id in ids if (state := self.get(id)))

    def cut_off(self, state: Subscription) -> bool:
        """Whether events for it may be waiting in a log that cannot be reached."""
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
        most = self._limits.of(owner.organization).max_subscriptions
        if existing >= most and owner.issuer != OWN_ISSUER:
            raise TooMany(
                "subscription_limit",
                f"the organization has its limit of {most} subscriptions; delete some",
            )
        channel = channel_id(scope)
        created = changes.Subscribed(
            now, owner, message.key, scope, start.epoch, start.secret, self.channels.end(channel)
        )
        effects = Tell(self.channels, channel, Join(scope)), created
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
        room = poll.most - len(again)
        # An alert target must see new trouble behind any number of alerts that it has yet to send.
        if state.owner.issuer != OWN_ISSUER:
            room = min(room, self._limits.max_unacknowledged - len(leases))
        handed = min(first + max(room, 0), channel.queue.end)

        effects: list[Effect] = []
        # A subscriber that only ever polls must not be taken for gone after a restart.
        unstored = now - state.seen_at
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
        effects = [changes.Acknowledged(now, owed), *self.channels.released(state.channel)]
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
        effects = (event, Wake(id), *self.channels.released(state.channel))
        return effects, changes.evolve(state, event)

    def _force(
        self, id: bytes, state: Subscription | None, message: ForceReset | ForceDelete
    ) -> Decision:
        if state is None:
            raise NotFound("subscription_not_found", "there is no such subscription")
        if type(message) is ForceReset:
            lost = changes.evolve(state, changes.Lost(state.lost or "operator"))
            return self._lose(id, state, "operator"), lost
        if state.owner.issuer == OWN_ISSUER:
            raise Conflict("subscription_in_use", "it is an alert target's; remove the target")
        return self._remove(id, state), state

    def _lose(self, id: bytes, state: Subscription, cause: str) -> tuple[Effect, ...]:
        if state.lost:
            return ()
        count = AfterCommit(partial(self.losses.update, [cause]))
        return changes.Lost(cause), Wake(id), *self.channels.released(state.channel), count

    def _remove(self, id: bytes, state: Subscription) -> tuple[Effect, ...]:
        return changes.Removed(), Tell(self.channels, state.channel, Leave()), Wake(id)

    def latest(self, state: Subscription) -> int:
        return state.active_at

    def index(self, id: bytes, old: Subscription | None, new: Subscription | None) -> None:
        if old is not None and new is not None and old.lost == new.lost:
            return
        if old is not None:
            self._leave_lookups(id, old)
        if new is not None:
            self._enter_lookups(id, new)

    def _enter_lookups(self, id: bytes, state: Subscription) -> None:
        organization = state.owner.organization
        self._by_key[state.key] = id
        self.by_organization.setdefault(organization, set()).add(id)
        self.owners_read.setdefault(organization, Counter())[state.scope.owner_organization] += 1
        if not state.lost:
            self.readers.setdefault(state.channel, {}).setdefault(organization, set()).add(id)

    def _leave_lookups(self, id: bytes, state: Subscription) -> None:
        organization, owner = state.owner.organization, state.scope.owner_organization
        if self._by_key.get(state.key) == id:
            del self._by_key[state.key]
        discard(self.by_organization, organization, id)
        owners = self.owners_read[organization]
        owners[owner] -= 1
        if not owners[owner]:
            del owners[owner]
        if not owners:
            del self.owners_read[organization]
        if not state.lost:
            discard(self.readers[state.channel], organization, id)
            if not self.readers[state.channel]:
                del self.readers[state.channel]

    async def lose_all(self, cause: str, *, through_the_log_only: bool = False) -> None:
        """Require a reset of all subscriptions and streams, or of those that the broker feeds."""
        spared = RESERVED_SOURCE if through_the_log_only else None
        losses: list[Addressed] = [
            (self, id, Lose(cause))
            for table in self.tables
            for id, state in table.items()
            if state.scope.source != spared
        ]
        losses += [
            (self.channels, id, Interrupt(cause, os.urandom(16)))
            for id, channel in self.channels.with_windows()
            if channel.scope.source != spared
        ]
        await self._runtime.tell_many(losses)


def _readable(state: Subscription | None, by: Subscriber, now: int) -> Subscription:
    if state is None or state.owner != by.owner:
        raise _not_found()
    by.check_reading(state.scope, now)
    return state


def _not_found() -> NotFound:
    return NotFound("subscription_not_found", "you have no such subscription; subscribe")


def _require_intact(state: Subscription, epoch: str) -> None:
    if epoch != state.epoch:
        raise _stale_epoch()
    if state.lost:
        raise _reset_required()


def _stale_epoch() -> Conflict:
    return Conflict("stale_epoch", "the subscription has been reset; read it for its epoch")


def _reset_required() -> Conflict:
    return Conflict("reset_required", "events were lost; reset, then rebuild from the source")
