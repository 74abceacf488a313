"""Which alarms a watch has set, when they go off, and how they wait after a break in listening.

A break may have kept out the one signal that would have put an alarm off. So an alarm goes off only
when it is due and the server has listened for its timeout, five minutes at most, since that break.
Further breaks lengthen the wait by the time that they take, up to a bound.
"""

from typing import Literal

from msgspec.structs import replace

from tocsin.actors.runtime.kind import Value
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.status import Hold, OpenRun, Status
from tocsin.wire.watches import Trouble

LONGEST_WAIT_MS = 300_000
LONGEST_HOLD_MS = 900_000  # of the server's running time, whatever the breaks
_CHECKS_PER_WAIT = 4
_SHORTEST_CHECK_MS = 250

RunLimit = Literal["expired", "silent", "too_long"]  # the flags of an OpenRun


class Alarm(Value, frozen=True):
    trouble: Trouble
    due_ms: int
    timeout_ms: int
    run: str | None = None
    limit: RunLimit = "expired"  # of that run

    @property
    def wait_ms(self) -> int:
        return self.timeout_ms if self.timeout_ms < LONGEST_WAIT_MS else LONGEST_WAIT_MS

    @property
    def check_ms(self) -> int:
        """How often its hold looks for a new break. The server remembers only the latest."""
        return max(self.wait_ms // _CHECKS_PER_WAIT, _SHORTEST_CHECK_MS)


def alarms(rules: Rules, status: Status) -> list[Alarm]:
    """The alarms that are set and have not gone off."""
    found: list[Alarm] = []
    if status.pauses or (rules.wait_for_first_signal and status.signal_ms is None):
        return found
    for run in status.runs:
        found += run_alarms(rules, run, status.armed_ms)
    if not (status.runs or status.expired) and (expire_ms := rules.service_expire_ms):
        quiet_ms = max(status.armed_ms, status.signal_ms or 0)
        found.append(Alarm("expired", quiet_ms + expire_ms, expire_ms))
    if status.slot_ms is None or status.missed_ms is not None:
        return found
    if not (rules.from_finish and any(not run.outlived for run in status.runs)):
        found.append(Alarm("missed", status.slot_ms + rules.grace_ms, rules.grace_ms))
    return found


def run_alarms(rules: Rules, run: OpenRun, armed_ms: int) -> list[Alarm]:
    found = []
    quiet_ms, grace_ms = run.heard_ms if run.heard_ms > armed_ms else armed_ms, rules.grace_ms
    if (expire_ms := rules.expire_ms) and not run.expired:
        found.append(Alarm("expired", quiet_ms + expire_ms, expire_ms, run.id))
    if run.too_long:
        return found
    if retire_ms := rules.retire_ms:
        found.append(Alarm("overdue", run.began_ms + retire_ms, retire_ms, run.id, "too_long"))
    elif run.next_slot_ms is not None:
        found.append(Alarm("overdue", run.next_slot_ms + grace_ms, grace_ms, run.id, "too_long"))
        if not run.silent:
            found.append(Alarm("overdue", quiet_ms + grace_ms, grace_ms, run.id, "silent"))
    return found


def hold_on(alarm: Alarm, status: Status) -> Hold | None:
    for hold in status.holds:
        if hold.due_ms == alarm.due_ms and hold.trouble == alarm.trouble:
            return hold
    return None


def checked_hold(alarm: Alarm, status: Status, now_ms: int, listening_ms: int) -> Hold | None:
    """The wait that an alarm which is due still has before it; None if it is to go off."""
    hold = hold_on(alarm, status)
    if hold is None:
        until_ms = listening_ms + alarm.wait_ms
        return Hold(alarm.trouble, alarm.due_ms, until_ms, now_ms) if until_ms > now_ms else None
    if now_ms >= _next_check(alarm, hold):
        until_ms = hold.until_ms + max(0, listening_ms - hold.checked_ms)
        hold = replace(hold, until_ms=until_ms, checked_ms=now_ms, checks=hold.checks + 1)
    is_over = hold.until_ms <= now_ms or hold.checks * alarm.check_ms >= LONGEST_HOLD_MS
    return None if is_over else hold


def _next_check(alarm: Alarm, hold: Hold) -> int:
    return min(hold.until_ms, hold.checked_ms + alarm.check_ms)


def without_waiting(old: Rules, before: Status, new: Rules, after: Status, now_ms: int) -> Status:
    """An alarm that is already due when it is set did not fall due in a break, so it won't wait."""
    due = [alarm for alarm in alarms(new, after) if alarm.due_ms <= now_ms]
    if not due:
        return after
    known = alarms(old, before)
    holds = (
        hold_on(alarm, before)
        if alarm in known
        else Hold(alarm.trouble, alarm.due_ms, now_ms, now_ms)
        for alarm in due
    )
    return replace(after, holds=tuple(hold for hold in holds if hold is not None))


def next_alarm(rules: Rules, status: Status) -> int | None:
    """When the next alarm goes off unless a signal comes, as far as is known."""
    held = ((alarm, hold_on(alarm, status)) for alarm in alarms(rules, status))
    return min((hold.until_ms if hold else alarm.due_ms for alarm, hold in held), default=None)


def next_tick(rules: Rules, status: Status) -> int | None:
    """When the watch next has something to do unless a signal comes."""
    if status.pauses:
        return min((it.until_ms for it in status.pauses if it.until_ms is not None), default=None)
    if status.slot_ms and status.signal_ms and not (status.runs or status.holds):
        return None if status.missed_ms else status.slot_ms + rules.grace_ms  # the usual case
    times = []
    for alarm in alarms(rules, status):
        hold = hold_on(alarm, status) if status.holds else None
        times.append(_next_check(alarm, hold) if hold else alarm.due_ms)
    for run in status.runs:
        if run.outlived and run.alarm_ms is not None:
            times.append(max(run.heard_ms, run.alarm_ms) + rules.dead_after_ms)
    return min(times) if times else None
