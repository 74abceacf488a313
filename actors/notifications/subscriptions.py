"""The subscription actor: its life and its lookups. `delivery.py` decides its polls and acks."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import assert_never, get_args

from msgspec.structs import replace

from tocsin.actors.limits import Limits
from tocsin.actors.notifications import subscription_state as changes
from tocsin.actors.notifications.channels import Channels, Join, Leave
from tocsin.actors.notifications.checks import not_found, readable, require_intact, stale_epoch
from tocsin.actors.notifications.delivery import Delivery, use_noted_every
from tocsin.actors.notifications.messages import (
    Acknowledge,
    Apply,
    Describe,
    ForceDelete,
    ForceReset,
    GiveBack,
    Lose,
    Message,
    Poll,
    PollMany,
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
)
from tocsin.actors.notifications.publications import key_reused
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.notifications.windows import Interrupt
from tocsin.actors.refusals import Conflict, NotFound, TooMany
from tocsin.actors.runtime.clock import MINUTE
from tocsin.actors.runtime.kind import (
    NOTHING,
    Addressed,
    AfterCommit,
    Decision,
    Effect,
    Kind,
    Shift,
    Sweep,
    Tell,
    Tick,
    Wake,
    discard,
)
from tocsin.actors.runtime.system import Runtime

# After a stall, a listener that is alive needs no longer than this to come back.
_TIME_TO_RETURN = 5 * MINUTE


class Subscriptions(Kind[Subscription, Message]):
    """The id is the thirty digits after `esub_`."""

    name = "subscription"
    events = get_args(changes.SubscriptionEvent)
    queries = (Describe, Poll, PollMany)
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
        self.losses_in: dict[str, Counter[str]] = {}  # the same, for each organization
        # Set by the event log while it cannot say whether there is more to deliver.
        self.outage: str | None = None
        self.outage_ended_at = 0
        self._limits, self._runtime = limits, runtime
        self._delivery = Delivery(limits, runtime, self)
        self._by_key: dict[bytes, bytes] = {}

    def decide(self, id: bytes, state: Subscription | None, message: Message, now: int) -> Decision:
        if type(message) is Poll:
            return self._delivery.poll(readable(state, message.by, now), message, now)
        if type(message) is Acknowledge:
            return self._delivery.acknowledge(id, readable(state, message.by, now), message, now)
        if type(message) is PollMany:
            return self._delivery.poll_many(id, message, now)
        match message:
            case Apply(effects):
                return effects, None
            case GiveBack(by):
                return self._delivery.give_back(id, readable(state, by, now), message, now)
            case Subscribe():
                return self._subscribe(id, message, now)
            case Describe(by):
                return (), readable(state, by, now)
            case Reset(by):
                return self._reset(id, readable(state, by, now), message, now)
            case Reconcile(by, epoch):
                state = readable(state, by, now)
                require_intact(state, epoch)
                return (changes.Reconciled(now),), replace(state, reconciling=False)
            case Unsubscribe(by):
                if state is None or state.owner != by.owner:
                    raise not_found()
                by.check_source(state.scope.source)
                return self._remove(id, state), None
            case ForceReset() | ForceDelete():
                return self._force(id, state, message)
            case Lose(cause):
                return (self._lose(id, state, cause), None) if state else NOTHING
            case Tick():
                return (self._remove(id, state), None) if state else NOTHING
            case Sweep(before):
                if state and state.active_at < before and state.owner.issuer != OWN_ISSUER:
                    return self._remove(id, state), None
                return NOTHING
            case Shift(after, by):
                return (changes.Shifted(after, by),), None
            case _:
                assert_never(message)

    def deadline(self, state: Subscription) -> int | None:
        """When its `ttl` has run out. A time in which it could not be used does not count."""
        if not state.ttl:
            return None
        runtime, unused = self._runtime, state.ttl + use_noted_every(state.ttl)
        due, now = state.active_at + unused, runtime.clock.now()
        if due > now:
            return due
        if runtime.writable_since is None or self.cut_off(state):
            return now + unused
        return max(
            due,
            max(runtime.writable_since, self.outage_ended_at) + unused,
            runtime.listening_since + min(unused, _TIME_TO_RETURN),
        )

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
        if earlier_id and earlier:
            if message.ttl is None:
                return (), (earlier_id, earlier)
            renewal = Apply([changes.Renewed(now, message.ttl), Wake(earlier_id)])
            return (Tell(self, earlier_id, renewal),), (earlier_id, earlier)
        existing = len(self.by_organization.get(owner.organization, ()))
        most = self._limits.of(owner.organization).max_subscriptions
        if existing >= most and owner.issuer != OWN_ISSUER:
            raise TooMany(
                "subscription_limit",
                f"the organization has its limit of {most} subscriptions; delete some",
            )
        channel = channel_id(scope)
        end, ttl = self.channels.end(channel), message.ttl or 0
        created = changes.Subscribed(
            now, owner, message.key, scope, start.epoch, start.secret, end, ttl
        )
        effects = Tell(self.channels, channel, Join(scope)), created
        return effects, (id, changes.evolve(None, created))

    def _reset(self, id: bytes, state: Subscription, reset: Reset, now: int) -> Decision:
        if reset.epoch != state.epoch:
            raise stale_epoch()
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
        count = AfterCommit(partial(self._count_loss, state.owner.organization, cause))
        return changes.Lost(cause), Wake(id), *self.channels.released(state.channel), count

    def _count_loss(self, organization: str, cause: str) -> None:
        self.losses[cause] += 1
        self.losses_in.setdefault(organization, Counter())[cause] += 1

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
