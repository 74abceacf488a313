"""A schedule in English."""

import re
from calendar import day_name, month_name
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby, product

from cronsim.explain import explain

from tocsin.actors.watches.cron import plain_fields
from tocsin.actors.watches.oncalendar import Expression, parse
from tocsin.actors.watches.rules import Rules
from tocsin.wire.durations import format_duration

_MOST_LISTED_TIMES = 6
_ALL_YEARS = 2200 - 1970
# cronsim writes "31th".
_ORDINAL, _ENDINGS = re.compile(r"\b([2-5]([123]))th\b"), {"1": "st", "2": "nd", "3": "rd"}


def schedule_in_words(rules: Rules) -> str | None:
    if rules.every_ms is not None:
        period = format_duration(rules.every_ms / 1000)
        return f"{period} after each finish" if rules.from_finish else f"Every {period}"
    if rules.cron is not None:
        return _cron(rules.cron, rules.timezone)
    if rules.oncalendar is not None:
        return _calendar(rules.oncalendar, rules.timezone)
    return None


@lru_cache(maxsize=1_024)
def _cron(cron: str, timezone: str) -> str:
    try:
        words = explain(plain_fields(cron))
    except (ValueError, LookupError):  # it knows fewer forms than the parser does
        words = f"By cron {cron}"
    return f"{_ORDINAL.sub(lambda it: it[1] + _ENDINGS[it[2]], words)} ({timezone})"


@lru_cache(maxsize=1_024)
def _calendar(calendar: str, timezone: str) -> str:
    words = "; ".join(
        f"{_times(it)}{_dates(it) or _daily(it)} ({it.zone or timezone})"
        for it in map(parse, calendar.split("\n"))
    )
    return words[0].upper() + words[1:]


def _times(expression: Expression) -> str:
    hours, minutes, seconds = expression.hours, expression.minutes, expression.seconds
    if len(hours) * len(minutes) * len(seconds) <= _MOST_LISTED_TIMES:
        form = "{:02}:{:02}" if seconds == (0,) else "{:02}:{:02}:{:02}"
        return "at " + _joined([form.format(*it) for it in product(hours, minutes, seconds)])
    parts = [] if seconds == (0,) else [_unit("second", seconds, 60)]
    for unit, values, size in (("minute", minutes, 60), ("hour", hours, 24)):
        if len(values) < size or not (parts and parts[-1].startswith("every")):
            parts.append(_unit(unit, values, size))
    words = " of ".join(parts)
    return words if words.startswith("every") else f"at {words}"


def _unit(unit: str, values: Sequence[int], size: int) -> str:
    step = values[1] if len(values) > 1 else 0
    if step and size % step == 0 and list(values) == list(range(0, size, step)):
        return f"every {unit}" if step == 1 else f"every {step} {unit}s"
    return f"{unit}{'s' * (len(values) > 1)} {_listed(values, str)}"


def _dates(expression: Expression) -> str:
    def day(number: int) -> str:
        return str(number) if number > 0 else "last" if number == -1 else f"{-number} from the end"

    words = ""
    if len(expression.weekdays) < 7:
        words += f" on {_listed(expression.weekdays, day_name.__getitem__)}"
    if len(expression.days) < 31:
        days = (
            "the last day" if expression.days == (-1,) else f"day {_listed(expression.days, day)}"
        )
        words += f" {'if it is' if words else 'on'} {days} of the month"
    if len(expression.months) < 12:
        words += f" in {_listed(expression.months, month_name.__getitem__)}"
    if len(expression.years) < _ALL_YEARS:
        words += f" in {_listed(expression.years, str)}"
    return words


def _daily(expression: Expression) -> str:
    return " every day" if len(expression.hours) < 24 else ""


def _listed(values: Sequence[int], name: Callable[[int], str]) -> str:
    """Three or more in a row become a range."""
    parts: list[str] = []
    for _, row in groupby(enumerate(values), lambda it: it[1] - it[0]):
        names = [name(value) for _, value in row]
        parts += names if len(names) < 3 else [f"{names[0]} to {names[-1]}"]
    return _joined(parts)


def _joined(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"
