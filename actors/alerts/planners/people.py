"""People get what has gathered as one message, and only so many messages."""

import math

import trio

from tocsin.actors.alerts.news import notice_id, several, single
from tocsin.actors.alerts.planners.base import Planner, Round

_MESSAGES_IN_A_ROW, _KEPT_FOR_ALERTS, _SECONDS_PER_MESSAGE = 10, 3, 60


class PeoplePlanner(Planner):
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
