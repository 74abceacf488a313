"""Alertmanager gets all the trouble that there is, whenever that changes and again and again.

It groups and repeats by its own rules, and forgets everything at a restart. It knows an alert by
its labels, so those are the incident's key, and a rename or new tags leave them as they were.
Its API asks that an alert's end be repeated too, for five minutes.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping

import trio

from tocsin.actors.alerts.news import notice_id
from tocsin.actors.alerts.planners.base import Planner, Round
from tocsin.actors.runtime.clock import MINUTE
from tocsin.senders.alertmanager import RESEND_SECONDS, THE_REST, labels_of, watch_in
from tocsin.senders.notices import Notice
from tocsin.wire.alerts import Alert, Outcome

MOST_FIRING = 1_000
_ENDS_REPEATED_MS = 5 * MINUTE


class AlertmanagerPlanner(Planner):
    _sent_at = -math.inf
    _ended: Mapping[str, int] = {}  # lately: by key, when on the system clock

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
        # Trouble that is over already fires all the same, until the next round.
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
