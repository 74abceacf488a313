"""Every transition of a watch. No I/O, no clock: each function maps a status to a `Step`.

`listening_ms` is the time since which the server has been taking signals without a break.
"""

from typing import NamedTuple

from msgspec.structs import replace

from tocsin.actors.keys import NO_ID
from tocsin.actors.watches import runs
from tocsin.actors.watches.alarms import Alarm, alarms, checked_hold, without_waiting
from tocsin.actors.watches.entries import EntryCause, HistoryEntry
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.slots import (
    excuse_slot,
    meet_slot,
    no_slot_before,
    slot_after_run,
)
from tocsin.actors.watches.status import OpenRun, PausePeriod, Status
from tocsin.wire.watches import TROUBLE, EventName


class Step(NamedTuple):
    """The next status, and an entry if something happened that is worth telling."""

    status: Status
    entry: HistoryEntry | None = None


class Past(NamedTuple):
    """How a job stood in another monitor."""

    finished_ms: int | None = None
    started_ms: int | None = None  # of a run that is open
    down: bool = False
    paused: bool = False
    until_signal: bool = False


def create(rules: Rules, now_ms: int, skew_ms: int) -> Step:
    slot_ms = rules.slot_after(now_ms, skew_ms)
    return note(Status(now_ms, now_ms, now_ms, slot_ms=slot_ms, skew_ms=skew_ms), "created", now_ms)


def take_over(rules: Rules, past: Past, now_ms: int, skew_ms: int) -> Step:
    """Create a watch whose deadlines count from the job's past. Its trouble is no news."""
    status = create(rules, now_ms, skew_ms).status
    if (finished_ms := past.finished_ms) is not None:
        slot_ms = slot_after_run(rules, finished_ms, skew_ms)
        status = Status(now_ms, finished_ms, finished_ms, finished_ms, (), slot_ms, None, skew_ms)
    if past.started_ms is not None:
        status = start(rules, status, past.started_ms, now_ms, 0).status
        status = replace(status, runs=(replace(status.runs[0], taken_over=True),))
    if past.down:
        for alarm in alarms(rules, status):
            if alarm.due_ms <= now_ms:
                status = _raised(status, alarm, now_ms)
        status = replace(status, failed=status.trouble is None)
    status = replace(status, announced=status.trouble, revision=0)
    if past.paused:
        status = pause(rules, status, None, now_ms, until_signal=past.until_signal).status
    status = without_waiting(rules, create(rules, now_ms, skew_ms).status, rules, status, now_ms)
    return settle(status, status, "created", now_ms)


def change(old: Rules, new: Rules, status: Status, now_ms: int, skew_ms: int) -> Step:
    """Trouble outlasts a change of rules, unless the rule that it broke is gone."""
    after = status
    if status.signal_ms is None and new.wait_for_first_signal != old.wait_for_first_signal:
        slot_ms = new.slot_after(now_ms, skew_ms)
        after = replace(
            after, armed_ms=now_ms, slot_ms=slot_ms, missed_ms=None, expired=False, excused=()
        )
    if new.schedule != old.schedule:
        slot_ms = new.slot_after(now_ms, skew_ms)
        open_runs = tuple(replace(run, next_slot_ms=slot_ms) for run in status.runs)
        after = replace(after, slot_ms=slot_ms, met_ms=now_ms, skew_ms=skew_ms, runs=open_runs)
    open_runs = tuple(
        runs.with_flags(
            run,
            now_ms,
            expired=run.expired and new.expire_ms is not None,
            silent=run.silent and new.scheduled and new.retire_ms is None,
            too_long=run.too_long and (new.scheduled or new.retire_ms is not None),
        )
        for run in after.runs
        # A run that a plain POST opened goes: on a schedule, no further POST would end it.
        if not (new.scheduled and run.start_ms is None)
    )
    expired = after.expired or any(run.expired and run.start_ms is None for run in status.runs)
    after = replace(
        after,
        runs=open_runs,
        expired=expired and not open_runs and new.expire_ms is not None and not new.on_demand,
        missed_ms=after.missed_ms if new.scheduled else None,
    )
    # A resume by a tag that the watch has lost would never reach it.
    pauses = tuple(it for it in status.pauses if it.tag is None or it.tag in new.tags)
    if new.resume_on_signal != old.resume_on_signal:
        ends = new.resume_on_signal
        pauses = tuple(it if it.tag else replace(it, until_signal=ends) for it in pauses)
    after = _with_pauses(new, after, pauses, now_ms)
    return settle(status, without_waiting(old, status, new, after, now_ms), "changed", now_ms)


def hear(status: Status, refresh_ms: int) -> Status:
    """Take in the beats that only the key has kept: see `Status.steady_run`."""
    if refresh_ms <= (status.signal_ms or 0) or status.steady_run is None:
        return status
    run = replace(status.runs[0], heard_ms=refresh_ms)
    return replace(status, signal_ms=refresh_ms, runs=(run,))


def _claimed(status: Status, id: str) -> Status:
    """A run that was taken over belongs to the first id that comes without a start."""
    if not (status.runs and status.runs[0].taken_over) or status.run(id):
        return status
    claimed = replace(status.runs[0], id=id, taken_over=False)
    return replace(status, runs=(claimed, *status.runs[1:]))


def beat(
    rules: Rules,
    status: Status,
    now_ms: int,
    listening_ms: int,
    id: str = NO_ID,
    running_ms: int | None = None,
    most_open: int = runs.MOST_OPEN,
) -> Step:
    """A plain beat names no run and gives no age. It goes to the newest run, if one is open."""
    status, is_plain = _claimed(status, id), id == NO_ID and running_ms is None
    run = status.run(id) or (status.runs[-1] if is_plain and status.runs else None)
    if run is not None:
        return _beat_of(rules, status, run, now_ms, listening_ms)
    if is_plain and rules.scheduled:
        return finish(rules, status, now_ms, listening_ms)
    if is_plain:
        opened = (OpenRun(NO_ID, now_ms, None, now_ms, now_ms),)
        after = replace(status, signal_ms=now_ms, runs=opened, expired=False)
        return settle(status, _woken(rules, after, now_ms), "started", now_ms, "started")
    if len(status.runs) >= most_open:
        return Step(replace(status, signal_ms=now_ms))
    # Its start was lost, or a finish without an id has closed it along with another run.
    return start(rules, status, max(0, now_ms - (running_ms or 0)), now_ms, listening_ms, id)


def _beat_of(rules: Rules, status: Status, run: OpenRun, now_ms: int, listening_ms: int) -> Step:
    run = runs.heard(run, now_ms)
    after = replace(status, signal_ms=now_ms, runs=runs.with_run(status.runs, run))
    if (expire_ms := rules.service_expire_ms) and now_ms - run.alive_ms >= expire_ms:
        # A service never finishes, so staying alive is its success.
        after = replace(after, failed=False, failures=0, excused=())
        after = runs.outlive(rules, after, run.id, run.latest_start_ms, now_ms, listening_ms)
    after = _woken(rules, after, now_ms)
    if after.trouble == status.trouble and after.paused == status.paused:
        return Step(after)
    return settle(status, after, "beat", now_ms)


def start(
    rules: Rules,
    status: Status,
    began_ms: int,
    now_ms: int,
    listening_ms: int,
    id: str = NO_ID,
    most_open: int = runs.MOST_OPEN,
) -> Step:
    run = status.run(id)
    if run is not None and (
        began_ms == run.start_ms
        or (id != NO_ID and now_ms - run.heard_ms < runs.retry_window_ms(id))
    ):
        # A retry, or a job that sends its start time with every beat.
        return _beat_of(rules, status, run, now_ms, listening_ms)
    if run is None:
        next_slot_ms = slot_after_run(rules, began_ms, status.skew_ms)
        # A run that plain beats opened was this same job, so the start replaces it.
        others = tuple(it for it in status.runs if it.start_ms is not None or it.too_long)
        opened = OpenRun(id, began_ms, began_ms, now_ms, now_ms, next_slot_ms)
        open_runs = (*runs.with_room(others, most_open), opened)
    else:
        # A second start joins the open run. If that was overdue, the new beats must not clear it.
        late = run.too_long or run.silent
        joined = replace(run, start_ms=began_ms, alive_ms=now_ms, too_long=late, taken_over=False)
        open_runs = runs.with_run(status.runs, runs.heard(joined, now_ms))
    after = meet_slot(rules, status, began_ms, now_ms, listening_ms)
    after = _woken(rules, replace(after, signal_ms=now_ms, runs=open_runs, expired=False), now_ms)
    if began_ms < now_ms:
        after = without_waiting(rules, status, rules, after, now_ms)
    return settle(status, after, "started", now_ms, "started" if run is None else None)


def finish(
    rules: Rules,
    status: Status,
    now_ms: int,
    listening_ms: int,
    id: str = NO_ID,
    *,
    failed: bool = False,
    exit_code: int | None = None,
) -> Step:
    """It closes only its own run. With no such run open, it is a whole run of no known length."""
    status = _claimed(status, id)
    run = status.run(id)
    began_ms = now_ms if run is None else run.latest_start_ms
    duration_ms = None if run is None else max(0, now_ms - began_ms)
    too_short = (
        not failed and duration_ms is not None and duration_ms < (rules.min_duration_ms or 0)
    )
    failed = failed or too_short
    after = meet_slot(rules, status, now_ms, now_ms, listening_ms) if run is None else status
    if rules.from_finish:  # the slots that came while the run was open were never due
        slot_ms = no_slot_before(rules, after, after.slot_ms or 0, now_ms)
        after = replace(after, slot_ms=slot_ms, missed_ms=None, met_ms=now_ms)
    others = status.runs and tuple(
        replace(it, alive_ms=now_ms) if failed else it for it in status.runs if it is not run
    )
    after = _woken(rules, replace(after, signal_ms=now_ms, runs=others, expired=False), now_ms)
    if failed:
        # A failure never ends trouble, so in trouble none is tolerated.
        counts = status.setbacks >= rules.tolerate or status.trouble is not None
        after = replace(after, failed=counts, failures=status.failures + 1)
        news: EventName | None = "failed" if counts else None
        return settle(status, after, "failed", now_ms, news, duration_ms, exit_code, too_short)
    after = replace(after, failed=False, failures=0, excused=())
    after = runs.outlive(rules, after, id, began_ms, now_ms, listening_ms)
    was_well = status.state == "idle" and not status.setbacks
    may_be_retry = id == NO_ID and was_well and after.slot_ms == status.slot_ms
    event: EventName | None = None if may_be_retry else "finished"
    return settle(status, after, "finished", now_ms, event, duration_ms, exit_code)


def note(status: Status, cause: EntryCause, now_ms: int) -> Step:
    """An entry in the history, with no change and no event."""
    return Step(status, HistoryEntry(now_ms, cause, status.state, None, status.revision))


def pause(
    rules: Rules,
    status: Status,
    until_ms: int | None,
    now_ms: int,
    tag: str | None = None,
    until_signal: bool = False,
) -> Step:
    """A watch has at most one pause of its own and one for each tag; this sets one of them."""
    until_signal = until_signal or (tag is None and rules.resume_on_signal)
    period = PausePeriod(tag, now_ms, until_ms, until_signal)
    if any(replace(it, set_ms=now_ms) == period for it in status.pauses):
        return Step(status)
    pauses = (*(it for it in status.pauses if it.tag != tag), period)
    return settle(status, replace(status, pauses=pauses, holds=()), "paused", now_ms)


def _woken(rules: Rules, status: Status, now_ms: int) -> Status:
    """Without the pauses that a signal ends."""
    if not status.paused_until_signal:
        return status
    pauses = tuple(it for it in status.pauses if not it.until_signal)
    return _with_pauses(rules, status, pauses, now_ms)


def resume(rules: Rules, status: Status, now_ms: int, tag: str | None = None) -> Step:
    """By a tag, it ends only that tag's pause. The watch's own resume ends them all."""
    pauses = tuple(it for it in status.pauses if tag is not None and it.tag != tag)
    after = _with_pauses(rules, status, pauses, now_ms)
    if pauses or not status.pauses:
        return Step(after)
    return settle(status, without_waiting(rules, status, rules, after, now_ms), "resumed", now_ms)


def resume_afresh(rules: Rules, status: Status, now_ms: int) -> Step:
    if not status.pauses:
        return Step(status)
    fresh = create(rules, now_ms, status.skew_ms).status
    return settle(status, replace(fresh, announced=status.announced), "resumed", now_ms)


def tick(rules: Rules, status: Status, now_ms: int, listening_ms: int) -> Step:
    """End timed pauses, give up dead runs, and raise the alarms that have no more to wait for."""
    if status.pauses:
        return _end_timed_pauses(rules, status, now_ms)
    after, first = runs.without_the_dead(rules, status, now_ms, listening_ms), None
    holds = {}
    for alarm in alarms(rules, after):
        if alarm.due_ms > now_ms:
            continue
        if hold := checked_hold(alarm, status, now_ms, listening_ms):
            holds[alarm.trouble, alarm.due_ms] = hold
            continue
        if first is None or TROUBLE.index(alarm.trouble) < TROUBLE.index(first.trouble):
            first = alarm
        if alarm.trouble == "missed" and after.slot_ms and after.setbacks < rules.tolerate:
            after = excuse_slot(rules, after, after.slot_ms, listening_ms)
        else:
            after = _raised(after, alarm, now_ms)
    if holds or status.holds:
        after = replace(after, holds=tuple(holds.values()))
    if first:
        # The entry keeps how long the deadline had run, for `corrections.false_outages`.
        is_slot = first.trouble == "missed"
        began_ms = (
            max(status.met_ms, status.armed_ms) if is_slot else first.due_ms - first.timeout_ms
        )
        return settle(status, after, first.trouble, now_ms, None, now_ms - began_ms)
    if len(after.runs) < len(status.runs):
        return settle(status, after, "changed", now_ms)
    return Step(after)


def _raised(status: Status, alarm: Alarm, now_ms: int) -> Status:
    if alarm.run is not None and (run := status.run(alarm.run)):
        run = replace(run, alarm_ms=run.alarm_ms or now_ms, **{alarm.limit: True})
        return replace(status, runs=runs.with_run(status.runs, run))
    if alarm.trouble == "missed":
        return replace(status, missed_ms=status.slot_ms)
    return replace(status, expired=True)


def _end_timed_pauses(rules: Rules, status: Status, now_ms: int) -> Step:
    over = tuple(it for it in status.pauses if it.until_ms is not None and it.until_ms <= now_ms)
    if not over:
        return Step(status)
    pauses = tuple(it for it in status.pauses if it not in over)
    after = _with_pauses(rules, status, pauses, max(it.until_ms or 0 for it in over))
    after = replace(after, lapsed=over)
    return Step(after) if pauses else settle(status, after, "resumed", now_ms)


def _with_pauses(
    rules: Rules, status: Status, pauses: tuple[PausePeriod, ...], end_ms: int
) -> Status:
    """The end of the last pause forgives silence and slots, but not a slot missed before it."""
    after = replace(status, pauses=pauses)
    if pauses or not status.pauses:
        return after
    if status.slot_ms is not None and status.slot_ms <= end_ms:
        after = replace(after, slot_ms=rules.slot_after(end_ms, status.skew_ms))
    open_runs = tuple(runs.with_flags(run, end_ms, expired=False) for run in status.runs)
    return replace(after, armed_ms=end_ms, expired=False, runs=open_runs)


def settle(
    before: Status,
    after: Status,
    cause: EntryCause,
    now_ms: int,
    event: EventName | None = None,
    duration_ms: int | None = None,
    exit_code: int | None = None,
    too_short: bool = False,
) -> Step:
    """Choose the change's one event: news of trouble, or of its end, displaces any other."""
    state, announced = after.state, after.announced
    if after.pauses:
        event = None
    elif (trouble := state if state in TROUBLE else None) != announced:
        announced, event = trouble, trouble or "recovered"
    revision = before.revision + (event is not None)
    since_ms = before.since_ms if state == before.state else now_ms
    after = replace(after, since_ms=since_ms, announced=announced, revision=revision)
    entry = HistoryEntry(now_ms, cause, state, event, revision, duration_ms, exit_code, too_short)
    return Step(after, entry)
