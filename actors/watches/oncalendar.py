"""systemd's OnCalendar schedules: reading one, and finding when it is next due.

The oncalendar package parses an expression. Its own search goes day by day up to the year 2200,
and second by second through an hour that the clocks skip, which would stall the server. So the
time is found here, by the same rules: a skipped time is not due, and a repeated one is due once.
"""

from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, time
from functools import lru_cache
from typing import NamedTuple

from oncalendar import BaseIterator, OnCalendarError

from tocsin.actors.watches.zones import is_skipped, is_zone, zone_name, zone_named

NEVER = 7_300_000_000_000  # after the last year that an expression can name
MOST_LINES = 10


class Expression(NamedTuple):
    """Each field in rising order. Monday is 0, and day -1 is a month's last."""

    weekdays: tuple[int, ...]
    years: tuple[int, ...]
    months: tuple[int, ...]
    days: tuple[int, ...]
    hours: tuple[int, ...]
    minutes: tuple[int, ...]
    seconds: tuple[int, ...]
    zone: str | None


def read_calendar(text: str) -> str:
    """One expression a line, as a timer unit's `OnCalendar=` settings give them."""
    lines = [" ".join(line.split()).removeprefix("OnCalendar=") for line in text.splitlines()]
    lines = [line.strip() for line in lines if line.strip()]
    if not 0 < len(lines) <= MOST_LINES:
        raise ValueError(f"oncalendar needs 1 to {MOST_LINES} expressions, one on each line")
    return "\n".join(lines)


@lru_cache(maxsize=1_024)
def parse(line: str) -> Expression:
    rest, _, last = line.rpartition(" ")
    has_zone = bool(rest) and (is_zone(last) or (last[0].isalpha() and "/" in last))
    try:
        parsed = BaseIterator(rest if has_zone else line, datetime.min)
    except (OnCalendarError, ValueError) as error:
        raise ValueError(f"oncalendar {line!r} cannot be read: {str(error).lower()}") from None
    parsed.days = parsed.days - {0}  # the package counts a step such as ~07/1 past the last day
    fields = {name: tuple(sorted(getattr(parsed, name))) for name in Expression._fields[:-1]}
    return Expression(**fields, zone=zone_name(last) if has_zone else None)


def next_due(calendar: str, timezone: str, after_ms: int) -> int:
    """The first due time later than `after_ms`, or NEVER."""
    after = after_ms // 1000
    return min(_next_due(line, timezone, after) for line in calendar.split("\n"))


@lru_cache(maxsize=4_096)
def _next_due(line: str, timezone: str, after: int) -> int:
    expression = parse(line)
    start = datetime.fromtimestamp(after, zone_named(expression.zone or timezone))
    for day in _days(expression, start.date()):
        for due in _times(expression, day, start):
            if due > after:
                return due * 1000
    return NEVER


def _days(expression: Expression, start: date) -> Iterator[date]:
    @lru_cache
    def days_in(first_weekday: int, length: int) -> list[int]:
        days = {day if day > 0 else length + 1 + day for day in expression.days if day <= length}
        return sorted(day for day in days if (first_weekday + day - 1) % 7 in expression.weekdays)

    for year in expression.years:
        if year >= start.year:
            for month in expression.months:
                if (year, month) >= (start.year, start.month):
                    days = (date(year, month, day) for day in days_in(*monthrange(year, month)))
                    yield from (day for day in days if day >= start)


def _times(expression: Expression, day: date, start: datetime) -> Iterator[int]:
    """The day's times in Unix seconds, without the minutes that are over at `start`."""
    earliest = (start.hour, start.minute) if day == start.date() else (0, 0)

    def local(hour: int, minute: int) -> datetime:
        return datetime.combine(day, time(hour, minute), start.tzinfo)

    for hour in expression.hours:
        minutes = [minute for minute in expression.minutes if (hour, minute) >= earliest]
        if not minutes or all(is_skipped(local(hour, it)) for it in (minutes[0], minutes[-1])):
            continue
        for minute in minutes:
            if not is_skipped(moment := local(hour, minute)):
                unix = int(moment.timestamp())
                yield from (unix + second for second in expression.seconds)
