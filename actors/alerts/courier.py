"""One target's own tasks: send what is due, settle it once it has been taken, or try again."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import trio

from tocsin.actors.alerts import pace
from tocsin.actors.alerts.inbox import Inbox, commit
from tocsin.actors.alerts.notices import NotDelivered, Notice, Sender
from tocsin.actors.alerts.planner import Planner, Round
from tocsin.actors.alerts.progress import Progress, Progresses, Reminded, Resolved, Triggering
from tocsin.actors.alerts.reminders import Reminders
from tocsin.actors.alerts.roster import Roster
from tocsin.actors.alerts.targets import Target
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.clock import SECOND
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import Addressed
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.watches.state import Watch
from tocsin.wire.alerts import TargetHealth

log = logging.getLogger(__name__)

_FAILURES_BEFORE_TRYING_WITHOUT_OUTPUT = 3
_FAILURES_PER_LOG_LINE = 12  # an hour's worth


@dataclass(frozen=True)
class TargetStatistics:
    """Counts and times go back to the start of the process."""

    organization: str
    name: str
    kind: str
    health: TargetHealth
    backlog: int
    sent: int
    failed_attempts: int
    resets: int
    last_sent_at: int | None
    failing_since: int | None
    last_error: str | None
    next_attempt_at: int | None


@dataclass
class _Failing:
    since: int
    attempts: int = 0
    retry_at: int = 0


class Courier:
    def __init__(
        self,
        target: Target,
        roster: Roster,
        inbox: Inbox,
        runtime: Runtime,
        progresses: Progresses,
        window: int,
        sender_for: Callable[[Target], Sender],
    ) -> None:
        self.target = target
        self._id, self._roster, self._inbox = target.id.encode(), roster, inbox
        self._runtime, self._progresses, self._sender_for = runtime, progresses, sender_for
        self._reminders = Reminders(min(self._progress.reminded_until, runtime.clock.now()))
        self._planner = Planner(target, roster, inbox, self._reminders, window)
        self._bell = Doorbell()
        self._sender: Sender | None = None
        self._sending = trio.CancelScope()
        self._rerouted, self._retargeted = True, False
        self._taken: set[str] = set()  # of a round that has failed part of the way
        self._failing: _Failing | None = None
        self._last_error: str | None = None
        self._last_sent_at: int | None = None
        self._sent = self._failed_attempts = self._resets = 0

    @property
    def _progress(self) -> Progress:
        progress = self._progresses.get(self._id)
        assert progress is not None
        return progress

    def retarget(self, target: Target) -> None:
        """Take up a new URL, and try it at once."""
        self.target = self._planner.target = target
        if self._failing:
            self._failing.retry_at = 0
        self._retargeted = True
        self._sending.cancel()
        self._bell.ring()

    def watch_changed(self, old: Watch | None, new: Watch | None, id: str) -> None:
        """`old` and `new` are None unless in trouble."""
        name, routes = self.target.name, self._roster.routes
        if new is None or not routes(new.rules, name):
            self._reminders.drop(id)
            self._planner.review = True
        elif old is not None and not routes(old.rules, name):
            self._reminders.set(new, extra_at=self._runtime.clock.now() + 1)
        elif new.rules.remind_ms or (old and old.rules.remind_ms):
            self._reminders.set(new)
        else:
            return
        self._bell.ring()

    def reroute(self) -> None:
        """The organization's targets have changed, and so may the watches that use this one."""
        self._rerouted = True
        self._bell.ring()

    async def run(self) -> None:
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._inbox.collect, self._bell.ring)
                await self._deliver()
        finally:
            await self._hang_up()

    async def _hang_up(self) -> None:
        sender, self._sender = self._sender, None
        if sender is not None:
            with trio.move_on_after(1, shield=True):
                await sender.aclose()

    async def _deliver(self) -> None:
        while True:
            if self._rerouted:
                self._rerouted, self._planner.review = False, True
                async for watches in self._roster.troubled_for(self.target.name):
                    for watch in watches:
                        self._reminders.set(watch)
            now = self._runtime.clock.now()
            ready_at = self._planner.ready_at(now)
            if ready_at is not None and self._failing:
                ready_at = max(ready_at, self._failing.retry_at)
            if ready_at is None or ready_at > now:
                # Half a millisecond over: the clock's reading is rounded down.
                wait = math.inf if ready_at is None else (ready_at - now + 0.5) / SECOND
                with trio.move_on_after(wait):
                    await self._bell.wait()
                continue
            with suppress(Unavailable):
                await self._make_round()
                continue
            await trio.sleep(1)

    async def _make_round(self) -> None:
        if self._retargeted:
            self._retargeted = False
            await self._hang_up()
        sender = self._sender = self._sender or self._sender_for(self.target)
        if self._planner.overflowed:
            cause = self._inbox.subscription.lost or "a burst"
            log.warning(
                "%r gets a summary in place of the alerts that waited: %s", self.target, cause
            )
            self._resets += 1
            await self._inbox.reset()
        now, subscription = self._runtime.clock.now(), self._inbox.subscription
        round = await self._planner.next_round(self._progress, now)
        opening = [each.incident for each in round.notices if each.incident and each.alerts]
        if opening:
            await self._runtime.ask(self._progresses, self._id, Triggering(now, opening))
        elif round.notices:
            await self._runtime.barrier()
        if self._retargeted:
            return
        try:
            with trio.CancelScope() as self._sending:
                for notice in round.notices:
                    if notice.id not in self._taken:
                        await self._send(sender, notice)
                        self._taken.add(notice.id)
        except NotDelivered as error:
            self._note_failure(error)
            return
        if not self._sending.cancelled_caught:
            await self._settle(round, subscription, now)

    async def _send(self, sender: Sender, notice: Notice) -> None:
        clock, failing = self._runtime.clock, self._failing
        try:
            await sender.send(notice, clock.now())
        except NotDelivered:
            # A filter may refuse what one job printed, and all later alerts would wait behind it.
            stuck = failing and failing.attempts >= _FAILURES_BEFORE_TRYING_WITHOUT_OUTPUT
            if not (stuck and any(alert.output for alert in notice.alerts)):
                raise
            await sender.send(notice.without_output(), clock.now())
        if failing:
            log.info("%r works again", self.target)
        self._failing, self._last_sent_at = None, clock.now()
        self._sent += 1

    def _note_failure(self, error: NotDelivered) -> None:
        now = self._runtime.clock.now()
        failing = self._failing = self._failing or _Failing(now)
        if failing.attempts % _FAILURES_PER_LOG_LINE == 0 or str(error) != self._last_error:
            log.warning("%r is failing, and will be tried again: %s", self.target, error)
        failing.attempts += 1
        failing.retry_at = now + pace.backoff(failing.attempts, error.retry_after_seconds)
        self._failed_attempts += 1
        self._last_error = str(error)

    async def _settle(self, round: Round, subscription: Subscription, made_at: int) -> None:
        inbox = self._inbox
        messages: list[Addressed] = []
        if round.positions:
            messages.append(inbox.acknowledging(round.positions, subscription))
        if round.reconciles:
            messages.append(inbox.reconciling(subscription))
        if round.reminded:
            messages.append((self._progresses, self._id, Reminded(made_at)))
        if resolved := [
            each.incident for each in round.notices if each.incident and not each.alerts
        ]:
            messages.append((self._progresses, self._id, Resolved(resolved)))
        if messages:
            await commit(self._runtime, messages)
        for position in round.positions:
            del inbox.held[position]
        self._taken.clear()
        self._planner.done(round, self._runtime.clock.now())
        if round.reminded:
            await self._reminders.advance(made_at)

    def statistics(self) -> TargetStatistics:
        target, failing = self.target, self._failing
        health: TargetHealth = "catching_up" if self._inbox.subscription.reconciling else "ready"
        waiting = failing and failing.retry_at > self._runtime.clock.now()
        return TargetStatistics(
            target.organization,
            target.name,
            target.kind,
            "failing" if failing else health,
            self._inbox.backlog,
            self._sent,
            self._failed_attempts,
            self._resets,
            self._last_sent_at,
            failing.since if failing else None,
            self._last_error,
            failing.retry_at if failing and waiting else None,
        )
