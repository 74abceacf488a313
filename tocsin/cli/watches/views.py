"""Watches as tables."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import click

from tocsin.cli.display import local_time, print_table, printable
from tocsin.wire.durations import format_duration
from tocsin.wire.watch_edits import rules_of
from tocsin.wire.watches import History, Origin, Run, Watch, WatchRules, format_uptime

_RUNS_SHOWN = 10
_LOGS_SHOWN = 5
# Too long for a list of watches, so each gets a row of its own in `show`.
_IN_OWN_ROWS = ("tags", "alerts", "description", "slug", "depends_on")
# Every check that came from Healthchecks has these, so they would crowd the list.
_NOT_LISTED = ("from_finish", "wait_for_first_signal", "resume_on_signal")
_OF_PINGS = (
    "post_only",
    "start_keywords",
    "success_keywords",
    "failure_keywords",
    "unmatched",
    "use_keywords",
)


def state(watch: Watch) -> str:
    ends = [local_time(watch.paused_until), "a signal" if watch.paused_until_signal else None]
    until = " or ".join(filter(None, ends))
    return f"{watch.state} until {until}" if until else watch.state


def value(rule: Any) -> str:
    """A rule's value on one line."""
    if rule is None:
        return "(default)"
    if isinstance(rule, bool):
        return str(rule).lower()
    if isinstance(rule, tuple):
        return f"[{', '.join(map(value, rule))}]"
    return printable(str(rule))


def difference_lines(changed: Mapping[str, tuple[Any, Any]]) -> Iterator[str]:
    for name, (before, after) in changed.items():
        yield f"{name}: {value(before)} -> {value(after)}"


def print_watches(watches: Iterable[Watch]) -> None:
    rows = (
        (
            watch.name,
            watch.state + _why_quiet(watch),
            local_time(watch.since),
            local_time(watch.next_deadline),
            _percent(watch.uptime.month),
            _rules(watch, without=_NOT_LISTED),
            _tags(watch),
        )
        for watch in watches
    )
    print_table([("NAME", "STATE", "SINCE", "DEADLINE", "UP 30D", "RULES", "TAGS"), *rows])


def print_rules(watches: Mapping[str, WatchRules]) -> None:
    rows = ((name, _rules(rules), _tags(rules)) for name, rules in watches.items())
    print_table([("NAME", "RULES", "TAGS"), *rows])


def print_watch(watch: Watch, server: str) -> None:
    alerting, taken = watch.alerting, watch.alerting.acknowledged
    uptime = {7: watch.uptime.week, 30: watch.uptime.month, 90: watch.uptime.quarter}
    shares = [f"{_percent(it)} in {days} days" for days, it in uptime.items() if it is not None]
    filters = {name: it for name, it in rules_of(watch).items() if name in _OF_PINGS}
    if filters.keys() <= {"post_only", "use_keywords"} and not watch.use_keywords:
        filters.pop("use_keywords", None)  # there are no keywords to switch off
    facts = {
        "Name": watch.name,
        "Id": watch.id,
        "Key": watch.key,
        "Slug": watch.slug,
        "State": state(watch),
        "Since": local_time(watch.since),
        "Rules": _rules(watch),
        "Schedule": watch.schedule,
        "Tolerated": f"{watch.tolerated} of {watch.tolerate}" if watch.tolerated else None,
        "Ping filters": _in_words(filters) or None,
        "Depends on": ", ".join(watch.depends_on) or None,
        "Tags": _tags(watch),
        "Alerts": _audience(watch),
        "Acknowledged": taken and f"by {taken.by} at {local_time(taken.at)}",
        "Note": (taken and taken.note) or None,
        "Silenced": "; ".join(it.reason or it.id for it in alerting.silences) or None,
        "Waiting on": ", ".join(alerting.waiting_on) or None,
        "Withheld": "an alert is waiting" if alerting.withheld else None,
        "Last signal": local_time(watch.last_signal),
        "Sent from": _origin(watch.origin),
        "Last success": local_time(watch.last_success),
        "Uptime": ", ".join(shares) or None,
        "Next run": local_time(watch.next_slot),
        "Deadline": local_time(watch.next_deadline),
        "Status URL": server + watch.status_url,
        "Badge": server + watch.badge_url,
    }
    print_table(fact for fact in facts.items() if fact[1] is not None)
    _print_text("Description:", watch.description)
    if watch.open_runs:
        rows = (
            (run.id, run.state, local_time(run.started_at), local_time(run.last_signal))
            for run in watch.open_runs
        )
        click.echo()
        print_table([("OPEN RUN", "STATE", "STARTED", "LAST SIGNAL"), *rows])


def print_recent(history: History) -> None:
    """The last runs and log lines, and the output that matters most."""
    _print_runs(history.runs[:_RUNS_SHOWN])
    for ping in [it for it in history.pings if it.kind == "log"][:_LOGS_SHOWN]:
        _print_text(f"Logged at {local_time(ping.time)}:", ping.output)
    failure = next((run for run in history.runs if run.outcome == "failure"), None)
    for run in history.runs:
        if run is history.runs[0] or run is failure:
            _print_text(f"Output of the {run.outcome} at {local_time(run.ended_at)}:", run.output)


def print_history(history: History) -> None:
    flips = ((local_time(flip.time), flip.to) for flip in history.flips)
    changes = ((local_time(it.time), it.cause, it.state, it.event) for it in history.changes)
    print_table([("TIME", "CAUSE", "STATE", "EVENT"), *changes])
    _print_runs(history.runs)
    if history.flips:
        click.echo()
        print_table([("FROM", "STANDING"), *flips])


def print_log(history: History) -> None:
    """Oldest first, as a log is read. Failures outlast the other pings."""
    entries = {
        it.number: (it.time, it.kind, it.origin, it.output, it.output_cut) for it in history.pings
    }
    older = [
        (run.number, (run.ended_at, run.outcome, run.origin, run.output, run.output_cut))
        for run in history.runs
        if run.number not in entries
    ]
    in_order = sorted([*older, *entries.items()], key=lambda entry: (entry[0], entry[1][0]))
    for number, (time, kind, origin, output, is_cut) in in_order:
        words = (local_time(time), f"#{number}" if number else None, kind, _origin(origin))
        click.echo(printable("  ".join(filter(None, words))))
        _print_indented(f"[only the end was kept]\n{output}" if is_cut and output else output)


def _print_runs(runs: list[Run]) -> None:
    rows = (
        (
            local_time(run.ended_at),
            None if run.duration is None else format_duration(run.duration),
            f"{run.outcome} (too short)" if run.too_short else run.outcome,
            run.exit_code,
        )
        for run in runs
    )
    if runs:
        click.echo()
        print_table([("ENDED", "TOOK", "OUTCOME", "EXIT"), *rows])


def _print_text(heading: str, text: str | None) -> None:
    if text:
        click.echo(f"\n{heading}")
        _print_indented(text)


def _print_indented(text: str | None) -> None:
    for line in (text or "").expandtabs().splitlines():
        click.echo(f"  {printable(line)}")


def _rules(watch: Watch | WatchRules, without: tuple[str, ...] = ()) -> str:
    rules, schedule = rules_of(watch), {}
    zone = rules.pop("timezone", "UTC")
    if "every" in rules:
        schedule["every"] = rules.pop("every")
    for kind in ("cron", "oncalendar"):
        if kind in rules:
            schedule[kind] = f"{'; '.join(rules.pop(kind).splitlines())} ({zone})"
    if schedule:
        schedule["grace"] = rules.pop("grace", "5m")
    left_out = _IN_OWN_ROWS + _OF_PINGS + without
    return _in_words(schedule | {name: it for name, it in rules.items() if name not in left_out})


def _in_words(rules: Mapping[str, Any]) -> str:
    return ", ".join(
        name.replace("_", " ") + ("" if it is True else f" {value(it)}")
        for name, it in rules.items()
    )


def _audience(watch: Watch) -> str:
    """The targets that are really told, and the watch's names that no target has."""
    told = watch.alerting.targets
    unknown = ", ".join(name for name in watch.alerts or () if name not in told)
    return (", ".join(told) or "none") + (unknown and f" (no target is named {unknown})")


def _why_quiet(watch: Watch) -> str:
    if watch.alerting.acknowledged:
        return " (acknowledged)"
    return " (silenced)" if watch.alerting.silences else ""


def _tags(rules: Watch | WatchRules) -> str | None:
    return " ".join(rules.tags) or None


def _origin(origin: Origin | None) -> str | None:
    return f"{origin.address} {origin.method} {origin.user_agent}".strip() if origin else None


def _percent(share: float | None) -> str | None:
    return None if share is None else format_uptime(share)
