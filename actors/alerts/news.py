"""What there is to say about watches: alerts read from their histories, and notices of those."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import dropwhile, islice
from urllib.parse import quote

from msgspec.structs import replace

from tocsin.actors.keys import Origin
from tocsin.actors.notifications.names import digest
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.watches.entries import HistoryEntry
from tocsin.actors.watches.history import Told
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import Watch
from tocsin.actors.watches.wording import schedule_in_words
from tocsin.senders.notices import Notice
from tocsin.wire.alerts import Alert, Occasion, Outcome
from tocsin.wire.durations import format_duration
from tocsin.wire.times import format_optional_time, format_time
from tocsin.wire.watches import TROUBLE

MOST_LISTED = 100
_EXCERPT_CHARACTERS = 200


class AlertWriter:
    """Makes the alerts of one organization's watches."""

    def __init__(
        self,
        clock: Clock,
        without_keys: Callable[[str, str], str],
        unknown_names: Callable[[Rules], tuple[str, ...]],
        site: str | None,
    ) -> None:
        self._without_keys = without_keys
        self._clock, self._unknown_names, self._site = clock, unknown_names, site

    def of_event(self, watch: Watch, outcome: Outcome, revision: int, at: int) -> Alert:
        told = _events_up_to(watch, revision)
        entry, output = next(told, (None, None))
        earlier, began = _trouble_before(told)
        if began is None and entry is not None and outcome != "recovered":
            began = at
        alert = self._alert(watch, outcome, at, revision, began, entry, output)
        was = f"it was {earlier or 'in trouble'}"
        return replace(alert, reason=was) if outcome == "recovered" else alert

    def of_standing(self, watch: Watch, *, reminder: bool) -> Alert:
        """The trouble that the watch is in now, or was in before its pause."""
        status = watch.status
        trouble = status.trouble or status.announced
        assert trouble is not None
        entry, output = next(watch.history.failures(), (None, None))
        _, began = _trouble_before(_events(watch))
        alert = self._alert(watch, trouble, status.since_ms, status.revision, began, entry, output)
        return replace(alert, reminder=reminder)

    def _alert(
        self,
        watch: Watch,
        outcome: Outcome,
        since: int,
        revision: int,
        began: int | None,
        failure: HistoryEntry | None,
        output: bytes | None,
    ) -> Alert:
        rules, history, to_wall = watch.rules, watch.history, self._clock.to_wall
        if outcome != "failed":
            failure = output = None
        origin = (failure and failure.origin) or history.origin
        shown = partial(self._without_keys, watch.organization)
        return Alert(
            watch.id,
            shown(watch.name),
            tuple(map(shown, rules.tags)),
            outcome,
            format_time(to_wall(since)),
            _reason(outcome, rules, failure),
            str(revision),
            trouble_since=format_optional_time(began and to_wall(began)),
            exit_code=failure.exit_code if failure else None,
            output=None if output is None else output.decode(),
            unknown_targets=self._unknown_names(rules),
            description=rules.description and shown(rules.description),
            schedule=schedule_in_words(rules) or _without_a_schedule(rules),
            last_success=format_optional_time(history.success_ms and to_wall(history.success_ms)),
            origin=shown(_origin_in_words(origin)) or None,
            url=self._site and _link(self._site, watch),
        )


def _without_a_schedule(rules: Rules) -> str:
    if expire_ms := rules.service_expire_ms:
        return f"A signal at least every {format_duration(expire_ms / 1000)}"
    return "On demand"


def _origin_in_words(origin: Origin | None) -> str:
    if origin is None:
        return ""
    agent = f" ({origin.agent})" if origin.agent else ""
    return f"{origin.address or ''}{agent}".strip()


def _link(site: str, watch: Watch) -> str:
    """By its id, which outlasts a rename. It has no query, since chat services change an &."""
    digits = watch.id.removeprefix("watch_")
    return f"{site}/ui/#watch/{_in_a_link(watch.organization)}/{digits}"


def _in_a_link(name: str) -> str:
    """Percent-encode a name, including what a chat service reads as markup or a full stop."""
    return quote(name, safe="").translate({ord(each): f"%{ord(each):X}" for each in "_~."})


def repeats_a_failure(watch: Watch, revision: int) -> bool:
    """Whether the watch had failed already. That gets no new alert, only reminders."""
    return _trouble_before(islice(_events_up_to(watch, revision), 1, 2))[0] == "failed"


def trouble_at(watch: Watch, revision: int) -> HistoryEntry | None:
    """The last event of trouble up to that revision."""
    entries = (entry for entry, _ in _events_up_to(watch, revision))
    return next((each for each in entries if each.event in TROUBLE), None)


def last_outage(watch: Watch, ended_after: int) -> tuple[int, int] | None:
    """When the last trouble began and ended, unless that was too long ago."""
    ended = None
    for time, flip in watch.history.flips.newest_first():
        if flip == "down":
            return None if ended is None else (time, ended)
        if time <= ended_after:
            break
        ended = time
    return None


def raised_by(watch: Watch, time: int) -> bool:
    """Whether its present trouble had been raised by then.

    `since_ms` alone can't tell, because a pause moves it without an event.
    """
    if watch.status.since_ms <= time:
        return True
    entry, _ = next(_events(watch), (None, None))
    return entry is None or entry.time_ms <= time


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


def _events(watch: Watch) -> Told:
    return (each for each in watch.history.entries() if each[0].event is not None)


def _events_up_to(watch: Watch, revision: int) -> Told:
    return dropwhile(lambda each: each[0].revision > revision, _events(watch))


def _trouble_before(told: Told) -> tuple[str | None, int | None]:
    """The last trouble in an unbroken stretch of it, and the first time that the history has."""
    last = began = None
    for entry, _ in told:
        if entry.state not in TROUBLE:
            break
        last, began = last or entry.state, entry.time_ms
    return last, began


def _reason(trouble: str, rules: Rules, failure: HistoryEntry | None) -> str:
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
    if failure and failure.too_short:
        return f"a run ended in less than {length(rules.min_duration_ms)}"
    exit_code = failure.exit_code if failure else None
    return "the job reported a failure" if exit_code is None else f"exit code {exit_code}"
