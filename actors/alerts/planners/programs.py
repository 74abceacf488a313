"""Webhooks get each alert by itself and at once: several at a time, but never two of one watch."""

import math

import trio

from tocsin.actors.alerts.news import notice_id, several, single
from tocsin.actors.alerts.planners.base import Planner, Round
from tocsin.senders.notices import Notice
from tocsin.wire.times import format_time

MOST_REQUESTS = 16  # at once
# Up to that many alerts, each waits this long for the one before it, and so most keep their order.
_STAGGER_SECONDS = 0.25


class ProgramPlanner(Planner):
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
