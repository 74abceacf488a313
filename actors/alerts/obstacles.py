"""What a watch's alerts must wait for: a silence, or a watch that it depends on."""

from collections.abc import Iterator
from typing import NamedTuple

from tocsin.actors.alerts import news
from tocsin.actors.alerts.silences import Silence, Silences
from tocsin.actors.runtime.clock import MINUTE, SECOND, Clock
from tocsin.actors.watches.actor import Watches
from tocsin.actors.watches.alarms import next_alarm
from tocsin.actors.watches.state import Watch
from tocsin.wire.watches import TROUBLE

NEVER = 2**62
_MOST_PARENTS = 20  # one is reason enough, and the rest are only shown
_LONGEST_WAIT = 5 * MINUTE  # for a parent that is not in trouble
_NEARLY_DUE = 5 * SECOND
_LEAST_TIME_TO_RETRY = 3 * SECOND
_LOOK_FOR_A_BEAT = SECOND // 2  # nobody is told of a healthy watch's beats


class Obstacles(NamedTuple):
    silences: list[Silence]
    parents: list[Watch]
    review_at: int  # when time alone may change this

    @property
    def clear(self) -> bool:
        return not (self.silences or self.parents)


def obstacles(
    watch: Watch, watches: Watches, silences: Silences, clock: Clock, now: int, *, alerted: bool
) -> Obstacles:
    """The silences and parents that hold back a watch's alert, and when to look again.

    If it is `alerted` already, a parent that is only about to fall is no obstacle.
    """
    wall, silencing, times = clock.to_wall(now), [], [NEVER]
    parents: list[Watch] = []
    for silence in silences.covering(watch):
        if window := silence.terms.window(wall):
            start, end = map(clock.from_wall, window)
            times.append(end if start <= now else start)
            if start <= now:
                silencing.append(silence)
    for parent in _ancestors(watch, watches) if watch.status.announced else ():
        if len(parents) == _MOST_PARENTS:
            break
        if parent.status.state in TROUBLE:
            parents.append(parent)
        elif (until := _time_to_come_back(watch, parent, now)) > now:
            parents.append(parent)
            times.append(until)
        elif not alerted and _is_about_to_fall(watches.up_to_date(parent), watch.status.since_ms):
            parents.append(parent)
            times.append(now + _LOOK_FOR_A_BEAT)
    return Obstacles(silencing, parents, min(times))


def _ancestors(watch: Watch, watches: Watches) -> Iterator[Watch]:
    """Nearest first, and each once."""
    line, seen = [watch], {watch.id}
    for each in line:
        for parent in watches.parents(each):
            if parent.id not in seen:
                seen.add(parent.id)
                line.append(parent)
                yield parent


def _time_to_come_back(child: Watch, parent: Watch, now: int) -> int:
    """Until when the child may need, after the parent's recovery, to give its next signal."""
    outage = news.last_outage(parent, ended_after=now - _LONGEST_WAIT)
    if outage is None:
        return 0
    rules, (began, ended) = child.rules, outage
    wait = rules.expire_ms or (rules.every_ms or 0) + rules.grace_ms
    if child.status.failed:
        # It can be heard, so the failure may well be its own: a blip must not hide that for long.
        wait = min(wait, max(ended - began, _LEAST_TIME_TO_RETRY))
    return ended + min(wait, _LONGEST_WAIT)


def _is_about_to_fall(parent: Watch, child_fell_at: int) -> bool:
    """Whether the parent has been silent since the child fell, and was then near its own alarm."""
    status = parent.status
    quiet_for = child_fell_at - max(status.armed_ms, status.signal_ms or 0)
    alarm = next_alarm(parent.rules, status)
    if quiet_for < 0 or alarm is None:
        return False
    return alarm - child_fell_at <= min(max(quiet_for, _NEARLY_DUE), _LONGEST_WAIT)
