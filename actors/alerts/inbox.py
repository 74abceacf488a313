"""A target's subscription: it holds the alerts that are to be sent, and acknowledges the rest."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, get_args

import msgspec
import trio

from tocsin.actors.alerts import news
from tocsin.actors.alerts.progress import Insider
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
from tocsin.actors.refusals import Conflict, Unavailable
from tocsin.actors.runtime.clock import HOUR
from tocsin.actors.runtime.kind import Addressed
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.watches.actor import Watches
from tocsin.wire.alerts import Alert, Outcome
from tocsin.wire.notifications import Notification
from tocsin.wire.watches import EVENT_TYPE_PREFIX

_POLLED_AT_ONCE = 256  # a few milliseconds of reading
_OUTCOMES: dict[str, Outcome] = {EVENT_TYPE_PREFIX + each: each for each in get_args(Outcome)}
_decode = msgspec.json.Decoder(Notification).decode


class Held(NamedTuple):
    at: int
    alert: Alert


class Inbox:
    def __init__(
        self,
        target: Target,
        roster: Roster,
        runtime: Runtime,
        subscriptions: Subscriptions,
        watches: Watches,
    ) -> None:
        self.held: dict[int, Held] = {}  # by position, in order; as many as may be unacknowledged
        self._id, self._name, self._roster = target.id.encode(), target.name, roster
        self._runtime, self._subscriptions, self._watches = runtime, subscriptions, watches

    @property
    def subscription(self) -> Subscription:
        subscription = self._subscriptions.get(self._id)
        assert subscription is not None
        return subscription

    @property
    def backlog(self) -> int:
        state = self._subscriptions.get(self._id)
        return state.backlog(self._subscriptions.channels.end(state.channel)) if state else 0

    async def collect(self, ring: Callable[[], None]) -> None:
        """Goes on while the target is slow or dead, so that healthy runs can't overflow it."""
        while True:
            by = Insider(self.subscription.owner)
            poll = Poll(by, _POLLED_AT_ONCE, HOUR, self._runtime.clock.now() + HOUR)
            try:
                handout: Handout = await self._runtime.ask(self._subscriptions, self._id, poll)
            except (Conflict, Unavailable):
                ring()
                await trio.sleep(0.25)
                continue
            idle = self._sort(handout)
            ring()
            if idle:
                await commit(self._runtime, [self.acknowledging(idle, handout.state)])
            if not handout.positions:
                await trio.sleep(0.05)  # no poll waits while the server stops

    def _sort(self, handout: Handout) -> list[int]:
        """Hold what is worth an alert, and return the other positions."""
        current, idle = self.subscription, []
        for position, (at, event) in zip(handout.positions, handout.events, strict=True):
            owed = current.epoch == handout.state.epoch and position in current.leases
            if owed and position not in self.held:
                if alert := self._alert_of(_decode(event), at):
                    self.held[position] = Held(at, alert)
                else:
                    idle.append(position)
        return idle

    def _alert_of(self, event: Notification, at: int) -> Alert | None:
        outcome = _OUTCOMES.get(event.type)
        watch = self._watches.with_id(event.data.resource) if outcome else None
        if not outcome or watch is None or not self._roster.routes(watch.rules, self._name):
            return None
        return news.of_event(watch, outcome, int(event.data.revision), at, self._roster.targets)

    def acknowledging(self, positions: Iterable[int], state: Subscription) -> Addressed:
        receipts = [receipt_digits(state.secret, position) for position in positions]
        ack = Acknowledge(Insider(state.owner), state.epoch, receipts)
        return self._subscriptions, self._id, ack

    def reconciling(self, state: Subscription) -> Addressed:
        return self._subscriptions, self._id, Reconcile(Insider(state.owner), state.epoch)

    async def reset(self) -> None:
        state = self.subscription
        reset = Reset(Insider(state.owner), state.epoch, NewEpoch.random())
        await commit(self._runtime, [(self._subscriptions, self._id, reset)])
        kept = self.subscription.leases
        self.held = {position: held for position, held in self.held.items() if position in kept}


async def commit(runtime: Runtime, messages: list[Addressed]) -> None:
    """Insist while the disk takes no writes. A Conflict means a reset, which is seen elsewhere."""
    while True:
        try:
            for reply in await runtime.ask_all(messages):
                if isinstance(reply, Exception) and not isinstance(reply, Conflict):
                    raise reply
        except Unavailable:
            await trio.sleep(1)
        else:
            return
