"""What to send next, and when, for each kind of receiver."""

import math
from collections import Counter
from collections.abc import Collection, Mapping

import trio
from msgspec.structs import replace

from tocsin.actors.alerts.news import notice_id, several, single
from tocsin.actors.alerts.planning import Planner, Round
from tocsin.actors.runtime.clock import MINUTE
from tocsin.senders.alertmanager import RESEND_SECONDS, THE_REST, labels_of, watch_in
from tocsin.senders.notices import ALERTMANAGER, WEBHOOK, Notice, kind_of
from tocsin.senders.paging import pages
from tocsin.wire.alerts import Alert, Outcome
from tocsin.wire.times import format_time

MOST_REQUESTS = 16  # to a webhook at once
# Without a backlog, an alert waits this long for the request before it, so most keep their order.
_STAGGER_SECONDS = 0.25
_MESSAGES_IN_A_ROW, _KEPT_FOR_ALERTS, _SECONDS_PER_MESSAGE = 10, 3, 60
MOST_AT_ONCE, MOST_OPEN = 10, 100  # incidents at a paging service
MOST_FIRING = 1_000  # at Alertmanager
_ENDS_REPEATED_MS = 5 * MINUTE


class ProgramPlanner(Planner):
    """A webhook gets each alert at once, several at a time but never two of one watch."""

    _began_at = -math.inf
    _newest_next = False

    @property
    def urgent(self) -> bool:
        return bool(self._waiting.untried_trouble)

    @property
    def _busy(self) -> set[str]:
        rounds = self._under_way
        return {alert.id for each in rounds for notice in each.notices for alert in notice.alerts}

    def _alerts_ready_at(self) -> float:
        if self._inbox.subscription.reconciling:
            return math.inf if self._under_way else self._gathered_at()
        if len(self._under_way) >= MOST_REQUESTS:
            return math.inf
        return min(self._next_alert_at(), self._reminders_ready_at())

    def _next_alert_at(self) -> float:
        if self._waiting.oldest(self._busy) is None:
            return math.inf
        staggered = self._under_way and len(self._waiting.held) <= MOST_REQUESTS
        return self._began_at + _STAGGER_SECONDS if staggered else -math.inf

    async def _next_alerts(self, now: int, failing: bool) -> Round:
        self._began_at = trio.current_time()
        if self._inbox.subscription.reconciling:
            return await self._summary(now)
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
        return single(self.target.id, alert, self._shown(at), format_time(at))

    def failed(self, round: Round) -> None:
        for position in round.positions:
            self._waiting.put_last(position)


class PeoplePlanner(Planner):
    """People get what has gathered as one message, and only so many messages."""

    _rationed = True
    _tells_recoveries = True
    _allowance_full_at = -math.inf

    @property
    def overflowed(self) -> bool:
        return super().overflowed or len(self._waiting.held) > self._inbox.largest_digest

    def _alerts_ready_at(self) -> float:
        if self._under_way:
            return math.inf
        if self._has_news:
            return max(self._gathered_at(), self._allowed_at(reminding=False))
        self._gathering_since = None
        return max(self._reminders_ready_at(), self._allowed_at(reminding=True))

    def _allowed_at(self, *, reminding: bool) -> float:
        """Ten messages, and one more each minute. Reminders leave a few, to delay no alert."""
        spare = _MESSAGES_IN_A_ROW - 1 - _KEPT_FOR_ALERTS * reminding
        return self._allowance_full_at - spare * _SECONDS_PER_MESSAGE

    async def _next_alerts(self, now: int, failing: bool) -> Round:
        if self._inbox.subscription.reconciling:
            return await self._summary(now)
        positions, held = list(self._waiting.held), self._waiting.held
        told = [it for it in positions if self._tells_recoveries or held[it].outcome != "recovered"]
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

    def done(self, round: Round) -> None:
        super().done(round)
        if round.notices and self._rationed:
            full_at = max(self._allowance_full_at, trio.current_time())
            self._allowance_full_at = full_at + _SECONDS_PER_MESSAGE


class PagerPlanner(PeoplePlanner):
    """Services that page get incidents, which open with trouble and are resolved when it ends.

    A watch's incident has the watch's id as its key. A burst shares one, under its notice's id.
    """

    _rationed = False
    _tells_recoveries = False  # `_ended` finds them

    @property
    def _has_news(self) -> bool:
        return super()._has_news or self.review

    async def _next_alerts(self, now: int, failing: bool) -> Round:
        round = await super()._next_alerts(now, failing)
        if round.notices:
            [notice] = round.notices
            round.notices = await self._triggers(notice)
            round.opens = [each.incident for each in round.notices if each.incident and each.alerts]
        elif not (round.positions or round.reconciles or round.reminded):
            self.review = False
            round.resolves = (await self._ended())[:MOST_AT_ONCE]
            self.review |= bool(round.resolves)
            time, tickets = self._shown(now), self._inbox.delivery.tickets
            round.notices = [
                Notice(
                    notice_id(key, now),
                    "recovery",
                    time,
                    incident=key,
                    tickets=tickets.get(key, ()),
                )
                for key in round.resolves
            ]
        return round

    def done(self, round: Round) -> None:
        super().done(round)
        self.review |= bool(round.notices)

    async def _triggers(self, notice: Notice) -> list[Notice]:
        """One incident for each watch, or a shared one if they are too many.

        A trigger that reuses the key of an open incident pages nobody again.
        """
        opened = self._inbox.delivery.incidents
        latest = {alert.id: alert for alert in notice.alerts}
        own = [
            replace(single(self.target.id, each, notice.time, each.since), incident=id)
            for id, each in latest.items()
        ]
        fresh = len(latest.keys() - opened.keys()) + notice.omitted
        shared = next((key for key in reversed(opened) if not _is_own(key)), None)
        known = shared is not None and (
            all(alert.reminder for alert in notice.alerts)
            or (notice.occasion == "summary" and await self._nothing_new_since(opened[shared]))
        )
        room = 0 if known else max(min(MOST_AT_ONCE, MOST_OPEN - len(opened)), 0)
        if fresh <= room and not notice.omitted:
            return own
        key = shared if shared and (known or len(opened) >= MOST_OPEN) else notice.id
        # An incident counts as open from before its first trigger, which may never have arrived.
        again = [each for each in own if each.incident in opened and each.occasion != "reminder"]
        return [replace(notice, incident=key), *again]

    async def _nothing_new_since(self, time: int) -> bool:
        """Whether open incidents cover all present trouble, so that a summary need not page."""
        opened, roster = self._inbox.delivery.incidents, self._roster
        async for watches in roster.troubled_for(self.target.name):
            if not all(each.id in opened or roster.alerted_by(each, time) for each in watches):
                return False
        return True

    async def _ended(self) -> list[str]:
        """The open incidents whose trouble is over.

        It goes by the watches' states, so that a lost event or a deletion leaves none open.
        """
        opened, roster, name = self._inbox.delivery.incidents, self._roster, self.target.name
        over = [key for key in opened if _is_own(key) and not roster.alerted(name, key)]
        # A shared one lasts as long as any trouble of that time that has no incident of its own.
        shared = sorted((at, key) for key, at in opened.items() if not _is_own(key))
        if shared:
            async for watches in roster.troubled_for(name):
                for watch in (each for each in watches if each.id not in opened):
                    while shared and roster.alerted_by(watch, shared[-1][0]):
                        shared.pop()
                if not shared:
                    break
        return [*over, *(key for _, key in shared)]


def _is_own(key: str) -> bool:
    return key.startswith("watch_")


class AlertmanagerPlanner(Planner):
    """Alertmanager gets all the trouble that there is, whenever that changes and again and again.

    It groups and repeats by its own rules, and forgets everything at a restart. It knows an alert
    by its labels, so those are the incident's key, and a rename or new tags leave them alone.
    Its API asks that an alert's end be repeated too, for five minutes.
    """

    _sent_at = -math.inf
    _ended: Mapping[str, int] = {}  # the alerts that ended lately, and when by the system clock

    @property
    def has_work(self) -> bool:
        return self._has_news or bool(self._inbox.delivery.incidents or self._ended)

    @property
    def _has_news(self) -> bool:
        return super()._has_news or self.review

    def _alerts_ready_at(self) -> float:
        if self._under_way or not self.has_work:
            return math.inf
        return self._gathered_at() if self._has_news else self._sent_at + RESEND_SECONDS

    async def _next_alerts(self, now: int, failing: bool) -> Round:
        self.review = False
        opened, positions = self._inbox.delivery.incidents, list(self._waiting.held)
        keys = {id: key for key in opened if (id := watch_in(key))}
        alerts, unlisted = await self._firing(keys, positions)
        organization = self.target.organization
        firing = {keys.get(each.id) or labels_of(organization, each): each for each in alerts}
        opens = [*firing, THE_REST] if unlisted else [*firing]
        resolves = sorted(opened.keys() - opens)
        self._note_ends(resolves, set(opens))
        notice = Notice(
            notice_id(self.target.id, now),
            "summary",
            self._shown(now),
            list(firing.values()),
            dict(unlisted + Counter(each.state for each in alerts)),
            firing=list(firing),
            ended=self._ended,
        )
        return Round(
            [notice] if opens or self._ended else [],
            positions,
            reconciles=self._inbox.subscription.reconciling,
            opens=[key for key in opens if key not in opened],
            resolves=resolves,
        )

    def _note_ends(self, resolves: list[str], firing: set[str]) -> None:
        wall = self._clock.wall()
        recent = [
            (key, at)
            for key, at in self._ended.items()
            if 0 <= wall - at < _ENDS_REPEATED_MS and key not in firing
        ]
        self._ended = dict(recent[-MOST_FIRING:]) | dict.fromkeys(resolves, wall)

    async def _firing(
        self, opened: Collection[str], positions: list[int]
    ) -> tuple[list[Alert], Counter[Outcome]]:
        """Those that fire already, and others while there is room; and a count of the rest."""
        alerts: dict[str, Alert] = {}
        unlisted: Counter[Outcome] = Counter()
        roster, name = self._roster, self.target.name
        room = MOST_FIRING - sum(roster.alerted(name, id) is not None for id in opened)
        async for watches in roster.troubled_for(name):
            for watch in watches:
                if watch.id in opened or room > 0:
                    room -= watch.id not in opened
                    alerts[watch.id] = self._inbox.writer.of_standing(watch, reminder=False)
                elif trouble := watch.status.announced:
                    unlisted[trouble] += 1
        # Trouble that ended before it was sent still fires, until the next round.
        for position in positions:
            held = self._waiting.held[position]
            if room > 0 and held.outcome != "recovered" and held.watch.id not in alerts:
                room -= 1
                alerts[held.watch.id] = self._inbox.alert_at(position)
        return list(alerts.values()), unlisted

    def failed(self, round: Round) -> None:
        self.review = True

    def done(self, round: Round) -> None:
        super().done(round)
        fired = (alert.id for notice in round.notices for alert in notice.alerts)
        self.review |= not all(self._roster.alerted(self.target.name, id) for id in fired)
        self._sent_at = trio.current_time()


def planner_for(url: str) -> type[Planner]:
    if kind_of(url) == WEBHOOK:
        return ProgramPlanner
    if kind_of(url) in ALERTMANAGER:
        return AlertmanagerPlanner
    return PagerPlanner if pages(url) else PeoplePlanner
