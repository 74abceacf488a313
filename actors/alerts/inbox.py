"""A target's subscription: it holds the alerts that are to be sent, and acknowledges the rest."""

from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, cast, get_args

import msgspec
import trio

from tocsin.actors.alerts import news
from tocsin.actors.alerts.deliveries import Deliveries, DeliveryRecord, Insider, Progress
from tocsin.actors.alerts.handling import RELEASED
from tocsin.actors.alerts.roster import Roster
from tocsin.actors.alerts.targets import Target
from tocsin.actors.notifications.messages import (
    Acknowledge,
    Handout,
    NewEpoch,
    Poll,
    Reconcile,
    Reset,
)
from tocsin.actors.notifications.names import receipt_digits
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.refusals import Conflict, NotFound, Unavailable
from tocsin.actors.runtime.clock import HOUR
from tocsin.actors.runtime.kind import Addressed
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.watches.actor import Watches
from tocsin.actors.watches.state import Watch
from tocsin.wire.alerts import Alert, Outcome
from tocsin.wire.notifications import Notification
from tocsin.wire.watches import EVENT_TYPE_PREFIX

_POLLED_AT_ONCE = 256  # a few milliseconds of reading
_OUTCOMES: dict[str, Outcome] = {EVENT_TYPE_PREFIX + each: each for each in get_args(Outcome)}
_decode = msgspec.json.Decoder(Notification).decode


class Held(NamedTuple):
    """An alert that waits. Its text is made only when it is sent, to save memory."""

    at: int
    watch: Watch
    outcome: Outcome
    revision: int


class Waiting:
    """The alerts that wait, by position. Only the first of each watch may be sent."""

    def __init__(self) -> None:
        self.held: OrderedDict[int, Held] = OrderedDict()
        self.by_watch: dict[str, deque[int]] = {}
        self.untried_trouble: OrderedDict[int, str] = OrderedDict()  # with its watch's id
        self._refused: dict[str, None] = {}  # watches whose first alert failed, by when

    def add(self, position: int, held: Held) -> None:
        self.held[position] = held
        self.by_watch.setdefault(held.watch.id, deque()).append(position)
        if held.outcome != "recovered":
            self.untried_trouble[position] = held.watch.id

    def remove(self, position: int) -> None:
        id = self.held.pop(position).watch.id
        self.untried_trouble.pop(position, None)
        self._refused.pop(id, None)
        self.by_watch[id].remove(position)
        if not self.by_watch[id]:
            del self.by_watch[id]

    def put_last(self, position: int) -> None:
        """Move a refused alert's watch to the back, so that it holds up no other watch."""
        id = self.held[position].watch.id
        self._refused.pop(id, None)
        self._refused[id] = None
        for each in self.by_watch[id]:
            self.untried_trouble.pop(each, None)

    def oldest(self, busy: Collection[str]) -> int | None:
        ids = (each.watch.id for each in self.held.values())
        unrefused = (id for id in ids if id not in self._refused)
        return self._first_of(chain(unrefused, self._refused), busy)

    def newest_trouble(self, busy: Collection[str]) -> int | None:
        return self._first_of(reversed(self.untried_trouble.values()), busy)

    def _first_of(self, watches: Iterable[str], busy: Collection[str]) -> int | None:
        return next((self.by_watch[id][0] for id in watches if id not in busy), None)


@dataclass(frozen=True)
class Sources:
    """What every inbox reads."""

    runtime: Runtime
    subscriptions: Subscriptions
    watches: Watches
    deliveries: Deliveries
    largest_digest: int


class Inbox:
    """It keeps the last states that it saw: a removed target loses them before its courier ends."""

    def __init__(self, target: Target, roster: Roster, sources: Sources, site: str | None) -> None:
        self.waiting, self.roster, self.largest_digest = Waiting(), roster, sources.largest_digest
        self.runtime, self.clock = sources.runtime, sources.runtime.clock
        self.watches = sources.watches
        self.writer = news.AlertWriter(
            self.clock, self.watches.without_keys, lambda it: roster.routing.unknown_names(it), site
        )
        self._id, self._name = target.id.encode(), target.name
        self._subscriptions, self._deliveries = sources.subscriptions, sources.deliveries
        subscription, delivery = self._subscriptions.get(self._id), self._deliveries.get(self._id)
        assert subscription is not None and delivery is not None
        self._subscription, self._delivery = subscription, delivery

    @property
    def subscription(self) -> Subscription:
        self._subscription = self._subscriptions.get(self._id) or self._subscription
        return self._subscription

    @property
    def delivery(self) -> DeliveryRecord:
        self._delivery = self._deliveries.get(self._id) or self._delivery
        return self._delivery

    @property
    def backlog(self) -> int:
        state = self._subscriptions.get(self._id)
        return state.backlog(self._subscriptions.channels.end(state.channel)) if state else 0

    def alert_at(self, position: int) -> Alert:
        at, watch, outcome, revision = self.waiting.held[position]
        return self.writer.of_event(watch, outcome, revision, at)

    async def collect(self, ring: Callable[[], None]) -> None:
        """Keep polling, even while the target is down, or routine events would overflow it."""
        await self._take_up_leases()
        ring()
        while True:
            by = Insider(self.subscription.owner)
            poll = Poll(by, _POLLED_AT_ONCE, HOUR, self.clock.now() + HOUR)
            try:
                handout: Handout = await self.runtime.ask(self._subscriptions, self._id, poll)
            except (Conflict, NotFound, Unavailable):
                ring()
                await trio.sleep(0.25)
                continue
            idle = self._sort(handout)
            ring()
            if idle:
                await self.commit(self.acknowledging(idle, handout.state))
            if not handout.positions:
                await trio.sleep(0.05)  # no poll waits while the server stops

    async def _take_up_leases(self) -> None:
        """Take over the events leased to an earlier courier, which would otherwise wait an hour."""
        state, now = self.subscription, self.clock.now()
        channel = self._subscriptions.channels.get(state.channel)
        if channel is not None and any(until > now for until in state.leases.values()):
            positions = list(state.leases)
            if idle := self._sort(Handout(state, positions, channel.events(positions))):
                await self.commit(self.acknowledging(idle, state))

    def _sort(self, handout: Handout) -> list[int]:
        """Hold what is worth an alert, and return the other positions."""
        current, idle = self.subscription, []
        for position, (at, event) in zip(handout.positions, handout.events, strict=True):
            owed = current.epoch == handout.state.epoch and position in current.leases
            if owed and position not in self.waiting.held:
                if held := self._worth_holding(_decode(event), at):
                    self.waiting.add(position, held)
                else:
                    idle.append(position)
        return idle

    def _worth_holding(self, event: Notification, at: int) -> Held | None:
        outcome, revision = _OUTCOMES.get(event.type), int(event.data.revision)
        if outcome is None and event.type != RELEASED:
            return None
        watch = self.watches.with_id(event.data.resource)
        if watch is None or not self.roster.routing.routes(watch.rules, self._name):
            return None
        if outcome is None:
            return _released(watch, revision, at)
        if self.roster.handling_of(watch.id).withholds(revision):
            return None
        repeated = outcome == "failed" and news.repeats_a_failure(watch, revision)
        return None if repeated else Held(at, watch, outcome, revision)

    def acknowledging(self, positions: Iterable[int], state: Subscription) -> Addressed:
        receipts = [receipt_digits(state.secret, position) for position in positions]
        ack = Acknowledge(Insider(state.owner), state.epoch, receipts)
        return self._subscriptions, self._id, ack

    def reconciling(self, state: Subscription) -> Addressed:
        return self._subscriptions, self._id, Reconcile(Insider(state.owner), state.epoch)

    def noting(self, progress: Progress) -> Addressed:
        return self._deliveries, self._id, progress

    async def reset(self) -> None:
        state = self.subscription
        reset = Reset(Insider(state.owner), state.epoch, NewEpoch.random())
        await self.commit((self._subscriptions, self._id, reset))
        kept = self.subscription.leases
        for position in [each for each in self.waiting.held if each not in kept]:
            self.waiting.remove(position)

    async def commit(self, *messages: Addressed) -> None:
        """Send these, and retry while writes are refused. A reset or removal is seen elsewhere."""
        while messages:
            try:
                for reply in await self.runtime.ask_all(messages):
                    if isinstance(reply, Exception) and not isinstance(reply, Conflict | NotFound):
                        raise reply
            except Unavailable:
                await trio.sleep(1)
            else:
                return


def _released(watch: Watch, revision: int, at: int) -> Held | None:
    """The alert that was withheld, as of its own time if the history still has that."""
    if entry := news.trouble_at(watch, revision):
        return Held(entry.time_ms, watch, cast(Outcome, entry.event), entry.revision)
    trouble = watch.status.announced
    return None if trouble is None else Held(at, watch, trouble, revision)
