"""Every transition of a watch. No I/O, no clock: each function maps a status to a `Step`.

`listening_ms` is the time since which the server has been taking signals without a break.
"""

from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.slots import EARLY_MS, meet_slot
from tocsin.actors.watches.status import Hold, Status, alarms, hold_on
from tocsin.wire.watches import Cause, EventName, State

LONGEST_HOLD_MS = 300_000


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """A line of history. The last two fields describe a run that ended."""

    time_ms: int
    cause: Cause
    state: State
    event: EventName | None
    revision: int
    duration_ms: int | None = None
    exit_code: int | None = None


class Step(NamedTuple):
    """The next status, and an entry if something happened that is worth telling."""

    status: Status
    entry: Entry | None = None


def create(rules: Rules, now_ms: int) -> Step:
    status = Status(since_ms=now_ms, armed_ms=now_ms, slot_ms=rules.slot_after(now_ms))
    return _settle(status, status, "created", now_ms)


def change(old: Rules, new: Rules, status: Status, now_ms: int) -> Step:
    """Trouble outlasts a change of rules, unless the rule that it broke is gone."""
    after = status
    if new.schedule != old.schedule:
        after = replace(after, slot_ms=new.slot_after(now_ms))
    if new.scheduled and status.start_ms is None:
        # On a schedule plain POSTs are whole runs, so nothing would end the run that one opened.
        after = replace(after, run_ms=None, overdue=False)
    at_rest = new.on_demand and after.run_ms is None
    after = replace(
        after,
        expired=after.expired and new.expire_ms is not None and not at_rest,
        overdue=after.overdue and new.longest_run_ms is not None,
        missed=after.missed and new.scheduled,
    )
    return _settle(status, _waive_holds(old, status, new, after, now_ms), "changed", now_ms)


def hear(status: Status, refresh_ms: int) -> Status:
    """Take in the beats that only the key has kept: see `Status.needs_beats`."""
    if status.needs_beats or refresh_ms <= (status.signal_ms or 0):
        return status
    return replace(status, signal_ms=refresh_ms)


def rewind(rules: Rules, status: Status, now_ms: int) -> Status:
    """Bring back to the present the times that were stamped by a clock that was ahead."""

    def at_most(time_ms: int | None, latest_ms: int | None) -> int | None:
        return None if time_ms is None or latest_ms is None else min(time_ms, latest_ms)

    return replace(
        status,
        since_ms=min(status.since_ms, now_ms),
        armed_ms=min(status.armed_ms, now_ms),
        signal_ms=at_most(status.signal_ms, now_ms),
        run_ms=at_most(status.run_ms, now_ms),
        slot_ms=at_most(status.slot_ms, rules.slot_after(now_ms + EARLY_MS)),
        holds=(),
    )


def beat(rules: Rules, status: Status, now_ms: int, listening_ms: int) -> Step:
    after = replace(status, signal_ms=now_ms, expired=False)
    if status.run_ms is not None:
        return _settle(status, after, "beat", now_ms) if status.expired else Step(after)
    if rules.scheduled:
        return finish(rules, status, now_ms, listening_ms)
    after = replace(after, run_ms=now_ms, failed=False)
    return _settle(status, after, "started", now_ms, "started")


def start(rules: Rules, status: Status, began_ms: int, now_ms: int, listening_ms: int) -> Step:
    if began_ms == status.start_ms:
        # A retry, or a job that sends its start time with every beat.
        return beat(rules, status, now_ms, listening_ms)
    opens = status.run_ms is None
    after = replace(
        meet_slot(rules, status, began_ms, now_ms, listening_ms),
        signal_ms=now_ms,
        run_ms=began_ms if opens else status.run_ms,
        start_ms=began_ms,
        expired=False,
        failed=status.failed and rules.scheduled,
    )
    after = _waive_holds(rules, status, rules, after, now_ms)
    return _settle(status, after, "started", now_ms, "started" if opens else None)


def finish(
    rules: Rules,
    status: Status,
    now_ms: int,
    listening_ms: int,
    *,
    failed: bool = False,
    exit_code: int | None = None,
) -> Step:
    met = (
        meet_slot(rules, status, now_ms, now_ms, listening_ms) if status.run_ms is None else status
    )
    after = replace(
        met,
        signal_ms=now_ms,
        run_ms=None,
        start_ms=None,
        failed=failed,
        expired=False,
        overdue=False,
    )
    began_ms = status.run_ms if status.start_ms is None else status.start_ms
    duration_ms = None if began_ms is None else max(0, now_ms - began_ms)
    if failed:
        return _settle(status, after, "failed", now_ms, "failed", duration_ms, exit_code)
    repeated = status.state == "idle" and after.slot_ms == status.slot_ms
    event: EventName | None = None if repeated else "finished"
    return _settle(status, after, "finished", now_ms, event, duration_ms, exit_code)


def pause(status: Status, until_ms: int | None, now_ms: int) -> Step:
    if status.paused and status.paused_until_ms == until_ms:
        return Step(status)
    after = replace(status, paused=True, paused_until_ms=until_ms, holds=())
    return _settle(status, after, "paused", now_ms)


def resume(rules: Rules, status: Status, now_ms: int) -> Step:
    if not status.paused:
        return Step(status)
    after = _waive_holds(rules, status, rules, _unpaused(rules, status, now_ms), now_ms)
    return _settle(status, after, "resumed", now_ms)


def tick(rules: Rules, status: Status, now_ms: int, listening_ms: int) -> Step:
    """Raise the alarms that are due, but first let those wait that no signal could have reached."""
    if status.paused_until_ms is not None and status.paused_until_ms <= now_ms:
        return _settle(status, _unpaused(rules, status, status.paused_until_ms), "resumed", now_ms)
    holds, raised = [], []
    for alarm in alarms(rules, status):
        hold = hold_on(alarm, status)
        if hold is None and alarm.due_ms <= listening_ms:
            until_ms = listening_ms + min(alarm.timeout_ms, LONGEST_HOLD_MS)
            hold = Hold(alarm.trouble, alarm.due_ms, until_ms)
        if (alarm.due_ms if hold is None else hold.until_ms) <= now_ms:
            raised.append(alarm.trouble)
        elif hold is not None:
            holds.append(hold)
    after = replace(status, holds=tuple(holds), **dict.fromkeys(raised, True))
    return _settle(status, after, raised[0], now_ms) if raised else Step(after)


def _unpaused(rules: Rules, status: Status, end_ms: int) -> Status:
    """`missed` stays: no alarm goes off in a pause, so that slot was not a paused one."""
    ahead = status.slot_ms is not None and status.slot_ms > end_ms
    return replace(
        status,
        paused=False,
        paused_until_ms=None,
        armed_ms=end_ms,
        slot_ms=status.slot_ms if ahead else rules.slot_after(end_ms),
        expired=False,
    )


def _waive_holds(old: Rules, before: Status, new: Rules, after: Status, now_ms: int) -> Status:
    """An alarm that is already due when it is set did not fall due in an outage: it won't wait."""
    due = [alarm for alarm in alarms(new, after) if alarm.due_ms <= now_ms]
    if not due:
        return after
    known = alarms(old, before)
    holds = (
        hold_on(alarm, before) if alarm in known else Hold(alarm.trouble, alarm.due_ms, now_ms)
        for alarm in due
    )
    return replace(after, holds=tuple(hold for hold in holds if hold is not None))


def _settle(
    before: Status,
    after: Status,
    cause: Cause,
    now_ms: int,
    event: EventName | None = None,
    duration_ms: int | None = None,
    exit_code: int | None = None,
) -> Step:
    """Choose the change's one event: news of trouble, or of its end, displaces any other."""
    state = after.state
    announced = after.announced
    if after.paused:
        event = None
    elif after.trouble != announced:
        announced = after.trouble
        event = announced or "recovered"
    after = replace(
        after,
        since_ms=before.since_ms if state == before.state else now_ms,
        announced=announced,
        revision=before.revision + (event is not None),
    )
    return Step(after, Entry(now_ms, cause, state, event, after.revision, duration_ms, exit_code))
