"""What there is to say about watches: alerts read from their histories, and notices of those."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import dropwhile

from msgspec.structs import replace

from tocsin.actors.notifications.names import digest
from tocsin.actors.watches.history import HistoryEntry
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import Watch
from tocsin.senders.notices import Notice
from tocsin.wire.alerts import Alert, Occasion, Outcome
from tocsin.wire.durations import format_duration
from tocsin.wire.times import format_time
from tocsin.wire.watches import TROUBLE

MOST_LISTED = 100
_EXCERPT_CHARACTERS = 200

_Told = Iterator[tuple[HistoryEntry, bytes | None]]


def of_event(
    watch: Watch, outcome: Outcome, revision: int, at: int, known: Collection[str], skew: int
) -> Alert | None:
    """None for a failure that only repeats the last: that is what `remind` is for."""
    told = dropwhile(lambda each: each[0].revision > revision, _events(watch))
    entry, output = next(told, (None, None))
    earlier, began = _trouble_before(told)
    if outcome == earlier == "failed":
        return None
    if began is None and entry is not None and outcome != "recovered":
        began = at
    exit_code = entry.exit_code if entry and outcome == "failed" else None
    if outcome == "recovered":
        reason = f"it was {earlier or 'in trouble'}"
    else:
        reason = _reason(outcome, watch.rules, exit_code)
    return Alert(
        watch.id,
        watch.name,
        watch.rules.tags,
        outcome,
        format_time(at + skew),
        reason,
        str(revision),
        trouble_since=None if began is None else format_time(began + skew),
        exit_code=exit_code,
        output=None if output is None else output.decode(),
        unknown_targets=unknown_names(watch.rules, known),
    )


def of_standing(watch: Watch, known: Collection[str], skew: int, *, reminder: bool) -> Alert:
    """The trouble that the watch is in now."""
    status = watch.status
    assert status.trouble is not None
    exit_code = output = None
    if status.failed:
        failures = (each for each in watch.history.entries() if each[0].cause == "failed")
        entry, output = next(failures, (None, None))
        exit_code = entry.exit_code if entry else None
    _, began = _trouble_before(_events(watch))
    return Alert(
        watch.id,
        watch.name,
        watch.rules.tags,
        status.trouble,
        format_time(status.since_ms + skew),
        _reason(status.trouble, watch.rules, exit_code),
        str(status.revision),
        trouble_since=None if began is None else format_time(began + skew),
        reminder=reminder,
        exit_code=exit_code,
        output=None if output is None else output.decode(),
        unknown_targets=unknown_names(watch.rules, known),
    )


def announced_by(watch: Watch, time: int) -> bool:
    """Whether its present trouble had been raised by then. A pause moves `since`, and is silent."""
    if watch.status.since_ms <= time:
        return True
    entry, _ = next(_events(watch), (None, None))
    return entry is None or entry.time_ms <= time


def unknown_names(rules: Rules, known: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in rules.alerts or () if name not in known)


def notice_id(*seed: object) -> str:
    return f"msg_{digest(*seed).hex()}"


def single(target_id: str, alert: Alert, time: str, *seed: object) -> Notice:
    occasion: Occasion = "recovery" if alert.state == "recovered" else "trouble"
    id = notice_id(target_id, alert.id, alert.revision, *seed)
    return Notice(id, "reminder" if alert.reminder else occasion, time, [alert], {alert.state: 1})


def several(
    id: str, occasion: Occasion, time: str, alerts: Sequence[Alert], unlisted: Counter[Outcome]
) -> Notice:
    """New trouble is listed first, and each job's output is cut to its last line."""
    counts = unlisted + Counter(alert.state for alert in alerts)
    listed = sorted(alerts, key=lambda alert: (alert.state == "recovered", alert.reminder))
    brief = [replace(alert, output=_last_line(alert.output)) for alert in listed[:MOST_LISTED]]
    return Notice(id, occasion, time, brief, dict(counts))


def _last_line(output: str | None) -> str | None:
    lines = (output or "").strip().splitlines()
    return lines[-1][-_EXCERPT_CHARACTERS:] if lines else None


def _events(watch: Watch) -> _Told:
    return (each for each in watch.history.entries() if each[0].event is not None)


def _trouble_before(told: _Told) -> tuple[str | None, int | None]:
    """The last trouble in an unbroken stretch of it, and the first time that the history has."""
    last = began = None
    for entry, _ in told:
        if entry.state not in TROUBLE:
            break
        last, began = last or entry.state, entry.time_ms
    return last, began


def _reason(trouble: str, rules: Rules, exit_code: int | None) -> str:
    def length(milliseconds: int | None) -> str:
        return "too long" if milliseconds is None else format_duration(milliseconds / 1000)

    if trouble == "expired":
        return f"no signal came for {length(rules.expire_ms)}"
    if trouble == "overdue" and rules.retire_ms is None:
        return f"a run has been silent for {length(rules.grace_ms)}, or has outlasted the next slot"
    if trouble == "overdue":
        return f"a run has gone on for {length(rules.retire_ms)} without finishing"
    if trouble == "missed":
        return f"no run began within {length(rules.grace_ms)} of its time"
    return "the job reported a failure" if exit_code is None else f"exit code {exit_code}"
