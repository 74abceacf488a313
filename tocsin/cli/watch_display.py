"""Watches as tables."""

from collections.abc import Iterable, Mapping

import click

from tocsin.cli.display import local_time, print_table, printable
from tocsin.wire.durations import format_duration
from tocsin.wire.watches import History, Watch, WatchRules

_RUNS_SHOWN = 10


def state(watch: Watch) -> str:
    until = f" until {local_time(watch.paused_until)}" if watch.paused_until else ""
    return watch.state + until


def print_watches(watches: Iterable[Watch]) -> None:
    rows = (
        (
            watch.name,
            watch.state,
            local_time(watch.since),
            local_time(watch.next_deadline),
            _rules(watch),
            _tags(watch),
        )
        for watch in watches
    )
    print_table([("NAME", "STATE", "SINCE", "DEADLINE", "RULES", "TAGS"), *rows])


def print_rules(watches: Mapping[str, WatchRules]) -> None:
    rows = ((name, _rules(rules), _tags(rules)) for name, rules in watches.items())
    print_table([("NAME", "RULES", "TAGS"), *rows])


def print_watch(watch: Watch, server: str) -> None:
    alerts = "every target" if watch.alerts is None else ", ".join(watch.alerts) or "none"
    facts = {
        "Name": watch.name,
        "Id": watch.id,
        "Key": watch.key,
        "State": state(watch),
        "Since": local_time(watch.since),
        "Rules": _rules(watch),
        "Tags": _tags(watch),
        "Alerts": alerts,
        "Last signal": local_time(watch.last_signal),
        "Next run": local_time(watch.next_slot),
        "Deadline": local_time(watch.next_deadline),
        "Status URL": server + watch.status_url,
        "Badge": server + watch.badge_url,
    }
    print_table(fact for fact in facts.items() if fact[1] is not None)
    if watch.open_runs:
        rows = (
            (run.id, run.state, local_time(run.started_at), local_time(run.last_signal))
            for run in watch.open_runs
        )
        click.echo()
        print_table([("OPEN RUN", "STATE", "STARTED", "LAST SIGNAL"), *rows])


def print_history(history: History) -> None:
    if not history.runs:
        return
    rows = (
        (local_time(run.ended_at), _duration(run.duration), run.outcome, run.exit_code)
        for run in history.runs[:_RUNS_SHOWN]
    )
    click.echo()
    print_table([("ENDED", "TOOK", "OUTCOME", "EXIT"), *rows])
    failure = next((run for run in history.runs if run.outcome == "failure"), None)
    if failure and failure.output:
        click.echo(f"\nOutput of the failure at {local_time(failure.ended_at)}:")
        for line in failure.output.expandtabs().splitlines():
            click.echo(f"  {printable(line)}")


def _rules(rules: Watch | WatchRules) -> str:
    scheduled = rules.every or rules.cron
    parts = {
        "every": _duration(rules.every),
        "cron": rules.cron and _schedule(rules.cron, rules.timezone),
        "grace": scheduled and _duration(rules.grace),
        "expire": _duration(rules.expire),
        "retire": _duration(rules.retire),
        "on": rules.on_demand and "demand",
        "remind": _duration(rules.remind),
    }
    return ", ".join(f"{name} {value}" for name, value in parts.items() if value)


def _schedule(cron: str, timezone: str | None) -> str:
    return cron if "=" in cron else f"{cron} ({timezone or 'UTC'})"  # as in CRON_TZ=Europe/Oslo


def _tags(rules: Watch | WatchRules) -> str | None:
    return " ".join(rules.tags) or None


def _duration(value: float | str | None) -> str | None:
    return format_duration(value) if isinstance(value, int | float) else value
