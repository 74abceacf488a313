"""What a watch does when a clock changes, and what it takes back when one is put right.

A calendar's slots follow the system clock: `follow_skew`. Everything else runs on the server's
own time, which changes only after a start under a wrong clock: `shift`.
"""

from functools import partial

from msgspec.structs import replace

from tocsin.actors.runtime.kind import Shift
from tocsin.actors.watches import runs
from tocsin.actors.watches.alarms import run_alarms
from tocsin.actors.watches.entries import HistoryEntry
from tocsin.actors.watches.history import History
from tocsin.actors.watches.machine import Step, settle
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.slots import EARLY_MS, slot_after_run
from tocsin.actors.watches.status import OpenRun, PausePeriod, Status


def follow_skew(rules: Rules, status: Status, now_ms: int, skew_ms: int) -> Step:
    """Move a calendar's slots with the system clock.

    If the skew shrinks, the clock is being put right, and runs and verdicts are judged again.
    """
    after = _with_skew(rules, status, now_ms, skew_ms)
    if is_put_right(status, skew_ms):
        after = _judged_again(rules, _counted_again(rules, after), now_ms)
    return _told(status, after, now_ms)


def is_put_right(status: Status, skew_ms: int) -> bool:
    return abs(skew_ms) < abs(status.skew_ms)


def shift(rules: Rules, status: Status, message: Shift, now_ms: int, skew_ms: int) -> Step:
    moved = _moved(rules, status, message, now_ms)
    after = moved
    if rules.by_calendar:
        after = _counted_again(rules, _with_skew(rules, after, now_ms, skew_ms))
    after = _judged_again(rules, after, now_ms, since_ms=message.after + message.by)
    # Tell first that a false alarm is over: a pause that comes back would suppress the event.
    step = _told(moved, after, now_ms)
    tags = {pause.tag for pause in moved.pauses}
    back = tuple(it for it in moved.lapsed if (it.until_ms or 0) > now_ms and it.tag not in tags)
    if not back:
        return step
    paused = replace(step.status, pauses=moved.pauses + back, lapsed=())
    status, entry = settle(step.status, paused, "paused", now_ms)
    return Step(status, entry if step.entry is None else replace(step.entry, state="paused"))


def false_outages(
    rules: Rules, history: History, before: Status, after: Status, since_ms: int, now_ms: int
) -> tuple[tuple[int, int], ...]:
    """From and to when the watch was in trouble only because the clock was wrong.

    That has been so since `since_ms`. `before` and `after` are on either side of the correction.
    """
    found = {}
    state, later_ms, end_ms = before.state, now_ms, now_ms
    for entry, _ in history.entries():
        if entry.time_ms < since_ms or entry.cause == "changed":  # other rules held before it
            break
        if entry.state != state:
            state, end_ms = entry.state, later_ms
        later_ms = entry.time_ms
        if (due_ms := _really_due(rules, entry, after.skew_ms)) > entry.time_ms:
            found[entry.time_ms] = min(due_ms, end_ms)
    if before.trouble and not after.trouble:
        found[before.since_ms] = now_ms
    return tuple(found.items())


def _really_due(rules: Rules, entry: HistoryEntry, skew_ms: int) -> int:
    """When an entry's alarm was due by the right clock; 0 if it is no alarm."""
    if entry.duration_ms is None:
        return 0
    began_ms = entry.time_ms - entry.duration_ms
    if entry.cause == "missed":
        return (slot_after_run(rules, began_ms, skew_ms) or 0) + rules.grace_ms
    if entry.cause == "expired":
        return began_ms + (rules.expire_ms or 0)
    return began_ms + (rules.retire_ms or rules.grace_ms) if entry.cause == "overdue" else 0


def moved_stamp(message: Shift, now_ms: int, stamp_ms: int) -> int:
    """A stamp after the correction, and never in the future.

    The end of a pause, or a start that a job dated, may lie in the time that is taken back.
    """
    return min(message.moved(stamp_ms), now_ms)


def _moved(rules: Rules, status: Status, message: Shift, now_ms: int) -> Status:
    move = partial(moved_stamp, message, now_ms)

    def slot(slot_ms: int | None) -> int | None:
        every_ms = rules.every_ms
        return move(slot_ms - every_ms) + every_ms if slot_ms and every_ms else slot_ms

    def run(it: OpenRun) -> OpenRun:
        return replace(
            it,
            began_ms=move(it.began_ms),
            start_ms=it.start_ms and move(it.start_ms),
            heard_ms=move(it.heard_ms),
            alive_ms=move(it.alive_ms),
            alarm_ms=it.alarm_ms and move(it.alarm_ms),
            next_slot_ms=slot(it.next_slot_ms),
        )

    def pause(it: PausePeriod) -> PausePeriod:
        by_ms = move(it.set_ms) - it.set_ms
        return replace(it, set_ms=it.set_ms + by_ms, until_ms=it.until_ms and it.until_ms + by_ms)

    return replace(
        status,
        since_ms=move(status.since_ms),
        armed_ms=move(status.armed_ms),
        met_ms=move(status.met_ms),
        skewed_ms=move(status.skewed_ms),
        signal_ms=status.signal_ms and move(status.signal_ms),
        runs=tuple(map(run, status.runs)),
        slot_ms=slot(status.slot_ms),
        missed_ms=slot(status.missed_ms),
        excused=tuple(slot(it) or it for it in status.excused),
        pauses=tuple(map(pause, status.pauses)),
        lapsed=tuple(map(pause, status.lapsed)),
        holds=(),
    )


def _with_skew(rules: Rules, status: Status, now_ms: int, skew_ms: int) -> Status:
    """The same slots by the system clock, but none counts as met that is still to come."""
    by_ms = status.skew_ms - skew_ms
    slot_ms = status.slot_ms and status.slot_ms + by_ms
    if slot_ms and slot_ms > now_ms:
        slot_ms = min(slot_ms, rules.slot_after(now_ms + EARLY_MS, skew_ms) or slot_ms)
    missed_ms = status.missed_ms and status.missed_ms + by_ms
    excused = tuple(it + by_ms for it in status.excused)
    status = replace(status, skew_ms=skew_ms, skewed_ms=skew_ms and (status.skewed_ms or now_ms))
    return replace(status, slot_ms=slot_ms, missed_ms=missed_ms, excused=excused)


def _counted_again(rules: Rules, status: Status) -> Status:
    """Let each run meet the slot that the right clock gives it."""
    skew_ms = status.skew_ms
    open_runs = tuple(
        replace(run, next_slot_ms=slot_after_run(rules, run.began_ms, skew_ms))
        for run in status.runs
    )
    status = replace(status, runs=open_runs)
    slot_ms = max(
        slot_after_run(rules, status.met_ms, skew_ms) or 0,
        rules.slot_after(status.armed_ms, skew_ms) or 0,
    )
    if status.slot_ms is None or slot_ms <= status.slot_ms:
        return status
    was_met = status.missed_ms == status.slot_ms
    return replace(status, slot_ms=slot_ms, missed_ms=None if was_met else status.missed_ms)


def _judged_again(rules: Rules, status: Status, now_ms: int, since_ms: int = 0) -> Status:
    """Withdraw each verdict whose time has not come after all."""

    def judged(run: OpenRun) -> OpenRun:
        if run.alarm_ms is None or run.alarm_ms < since_ms:
            return run
        cleared = replace(run, expired=False, silent=False, too_long=False)
        limits = run_alarms(rules, cleared, status.armed_ms)
        ahead = {alarm.limit: False for alarm in limits if alarm.due_ms > now_ms}
        return runs.with_flags(run, now_ms, **ahead)

    missed_ms, quiet_ms = status.missed_ms, max(status.armed_ms, status.signal_ms or 0)
    ahead = [it for it in status.excused if it + rules.grace_ms > now_ms]
    return replace(
        status,
        slot_ms=status.slot_ms and min([status.slot_ms, *ahead]),
        excused=tuple(it for it in status.excused if it not in ahead),
        runs=tuple(map(judged, status.runs)),
        expired=status.expired and quiet_ms + (rules.expire_ms or 0) <= now_ms,
        missed_ms=missed_ms if missed_ms and missed_ms + rules.grace_ms <= now_ms else None,
    )


def _told(before: Status, after: Status, now_ms: int) -> Step:
    if after.trouble == before.trouble:
        return Step(after)
    return settle(before, after, "changed", now_ms)
