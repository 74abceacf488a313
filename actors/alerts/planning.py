"""What all planners share: summaries, reminders and reports.

Times that only set a pace are Trio's.
"""

import math
from collections import Counter
from collections.abc import AsyncIterator, Callable, Container
from dataclasses import dataclass, field

import trio
from msgspec import Struct
from sortedcontainers import SortedList

from tocsin.actors.alerts import reports
from tocsin.actors.alerts.handling import Handling
from tocsin.actors.alerts.inbox import Inbox
from tocsin.actors.alerts.news import MOST_LISTED, notice_id, several
from tocsin.actors.alerts.targets import Target
from tocsin.actors.runtime.clock import HOUR, SECOND
from tocsin.actors.watches.directory import in_slices
from tocsin.actors.watches.state import Watch
from tocsin.senders.notices import Notice
from tocsin.wire.alerts import Alert, Outcome
from tocsin.wire.times import format_time

_SLICE = 512
_QUIET_SECONDS, _LONGEST_GATHERING_SECONDS = 1, 10


class _Reminder(Struct, frozen=True, gc=False):
    due: int
    extra_at: int | None
    watch: Watch


class Reminders:
    """When one target is next to be reminded of each watch.

    Reminders fall at whole multiples of `remind` after a state began. So a restart needs only the
    time up to which they have been sent, and any number of missed ones come to one.
    """

    def __init__(
        self, sent_until: Callable[[], int], handling_of: Callable[[str], Handling]
    ) -> None:
        self._sent_until, self._handling_of = sent_until, handling_of
        self._queue: SortedList[tuple[int, str]] = SortedList()
        self._by_watch: dict[str, _Reminder] = {}

    def set(self, watch: Watch, extra_at: int | None = None) -> None:
        """Follow a watch that is in trouble; `extra_at` asks for one reminder out of turn."""
        if known := self._by_watch.get(watch.id):
            extra_at = extra_at or known.extra_at
            self.drop(watch.id)
        handling, sent_until = self._handling_of(watch.id), self._sent_until()
        if watch.status.paused or handling.wait or handling.acknowledgement:
            return
        times, since = [extra_at], watch.status.since_ms
        if every := watch.rules.remind_ms:
            after = max(since, sent_until, handling.released_at, handling.resumed_at)
            times.append(after + every - (after - since) % every)
        if handling.resumed_at > max(sent_until, since):  # known trouble has outlasted a wait
            times.append(handling.resumed_at)
        if due := min(filter(None, times), default=None):
            self._by_watch[watch.id] = _Reminder(due, extra_at, watch)
            self._queue.add((due, watch.id))

    def drop(self, id: str) -> None:
        if known := self._by_watch.pop(id, None):
            self._queue.remove((known.due, id))

    def first(self, after: int = -1) -> int | None:
        return next((due for due, _ in self._queue.irange((after + 1, ""))), None)

    def due(self, now: int) -> list[str]:
        return [id for _, id in self._queue.irange(maximum=(now + 1, ""))]

    async def advance(self, sent_until: int) -> None:
        """Reschedule the reminders that were due by `sent_until`, once that time is stored."""
        async for ids in in_slices(self.due(sent_until), _SLICE):
            for id in ids:
                if known := self._by_watch.get(id):
                    self.drop(id)
                    self.set(known.watch)


@dataclass(eq=False)
class Round:
    """Notices to send one after another, and what is settled once they have all been taken."""

    notices: list[Notice] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    reconciles: bool = False
    reminded: int = 0  # how many watches were due
    reports: bool = False
    opens: list[str] = field(default_factory=list)  # incidents, stored before the sending
    resolves: list[str] = field(default_factory=list)


class Planner:
    """A subclass says when its next round is due, and makes it."""

    def __init__(
        self, target: Target, inbox: Inbox, reminders: Reminders, under_way: set[Round]
    ) -> None:
        self.target = target
        self.review = True  # an incident may have ended, so look at the open ones
        self._inbox, self._reminders, self._under_way = inbox, reminders, under_way
        self._roster, self._clock, self._waiting = inbox.roster, inbox.clock, inbox.waiting
        self._reminders_rest_until = -math.inf
        self._gathering_since: float | None = None

    def _alerts_ready_at(self) -> float:
        raise NotImplementedError

    async def _next_alerts(self, now: int, failing: bool) -> Round:
        raise NotImplementedError

    def ready_at(self) -> float:
        """When to make the next round; infinity until something changes."""
        return min(self._alerts_ready_at(), self._report_ready_at())

    async def next_round(self, now: int, *, failing: bool) -> Round | None:
        """What to send now, if anything. `failing` says that the last attempt failed."""
        if self._alerts_ready_at() <= trio.current_time():
            return await self._next_alerts(now, failing)
        due = self._report_due()
        return await self._report(due) if due is not None and due <= now else None

    @property
    def overflowed(self) -> bool:
        """Whether to drop what waits, and send a summary."""
        return bool(self._inbox.subscription.lost)

    @property
    def urgent(self) -> bool:
        """Whether an alert waits that has not been tried yet, and so deserves an early retry."""
        return False

    @property
    def has_work(self) -> bool:
        times, now = (self._reminders.first(), self._report_due()), self._clock.now()
        return self._has_news or any(each is not None and each <= now for each in times)

    @property
    def _has_news(self) -> bool:
        return self._inbox.subscription.reconciling or bool(self._waiting.held)

    def failed(self, round: Round) -> None:
        pass

    def done(self, round: Round) -> None:
        self._gathering_since = None
        for position in round.positions:
            self._waiting.remove(position)
        if round.reminded:
            # Longer for many, so that a short `remind` on every watch can't keep the server busy.
            self._reminders_rest_until = trio.current_time() + 1 + round.reminded / 4_000

    def _gathered_at(self) -> float:
        """When a burst of news is over, or has gone on long enough."""
        if self._gathering_since is None:
            self._gathering_since = trio.current_time()
        quiet_at = self._roster.stirred_at + _QUIET_SECONDS
        return min(quiet_at, self._gathering_since + _LONGEST_GATHERING_SECONDS)

    def _in_trios_time(self, stamp: int) -> float:
        # Half a millisecond over: the clock's reading is rounded down.
        wait = stamp - self._clock.now()
        return trio.current_time() + (wait + 0.5) / SECOND if wait > 0 else -math.inf

    def _shown(self, stamp: int) -> str:
        return format_time(self._clock.to_wall(stamp))

    def _reminders_ready_at(self) -> float:
        now, first = self._clock.now(), self._reminders.first()
        if first is None or any(each.reminded for each in self._under_way):
            return math.inf
        if first <= now and (following := self._reminders.first(after=now)):
            # Watches that fell into trouble together come due together.
            latest = min(now + _QUIET_SECONDS * SECOND, first + _LONGEST_GATHERING_SECONDS * SECOND)
            first = latest if following <= latest else first
        return max(self._in_trios_time(first), self._reminders_rest_until)

    def _report_due(self) -> int | None:
        """Any number of reports that were missed come to one."""
        if self.target.report is None:
            return None
        last = self._clock.to_wall(self._inbox.delivery.reported_until)
        return self._clock.from_wall(reports.next_report(self.target.report, last))

    def _report_ready_at(self) -> float:
        due = self._report_due()
        if due is None or self._under_way:
            return math.inf
        return self._in_trios_time(min(due, self._clock.now() + HOUR))  # the clock may be set

    async def _report(self, due: int) -> Round:
        target, routes = self.target, self._roster.routing.routes
        report = await reports.report(
            self._inbox.watches,
            self._clock,
            target.organization,
            lambda watch: routes(watch.rules, target.name),
        )
        id = notice_id(target.id, "report", self._shown(due))
        return Round([Notice(id, "report", report.until, report=report)], reports=True)

    async def _summary(self, now: int) -> Round:
        """A new target is told of the trouble that it has no event for, if there is any."""
        epoch, delivery = self._inbox.subscription.epoch, self._inbox.delivery
        new = epoch == delivery.first_epoch
        alerts, unlisted = await self._standing(
            self._roster.troubled_for(self.target.name),
            lambda watch: not new or self._roster.alerted_by(watch, delivery.opened_at),
            reminder=False,
        )
        id = notice_id(self.target.id, epoch)
        notices = [several(id, "summary", self._shown(now), alerts, unlisted)]
        reminded = len(self._reminders.due(now))
        return Round(notices if alerts or not new else [], reconciles=True, reminded=reminded)

    async def _reminding(
        self, due: list[str], told_anyway: Container[str]
    ) -> tuple[list[Alert], Counter[Outcome]]:
        watches = self._roster.troubled_for(self.target.name, due)
        return await self._standing(watches, lambda each: each.id not in told_anyway, reminder=True)

    async def _standing(
        self, slices: AsyncIterator[list[Watch]], wanted: Callable[[Watch], bool], *, reminder: bool
    ) -> tuple[list[Alert], Counter[Outcome]]:
        """Alerts for the first of these watches, and a count of the rest."""
        alerts: list[Alert] = []
        unlisted: Counter[Outcome] = Counter()
        async for watches in slices:
            for watch in watches:
                trouble, waits = watch.status.trouble, self._roster.handling_of(watch.id).wait
                if trouble is None or watch.status.paused or waits or not wanted(watch):
                    continue
                if len(alerts) < MOST_LISTED:
                    alerts.append(self._inbox.writer.of_standing(watch, reminder=reminder))
                else:
                    unlisted[trouble] += 1
        return alerts, unlisted
