"""What a target should be sent next, and when. Times that only set a pace are Trio's."""

import math
from collections import Counter
from collections.abc import AsyncIterator, Callable, Container
from dataclasses import dataclass, field

import trio

from tocsin.actors.alerts import incidents, news
from tocsin.actors.alerts.inbox import Inbox
from tocsin.actors.alerts.news import MOST_LISTED, notice_id, several, single
from tocsin.actors.alerts.reminders import Reminders
from tocsin.actors.alerts.roster import Roster
from tocsin.actors.alerts.targets import Target
from tocsin.actors.runtime.clock import SECOND, Clock
from tocsin.actors.watches.state import Watch
from tocsin.senders.notices import WEBHOOK, Notice
from tocsin.senders.paging import pages
from tocsin.wire.alerts import Alert, Outcome
from tocsin.wire.times import format_time

MOST_REQUESTS = 16  # to one webhook at once
# Up to that many alerts, each waits this long for the one before it, and so most keep their order.
_STAGGER_SECONDS = 0.25
_QUIET_SECONDS, _LONGEST_GATHERING_SECONDS = 1, 10
_MESSAGES_IN_A_ROW, _KEPT_FOR_ALERTS, _SECONDS_PER_MESSAGE = 10, 3, 60


@dataclass(eq=False)
class Round:
    """Notices to send one after another, and what is settled once they have all been taken."""

    notices: list[Notice] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    reconciles: bool = False
    reminded: int = 0  # how many watches were due


class Planner:
    """Programs get each alert by itself and at once; people get what has gathered, as one.

    Only programs have several rounds under way, and never two about the same watch.
    """

    def __init__(
        self,
        target: Target,
        roster: Roster,
        inbox: Inbox,
        reminders: Reminders,
        clock: Clock,
        largest_digest: int,
    ) -> None:
        self.target = target
        self.review = True  # whether an incident may have ended
        self.under_way: set[Round] = set()
        self._roster, self._inbox, self._waiting = roster, inbox, inbox.waiting
        self._reminders, self._clock, self._largest_digest = reminders, clock, largest_digest
        self._gathering_since: float | None = None
        self._allowance_full_at = self._reminders_rest_until = self._began_at = -math.inf
        self._newest_next = False

    @property
    def for_programs(self) -> bool:
        return self.target.kind == WEBHOOK

    @property
    def overflowed(self) -> bool:
        """Alerts were lost; or, for people, more wait than one digest should stand for."""
        too_many = not self.for_programs and len(self._waiting.held) > self._largest_digest
        return bool(self._inbox.subscription.lost) or too_many

    @property
    def has_work(self) -> bool:
        first = self._reminders.first()
        return self._has_news or (first is not None and first <= self._clock.now())

    @property
    def _has_news(self) -> bool:
        reviewing = self.review and pages(self.target.url)
        return self._inbox.subscription.reconciling or bool(self._waiting.held) or reviewing

    @property
    def _busy(self) -> set[str]:
        rounds = self.under_way
        return {alert.id for each in rounds for notice in each.notices for alert in notice.alerts}

    def ready_at(self) -> float:
        """When to make the next round; infinity until something changes."""
        if self.for_programs and not self._inbox.subscription.reconciling:
            if len(self.under_way) >= MOST_REQUESTS:
                return math.inf
            return min(self._next_alert_at(), self._reminders_ready_at())
        if self.under_way:
            return math.inf
        if not self._has_news:
            self._gathering_since = None
            return self._reminders_ready_at()
        if self._gathering_since is None:
            self._gathering_since = trio.current_time()
        gathered = min(
            self._roster.stirred_at + _QUIET_SECONDS,
            self._gathering_since + _LONGEST_GATHERING_SECONDS,
        )
        return max(gathered, self._allowed_at(reminding=False))

    def _next_alert_at(self) -> float:
        if self._waiting.oldest(self._busy) is None:
            return math.inf
        staggered = self.under_way and len(self._waiting.held) <= MOST_REQUESTS
        return self._began_at + _STAGGER_SECONDS if staggered else -math.inf

    def _allowed_at(self, *, reminding: bool) -> float:
        """Ten messages, and one more each minute. Reminders leave a few, to delay no alert."""
        spare = _MESSAGES_IN_A_ROW - 1 - _KEPT_FOR_ALERTS * reminding
        return self._allowance_full_at - spare * _SECONDS_PER_MESSAGE

    def _reminders_ready_at(self) -> float:
        now, first = self._clock.now(), self._reminders.first()
        if first is None or any(each.reminded for each in self.under_way):
            return math.inf
        if first <= now and (following := self._reminders.first(after=now)):
            # Watches that fell into trouble together come due together.
            latest = min(now + _QUIET_SECONDS * SECOND, first + _LONGEST_GATHERING_SECONDS * SECOND)
            first = latest if following <= latest else first
        # Half a millisecond over: the clock's reading is rounded down.
        due = trio.current_time() + (first - now + 0.5) / SECOND if first > now else -math.inf
        return max(due, self._reminders_rest_until, self._allowed_at(reminding=True))

    async def next_round(self, now: int, *, failing: bool) -> Round:
        """`failing`: the last attempt did."""
        self._began_at = trio.current_time()
        if self._inbox.subscription.reconciling:
            round = await self._summary(now)
        elif self.for_programs:
            round = await self._next_for_program(now, failing)
        else:
            round = await self._gathered(now)
        if not pages(self.target.url):
            return round
        target, roster, delivery = self.target, self._roster, self._inbox.delivery
        if round.notices:
            [notice] = round.notices
            round.notices = await incidents.triggers(target, roster, notice, delivery.incidents)
        elif not (round.positions or round.reconciles or round.reminded):
            self.review = False
            over = await incidents.ended(target, roster, delivery.incidents)
            self.review |= bool(over)
            round.notices = [
                Notice(
                    notice_id(key, now),
                    "recovery",
                    self._shown(now),
                    incident=key,
                    tickets=delivery.tickets.get(key, ()),
                )
                for key in over[: incidents.MOST_AT_ONCE]
            ]
        return round

    def failed(self, round: Round) -> None:
        for position in round.positions if self.for_programs else ():
            self._waiting.put_last(position)

    def done(self, round: Round) -> None:
        now, self._gathering_since = trio.current_time(), None
        self.review |= bool(round.notices)
        for position in round.positions:
            self._waiting.remove(position)
        if round.reminded:
            # Longer for many, so that a short `remind` on every watch can't keep the server busy.
            self._reminders_rest_until = now + 1 + round.reminded / 4_000
        if round.notices and not (self.for_programs or pages(self.target.url)):
            self._allowance_full_at = max(self._allowance_full_at, now) + _SECONDS_PER_MESSAGE

    def _shown(self, stamp: int) -> str:
        return format_time(self._clock.to_wall(stamp))

    async def _summary(self, now: int) -> Round:
        """A new target is told of the trouble that it has no event for, if there is any."""
        epoch, delivery = self._inbox.subscription.epoch, self._inbox.delivery
        new = epoch == delivery.first_epoch
        alerts, unlisted = await self._standing(
            self._roster.troubled_for(self.target.name),
            lambda watch: not new or news.announced_by(watch, delivery.opened_at),
            reminder=False,
        )
        id = notice_id(self.target.id, epoch)
        notices = [several(id, "summary", self._shown(now), alerts, unlisted)]
        reminded = len(self._reminders.due(now))
        return Round(notices if alerts or not new else [], reconciles=True, reminded=reminded)

    async def _next_for_program(self, now: int, failing: bool) -> Round:
        position = self._next_position(failing)
        reminders_due = self._reminders_ready_at() <= trio.current_time()
        if position is not None and (failing or not reminders_due):
            return Round([self._notice_at(position)], [position])
        due, time = self._reminders.due(now), self._shown(now)
        seed = self._inbox.delivery.reminded_until
        alerts, unlisted = await self._reminding(due, self._waiting.by_watch)
        if unlisted:
            id = notice_id(self.target.id, seed)
            return Round([several(id, "digest", time, alerts, unlisted)], reminded=len(due))
        return Round([single(self.target.id, a, time, seed) for a in alerts], reminded=len(due))

    def _next_position(self, failing: bool) -> int | None:
        """Behind a backlog, the newest trouble takes turns with the oldest alert."""
        waiting, busy = self._waiting, self._busy
        self._newest_next = not self._newest_next and len(waiting.held) > MOST_REQUESTS
        newest = waiting.newest_trouble(busy) if failing or self._newest_next else None
        return waiting.oldest(busy) if newest is None else newest

    def _notice_at(self, position: int) -> Notice:
        alert, at = self._inbox.alert_at(position), self._waiting.held[position].at
        # With the time, since a watch that comes back from a backup gives out its revisions again.
        return single(self.target.id, alert, alert.since, format_time(at))

    async def _gathered(self, now: int) -> Round:
        positions, held = list(self._waiting.held), self._waiting.held
        # At a service that pages, recoveries are found by `incidents.ended`.
        paging = pages(self.target.url)
        told = [each for each in positions if not (paging and held[each].outcome == "recovered")]
        alerts = list(map(self._inbox.alert_at, told))
        rested = trio.current_time() >= self._reminders_rest_until
        due = self._reminders.due(now) if rested else []
        reminders, unlisted = await self._reminding(due, {alert.id for alert in alerts})
        alerts += reminders
        seed = positions[0] if positions else self._inbox.delivery.reminded_until
        time, notices = self._shown(now), []
        if len(alerts) == 1:
            notices = [single(self.target.id, alerts[0], time, seed)]
        elif alerts:
            notices = [several(notice_id(self.target.id, seed), "digest", time, alerts, unlisted)]
        return Round(notices, positions, reminded=len(due))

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
        known, skew = self._roster.targets, self._clock.skew
        async for watches in slices:
            for watch in watches:
                trouble = watch.status.trouble
                if trouble is None or watch.status.paused or not wanted(watch):
                    continue
                if len(alerts) < MOST_LISTED:
                    alerts.append(news.of_standing(watch, known, skew, reminder=reminder))
                else:
                    unlisted[trouble] += 1
        return alerts, unlisted
