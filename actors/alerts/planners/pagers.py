"""Services that page get incidents, which open with trouble and are resolved when it ends.

A watch's incident has the watch's id as its key. A burst shares one, under its notice's id.
"""

from msgspec.structs import replace

from tocsin.actors.alerts.news import notice_id, single
from tocsin.actors.alerts.planners.base import Round
from tocsin.actors.alerts.planners.people import PeoplePlanner
from tocsin.senders.notices import Notice

MOST_AT_ONCE = 10
MOST_OPEN = 100


class PagerPlanner(PeoplePlanner):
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
