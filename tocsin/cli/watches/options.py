"""The option for each rule of a watch, and the types of times and tags."""

import functools
import re
import time
from datetime import UTC, datetime
from typing import Any, get_args

import click

from tocsin.cli.options import Command, Decorator, Duration, Parsed, is_given, together
from tocsin.wire.watch_edits import DURATIONS, RULES, Fields, names_its_zone
from tocsin.wire.watches import MOST_TOLERATED, Unmatched


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip().upper()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time such as '2040-01-31 08:00'") from None


def _tag(text: str) -> str:
    if not text:  # as after `--tag "$UNSET"`, which the server would take for no filter
        raise ValueError("it is empty")
    return text


TIME = Parsed("time", _time)
TAG = Parsed("tag", _tag)


def _one(rule: str, help: str, **details: Any) -> Decorator:
    if rule in DURATIONS:
        details["type"] = Duration()
    return click.option(f"--{rule.replace('_', '-')}", help=help, **details)


def _switch(rule: str, help: str) -> Decorator:
    word = rule.replace("_", "-")
    return click.option(f"--{word}/--no-{word}", default=None, help=help)


def _many(option: str, rule: str, help: str) -> Decorator:
    return click.option(option, rule, multiple=True, help=f"{help} Repeatable.")


# They take no TOCSIN_* variables, which would apply to every watch that a shell edits.
_OPTIONS = [
    _one("expire", "The longest silence."),
    _one("retire", "The longest run."),
    _one("min_duration", "A run that succeeds sooner has failed."),
    _one("every", "A schedule: the time from one run to the next."),
    _one("cron", "A schedule: five crontab fields, in quotes."),
    _many("--oncalendar", "oncalendar", "A schedule, as in a systemd timer."),
    _one("timezone", "The schedule's IANA zone; needed unless this machine is on UTC."),
    _one("grace", "How late a run may be.  [default: 5m]"),
    _switch("from_finish", "Count the next slot from the last finish."),
    _switch("on_demand", "Count --expire only during a run."),
    _one(
        "tolerate",
        "Raise no alarm for this many failures or missed slots in a row.",
        type=click.IntRange(0, MOST_TOLERATED),
    ),
    _switch("wait_for_first_signal", "Raise no alarm before the first signal."),
    _switch("resume_on_signal", "Let a signal end a pause."),
    _one("description", "What the job is and what to do about it, for alerts."),
    _many("--tag", "tags", "A tag."),
    _many("--alert", "alerts", "Alert only this target."),
    click.option("--no-alerts", is_flag=True, help="Alert no target."),
    _one("remind", "Repeat the alert this often during trouble."),
    _many("--depends-on", "depends_on", "Hold alerts while this watch is in trouble."),
    _one("slug", "The watch's name in a ping by slug."),
    _switch("post_only", "Ignore pings that are not POSTs."),
    _many("--start-keyword", "start_keywords", "A ping with this text is a start."),
    _many("--success-keyword", "success_keywords", "A ping with this text is a success."),
    _many("--failure-keyword", "failure_keywords", "A ping with this text is a failure."),
    _one(
        "unmatched",
        "What to do with a ping that has no keyword.  [default: ignore if there is a success"
        " keyword, else accept]",
        type=click.Choice(get_args(Unmatched), case_sensitive=False),
    ),
    _switch("use_keywords", "Filter pings by their keywords.  [default: if any is set]"),
]


def with_rules(command: Command) -> Command:
    """Add the options, and pass the command those that were given, as `rules`."""

    @functools.wraps(command)
    def gather(*leading: Any, no_alerts: bool, **arguments: Any) -> Any:
        values = {rule: arguments.pop(rule) for rule in RULES}
        rules = {
            rule: None if value == "" else value for rule, value in values.items() if is_given(rule)
        }
        if "oncalendar" in rules:
            rules["oncalendar"] = "\n".join(values["oncalendar"]) or None
        if no_alerts:
            if "alerts" in rules:
                raise click.UsageError("give --alert or --no-alerts, not both")
            rules["alerts"] = ()
        return command(*leading, rules=rules, **arguments)

    return together(*_OPTIONS)(gather)


def require_zone(rules: Fields) -> None:
    """The API assumes UTC and cron the local zone; where they differ, every run would be missed."""
    cron, calendar = rules.get("cron"), rules.get("oncalendar") or ""
    lacks_zone = (cron and not names_its_zone(cron)) or not all(
        re.search(r"( UTC|/[A-Za-z]\S*)$", line) for line in calendar.strip().splitlines()
    )
    if lacks_zone and not rules.get("timezone") and (time.timezone or time.altzone):
        raise ValueError(
            "the schedule has no timezone, and this machine is not on UTC:"
            " give the zone that its times are in, such as Europe/Helsinki or UTC"
        )
