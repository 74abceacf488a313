"""One target's own tasks: send what is due, settle it once it has been taken, or try again."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import trio

from tocsin.actors.alerts.deliveries import Reminded, Reported, Resolved, Ticketed, Triggering
from tocsin.actors.alerts.inbox import Inbox
from tocsin.actors.alerts.planners import planner_for
from tocsin.actors.alerts.planning import Reminders, Round
from tocsin.actors.alerts.targets import Target
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.clock import SECOND
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.watches.state import Watch
from tocsin.senders.notices import WEBHOOK, NotDelivered, Notice, Sender
from tocsin.senders.paging import KEYLESS
from tocsin.wire.alerts import TargetHealth, TargetStatus
from tocsin.wire.times import format_optional_time

log = logging.getLogger(__name__)

_LONGEST_BACKOFF_SECONDS = 300
_NEW_TROUBLE_BACKOFF_SECONDS = 10  # the longest backoff while new trouble waits for a webhook
_FAILURES_BEFORE_TRYING_WITHOUT_OUTPUT = 3
_FAILURES_PER_LOG_LINE = 12  # an hour's worth


@dataclass(frozen=True)
class TargetStatistics:
    """The counts go back to the start of the process."""

    organization: str
    status: TargetStatus
    sent: int
    failed_attempts: int
    resets: int


@dataclass
class _Failing:
    since: int
    attempts: int = 0
    last_at: float = -math.inf  # in Trio's time


class Courier:
    def __init__(
        self, target: Target, inbox: Inbox, sender_for: Callable[[Target], Sender]
    ) -> None:
        self.target, self._inbox, self._sender_for = target, inbox, sender_for
        self._roster, self._runtime, self._clock = inbox.roster, inbox.runtime, inbox.clock
        self._reminders = Reminders(lambda: inbox.delivery.reminded_until, inbox.roster.handling_of)
        self._under_way: set[Round] = set()
        self._planner = planner_for(target.url)(target, inbox, self._reminders, self._under_way)
        self.scope, self._bell = trio.CancelScope(), Doorbell()  # the scope ends with the target
        self._sender = sender_for(target)
        self._sending: set[trio.CancelScope] = set()
        self._watches_unreviewed, self._routing = True, self._roster.routing
        self._taken: set[str] = set()  # the notices already delivered, of a round that then failed
        self._failing: _Failing | None = None
        self._asked_to_wait_until = -math.inf
        self._last_error: str | None = None
        self._last_sent_at: int | None = None
        self._last_test: tuple[int, str | None] | None = None
        self._sent = self._failed_attempts = self._resets = 0

    def retarget(self, target: Target) -> None:
        """Take up what has changed. A new URL or secret is tried at once."""
        old, self.target, self._planner.target = self.target, target, target
        if (old.url, old.secret) != (target.url, target.secret):
            self._last_test = None
            planner = planner_for(target.url)
            self._planner = planner(target, self._inbox, self._reminders, self._under_way)
            self._sender = self._sender_for(target)
            for scope in self._sending:
                scope.cancel()
            self.forget_failures()
        self._bell.ring()

    def tested(self, error: str | None) -> None:
        """After a test that was taken, what waits is tried at once."""
        self._last_test = self._clock.wall(), error
        if error is None:
            self.forget_failures()

    def forget_failures(self) -> None:
        self._failing, self._asked_to_wait_until = None, -math.inf
        self._bell.ring()

    def watch_changed(self, old: Watch | None, new: Watch | None, id: str) -> None:
        """`old` and `new` are the watch before and after, each None if it was not in trouble."""
        name, routes = self.target.name, self._roster.routing.routes
        if new is None or not routes(new.rules, name):
            self._reminders.drop(id)
            self._planner.review = True
        elif old is not None and not routes(old.rules, name):
            self._reminders.set(new, extra_at=self._clock.now() + 1)
            self._planner.review = True
        else:
            self._reminders.set(new)
        self._bell.ring()

    def review_watches(self) -> None:
        """Ask for a new look at which watches use this target, and at their reminders."""
        self._watches_unreviewed = True
        self._bell.ring()

    async def run(self) -> None:
        self._under_way.clear()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._inbox.collect, self._bell.ring)
            while True:
                await self._until_a_round_is_due()
                try:
                    await self._begin_round(nursery)
                except Unavailable:
                    await trio.sleep(1)

    async def _review_watches(self) -> None:
        """The target hears at once of the trouble of watches that have come to use it."""
        self._watches_unreviewed, self._planner.review = False, True
        name, before, self._routing = self.target.name, self._routing, self._roster.routing
        async for watches in self._roster.troubled_for(name):
            for watch in watches:
                gained = not before.routes(watch.rules, name)
                self._reminders.set(watch, extra_at=self._clock.now() + 1 if gained else None)

    async def _until_a_round_is_due(self) -> None:
        while True:
            if self._watches_unreviewed:
                await self._review_watches()
            if not (self._planner.has_work or self._under_way):
                self._failing = None  # what failed is no longer to be sent
            ready_at = max(self._planner.ready_at(), self._retry_at())
            if self._failing and self._under_way:
                ready_at = math.inf
            if ready_at <= trio.current_time():
                return
            with trio.move_on_at(ready_at):
                await self._bell.wait()

    def _retry_at(self) -> float:
        if self._failing is None:
            return self._asked_to_wait_until
        urgent = self._planner.urgent
        longest = _NEW_TROUBLE_BACKOFF_SECONDS if urgent else _LONGEST_BACKOFF_SECONDS
        backoff: int = min(2 ** min(self._failing.attempts - 1, 20), longest)
        return max(self._failing.last_at + backoff, self._asked_to_wait_until)

    async def _begin_round(self, nursery: trio.Nursery) -> None:
        inbox, planner, target = self._inbox, self._planner, self.target
        if planner.overflowed:
            if self._under_way:
                return await self._bell.wait()
            cause = inbox.subscription.lost or "a burst"
            log.warning("%r gets a summary in place of the alerts that waited: %s", target, cause)
            self._resets += 1
            await inbox.reset()
        now, subscription = self._clock.now(), inbox.subscription
        round = await planner.next_round(now, failing=self._failing is not None)
        if round is None:
            return await trio.lowlevel.checkpoint()
        if round.opens:
            await self._runtime.ask(*inbox.noting(Triggering(now, round.opens)))
        elif round.notices:
            await self._runtime.barrier()  # tell nobody of what may yet be undone
        if planner is self._planner:
            self._under_way.add(round)
            nursery.start_soon(self._carry, round, subscription, now)
        return None

    async def _carry(self, round: Round, subscription: Subscription, made_at: int) -> None:
        began, sending = trio.current_time(), trio.CancelScope()
        self._sending.add(sending)
        try:
            with sending:
                for notice in round.notices:
                    await self._send_once(notice, len(round.notices) > 1)
            if not sending.cancelled_caught:
                await self._settle(round, subscription, made_at)
        except NotDelivered as error:
            self._planner.failed(round)
            self._note_failure(error, began)
        except Unavailable:  # another member may be leading
            self._planner.failed(round)
            await trio.sleep(1)
        finally:
            self._sending.remove(sending)
            self._under_way.remove(round)
            self._bell.ring()

    async def _send_once(self, notice: Notice, one_of_several: bool) -> None:
        inbox = self._inbox
        opens = notice.incident if notice.alerts and self.target.kind in KEYLESS else None
        if notice.id in self._taken or opens in inbox.delivery.tickets:
            return
        await self._runtime.within_the_lease()
        tickets = await self._send(notice)
        if self._failing:
            log.info("%r works again", self.target)
        self._failing, self._last_sent_at = None, self._clock.now()
        self._sent += 1
        if one_of_several:
            self._taken.add(notice.id)
        if opens:
            await inbox.commit(inbox.noting(Ticketed(opens, list(tickets))))

    async def _send(self, notice: Notice) -> Sequence[str]:
        try:
            return await self._sender.send(notice, self._clock.wall)
        except NotDelivered as error:
            # A filter may refuse what one job printed, and its later alerts would wait behind it.
            failing = self._failing
            stuck = failing and failing.attempts >= _FAILURES_BEFORE_TRYING_WITHOUT_OUTPUT
            has_output = any(alert.output for alert in notice.alerts)
            if error.retry_after_seconds or not (stuck and has_output):
                raise
        return await self._sender.send(notice.without_output(), self._clock.wall)

    def _note_failure(self, error: NotDelivered, began: float) -> None:
        now, cause = trio.current_time(), str(error)
        failing = self._failing = self._failing or _Failing(self._clock.now())
        if began > failing.last_at:  # requests that were under way together count as one
            if failing.attempts % _FAILURES_PER_LOG_LINE == 0 or cause != self._last_error:
                log.warning("%r is failing, and will be tried again: %s", self.target, cause)
            failing.attempts += 1
        failing.last_at, self._last_error = now, cause
        asked = now + min(error.retry_after_seconds, _LONGEST_BACKOFF_SECONDS)
        self._asked_to_wait_until = max(self._asked_to_wait_until, asked)
        self._failed_attempts += 1

    async def _settle(self, round: Round, subscription: Subscription, made_at: int) -> None:
        inbox, messages = self._inbox, []
        made_at = min(made_at, self._clock.now())  # the time may have been corrected since
        if round.positions:
            messages.append(inbox.acknowledging(round.positions, subscription))
        if round.reconciles:
            messages.append(inbox.reconciling(subscription))
        if round.reminded:
            messages.append(inbox.noting(Reminded(made_at)))
        if round.reports:
            messages.append(inbox.noting(Reported(made_at)))
        if round.resolves:
            messages.append(inbox.noting(Resolved(round.resolves)))
        await inbox.commit(*messages)
        if round.reminded or self.target.kind != WEBHOOK:
            self._taken.clear()
        self._planner.done(round)
        if round.reminded:
            await self._reminders.advance(made_at)

    def statistics(self) -> TargetStatistics:
        target, failing, clock = self.target, self._failing, self._clock
        health: TargetHealth = "catching_up" if self._inbox.subscription.reconciling else "ready"
        wait = self._retry_at() - trio.current_time()
        next_attempt_at = clock.wall() + round(wait * SECOND) if failing and wait > 0 else None
        tested_at, test_error = self._last_test or (None, None)
        status = TargetStatus(
            target.name,
            target.kind,
            "failing" if failing else health,
            self._inbox.backlog,
            format_optional_time(self._last_sent_at and clock.to_wall(self._last_sent_at)),
            format_optional_time(clock.to_wall(failing.since) if failing else None),
            self._last_error,
            format_optional_time(next_attempt_at),
            target.tags,
            target.id,
            format_optional_time(tested_at),
            test_error,
        )
        counts = self._sent, self._failed_attempts, self._resets
        return TargetStatistics(target.organization, status, *counts)
