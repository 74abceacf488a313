"""The weekly report: how an organization's watches have fared, and which are paused or unseen."""

import heapq
from collections import Counter
from collections.abc import Callable
from operator import attrgetter

from tocsin.actors.runtime.clock import DAY, Clock
from tocsin.actors.watches.actor import Watches
from tocsin.actors.watches.cron import next_due, read_schedule
from tocsin.actors.watches.state import Watch
from tocsin.wire.alerts import Listed, Report, ReportedWatch
from tocsin.wire.times import format_time
from tocsin.wire.watches import State

WEEKLY = "0 8 * * 1"
MOST_LISTED = 100
_PERIOD = 7 * DAY


def next_report(schedule: str, after_wall: int) -> int:
    """A ValueError says what is wrong with the schedule."""
    cron, timezone = read_schedule(schedule, None)
    return next_due(cron, timezone or "UTC", after_wall)


async def report(
    watches: Watches, clock: Clock, organization: str, wanted: Callable[[Watch], bool]
) -> Report:
    now, up_ms, down_ms = clock.now(), 0, 0
    counts: Counter[State] = Counter()
    troubled, paused, never_seen = _Worst(), _Worst(), _Worst()
    async for some in watches.walk(organization):
        for watch in filter(wanted, some):
            status, (up, down) = watch.status, watch.history.flips.spent(now - _PERIOD, now)
            counts[status.state] += 1
            up_ms, down_ms = up_ms + up, down_ms + down
            belongs = {troubled: down, paused: status.paused, never_seen: status.signal_ms is None}
            for group in filter(belongs.get, belongs):
                since = format_time(clock.to_wall(status.since_ms))
                name, uptime = watches.without_keys(organization, watch.name), _share(up, down)
                group.add(ReportedWatch(watch.id, name, status.state, since, uptime, down / 1000))
    since, until = (format_time(clock.to_wall(each)) for each in (now - _PERIOD, now))
    groups = (each.listed() for each in (troubled, paused, never_seen))
    return Report(since, until, dict(counts), _share(up_ms, down_ms), *groups)


def _share(up_ms: int, down_ms: int) -> float | None:
    return up_ms / (up_ms + down_ms) if up_ms or down_ms else None


class _Worst:
    """Counts watches, and keeps those that were down longest; among equals, the first."""

    def __init__(self) -> None:
        self._kept: list[ReportedWatch] = []
        self._count = 0

    def add(self, watch: ReportedWatch) -> None:
        self._count += 1
        self._kept.append(watch)
        if len(self._kept) > 2 * MOST_LISTED:
            self._kept = self.listed().watches

    def listed(self) -> Listed:
        return Listed(self._count, heapq.nlargest(MOST_LISTED, self._kept, attrgetter("downtime")))
