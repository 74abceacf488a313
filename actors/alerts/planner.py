"""What a target should be sent next, and when."""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from itertools import islice

from tocsin.actors.alerts import incidents, news, pace
from tocsin.actors.alerts.inbox import Inbox
from tocsin.actors.alerts.notices import MOST_LISTED, Notice, notice_id, several, single
from tocsin.actors.alerts.progress import Progress
from tocsin.actors.alerts.reminders import Reminders
from tocsin.actors.alerts.roster import Roster
from tocsin.actors.alerts.services import INCIDENT_KEYS
from tocsin.actors.alerts.targets import WEBHOOK, Target
from tocsin.actors.runtime.clock import SECOND
from tocsin.actors.watches.state import Watch
from tocsin.wire.alerts import Alert, Outcome
from tocsin.wire.times import format_time


@dataclass
class Round:
    """Notices, and what is settled once they have all been taken."""

    notices: list[Notice] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    reconciles: bool = False
    reminded: int = 0  # how many watches were due


class Planner:
    """Programs get each alert by itself and at once; people get what has gathered, as one."""

    def __init__(
        self, target: Target, roster: Roster, inbox: Inbox, reminders: Reminders, window: int
    ) -> None:
        self.target = target
        self.review = True  # whether an incident may have ended
        self._roster, self._inbox, self._reminders, self._window = roster, inbox, reminders, window
        self._allowance = pace.Allowance()
        self._waiting_since: int | None = None
        self._reminders_rest_until = 0

    @property
    def _for_programs(self) -> bool:
        return self.target.kind == WEBHOOK

    @property
    def _pages(self) -> bool:
        return self.target.kind in INCIDENT_KEYS

    @property
    def overflowed(self) -> bool:
        """Alerts were lost; or, for people, more wait than one digest can acknowledge."""
        inbox = self._inbox
        too_many = not self._for_programs and len(inbox.held) >= self._window
        return bool(inbox.subscription.lost) or (too_many and inbox.backlog > self._window)

    def ready_at(self, now: int) -> int | None:
        """When to make the next round; None while there is nothing to send."""
        inbox = self._inbox
        summary = inbox.subscription.reconciling
        if not (summary or inbox.held or (self.review and self._pages)):
            self._waiting_since = None
            return self._reminders_ready_at(now)
        if self._for_programs and not summary:
            return now
        self._waiting_since = self._waiting_since or now
        gathered = pace.gathered_at(self._waiting_since, self._roster.stirred_at)
        return max(gathered, self._allowance.free_at(reminding=False))

    def _reminders_ready_at(self, now: int) -> int | None:
        first = self._reminders.first()
        if first is None:
            return None
        if first <= now and (following := self._reminders.first(after=now)):
            # Watches that fell into trouble together come due together.
            burst = following <= now + pace.QUIET and following <= first + pace.LONGEST_GATHERING
            first = min(now + pace.QUIET, first + pace.LONGEST_GATHERING) if burst else first
        return max(first, self._reminders_rest_until, self._allowance.free_at(reminding=True))

    async def next_round(self, progress: Progress, now: int) -> Round:
        if self._inbox.subscription.reconciling:
            round = await self._summary(progress, now)
        elif self._for_programs:
            round = await self._next_for_program(progress, now)
        else:
            round = await self._gathered(progress, now)
        if not self._pages:
            return round
        if round.notices:
            [notice], opened = round.notices, progress.incidents
            round.notices = await incidents.triggers(self.target, self._roster, notice, opened)
        elif not (round.positions or round.reconciles or round.reminded):
            self.review = False
            over = await incidents.ended(self.target, self._roster, progress.incidents)
            self.review |= bool(over)
            round.notices = [
                Notice(notice_id(key, now), "recovery", format_time(now), incident=key)
                for key in over[: incidents.MOST_AT_ONCE]
            ]
        return round

    def done(self, round: Round, now: int) -> None:
        self._waiting_since = None
        self.review |= bool(round.notices)
        if round.reminded:
            # Longer for many, so that a short `remind` on every watch can't keep the server busy.
            self._reminders_rest_until = now + SECOND + round.reminded // 4
        if round.notices and not (self._for_programs or self._pages):
            self._allowance.spend(now)

    async def _summary(self, progress: Progress, now: int) -> Round:
        """A new target is told of the trouble that it has no event for, if there is any."""
        epoch = self._inbox.subscription.epoch
        new = epoch == progress.first_epoch
        alerts, unlisted = await self._standing(
            self._roster.troubled_for(self.target.name),
            lambda watch: not new or news.announced_by(watch, progress.opened_at),
            reminder=False,
        )
        id = notice_id(self.target.id, epoch)
        notices = [several(id, "summary", format_time(now), alerts, unlisted)]
        reminded = len(self._reminders.due(now))
        return Round(notices if alerts or not new else [], reconciles=True, reminded=reminded)

    async def _next_for_program(self, progress: Progress, now: int) -> Round:
        reminders_at = self._reminders_ready_at(now)
        for position, (at, alert) in islice(self._inbox.held.items(), 1):
            if reminders_at is None or at <= reminders_at or reminders_at > now:
                return Round([single(self.target.id, alert, alert.since)], [position])
        due, time = self._reminders.due(now), format_time(now)
        alerts, unlisted = await self._reminding(due, set())
        if unlisted:
            id = notice_id(self.target.id, progress.reminded_until)
            return Round([several(id, "digest", time, alerts, unlisted)], reminded=len(due))
        notices = [single(self.target.id, each, time, progress.reminded_until) for each in alerts]
        return Round(notices, reminded=len(due))

    async def _gathered(self, progress: Progress, now: int) -> Round:
        positions = list(self._inbox.held)
        alerts = [held.alert for held in self._inbox.held.values()]
        if self._pages:  # recoveries are found by `incidents.ended`
            alerts = [alert for alert in alerts if alert.state != "recovered"]
        due = self._reminders.due(now) if now >= self._reminders_rest_until else []
        reminders, unlisted = await self._reminding(due, {alert.id for alert in alerts})
        alerts += reminders
        time, notices = format_time(now), []
        if len(alerts) == 1:
            notices = [single(self.target.id, alerts[0], time)]
        elif alerts:
            id = notice_id(self.target.id, positions[0] if positions else progress.reminded_until)
            notices = [several(id, "digest", time, alerts, unlisted)]
        return Round(notices, positions, reminded=len(due))

    async def _reminding(
        self, due: list[str], just_told: set[str]
    ) -> tuple[list[Alert], Counter[Outcome]]:
        watches = self._roster.troubled_for(self.target.name, due)
        return await self._standing(watches, lambda each: each.id not in just_told, reminder=True)

    async def _standing(
        self, slices: AsyncIterator[list[Watch]], wanted: Callable[[Watch], bool], *, reminder: bool
    ) -> tuple[list[Alert], Counter[Outcome]]:
        """Alerts for the first of these watches, and a count of the rest."""
        alerts: list[Alert] = []
        unlisted: Counter[Outcome] = Counter()
        async for watches in slices:
            for watch in watches:
                trouble = watch.status.trouble
                if trouble is None or watch.status.paused or not wanted(watch):
                    continue
                if len(alerts) < MOST_LISTED:
                    alerts.append(news.of_standing(watch, self._roster.targets, reminder=reminder))
                else:
                    unlisted[trouble] += 1
        return alerts, unlisted
