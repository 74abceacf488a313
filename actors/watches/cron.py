"""Crontab schedules: reading one as people write it, and finding when it is next due.

cronsim parses the fields and finds the time, by Debian cron's rules for a change of the clocks.
It searches day by day for up to 50 years, which for a rare or impossible schedule would stall the
server. So the right day is found here first, a month at a step, and cronsim starts from there.
"""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, time
from functools import lru_cache

from cronsim import CronSim, CronSimError

from tocsin.actors.watches.zones import is_skipped, zone_name, zone_named

_MINUTE_MS = 60_000
_YEARS_SEARCHED = 50  # a given weekday on 29 February can be 40 years away
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday"
# For each field, the values that a range wraps around, and their names.
_FIELDS = (
    (range(60), ""),
    (range(24), ""),
    (range(1, 32), ""),
    (range(1, 13), _MONTHS),
    (range(7), _WEEKDAYS),
)
_MONTH_LENGTHS = {2: (28, 29), 4: (30,), 6: (30,), 9: (30,), 11: (30,)}
_ZONE_PREFIX = re.compile(r"""(?:CRON_)?TZ ?= ?(["']?):?([^ "';]*)\1;? ?(.*)""", re.IGNORECASE)
_WORD = re.compile(r"[a-z]{3,}")
_RANGE = re.compile(r"(?<![^,])([0-9]+)-([0-9]+)(?:/0*([1-9][0-9]*))?(?![^,])")


def read_schedule(cron: str, timezone: str | None) -> tuple[str, str | None]:
    """The expression without a leading `CRON_TZ=` or `TZ=`, and the zone's proper name, if any."""
    cron = " ".join(cron.split())
    zone = None if timezone is None else zone_name(timezone)
    if prefixed := _ZONE_PREFIX.fullmatch(cron):
        cron, own_zone = prefixed[3], zone_name(prefixed[2])
        if zone not in (None, own_zone):
            raise ValueError(f"cron names the zone {own_zone!r} and timezone {zone!r}: give one")
        zone = own_zone
    return cron, zone


def next_due(cron: str, timezone: str, after_ms: int) -> int:
    """The first due time later than `after_ms`; a ValueError says why there is none."""
    return _next_due(cron, timezone, after_ms // _MINUTE_MS * _MINUTE_MS)


# Many watches share a schedule, and all of them ask in the same minute.
@lru_cache(maxsize=4_096)
def _next_due(cron: str, timezone: str, after_ms: int) -> int:
    fields = plain_fields(cron)
    after = datetime.fromtimestamp(after_ms / 1000, zone_named(timezone))
    try:
        schedule = CronSim(fields, after)
    except CronSimError as error:
        raise ValueError(f"cron {cron!r} has a {str(error).lower()}") from None
    day = next((it for it in _days(schedule, after.date()) if _has_time(schedule, it, after)), None)
    if day is not None:
        if day > after.date():
            midnight = datetime.combine(day, time(), after.tzinfo).timestamp()
            schedule = CronSim(fields, datetime.fromtimestamp(midnight - 1, after.tzinfo))
        for due in schedule:
            # Asked during the second pass of a repeated hour, cronsim offers times from the first.
            if (due_ms := int(due.timestamp()) * 1000) > after_ms:
                return due_ms
    raise ValueError(f"cron {cron!r} is never due")


def plain_fields(cron: str) -> str:
    """The expression in the forms that cronsim knows."""
    fields = _NICKNAMES.get(cron.lower(), cron.lower()).replace("?", "*").split()
    if fields[:1] == ["@every"]:
        raise ValueError(f"cron {cron!r} is an interval: give it as every")
    if len(fields) != len(_FIELDS):
        raise ValueError(f"cron {cron!r} needs five fields: minute, hour, day, month and weekday")
    return " ".join(_plain(text, *field) for text, field in zip(fields, _FIELDS, strict=True))


def _plain(field: str, values: range, names: str) -> str:
    """Names become numbers, and a range that wraps around, such as 22-2, becomes a list."""

    def number(word: re.Match[str]) -> str:
        for value, name in zip(values, names.split(), strict=False):
            if name.startswith(word[0]):
                return str(value)
            if word[0] == f"{name[:3]}l":  # the month's last such weekday
                return f"{value}l"
        return word[0]

    def unwrap(span: re.Match[str]) -> str:
        first, last, step = int(span[1]), int(span[2]), int(span[3] or 1)
        highest = 7 if names is _WEEKDAYS else values[-1]  # Sunday is also 7
        if not values.start <= last < first <= highest:
            return span[0]
        around = [*range(first, values.stop), *range(values.start, last + 1)]
        return ",".join(map(str, around[::step]))

    return _RANGE.sub(unwrap, _WORD.sub(number, field))


def _days(schedule: CronSim, start: date) -> Iterator[date]:
    """The days that the schedule names, from `start` on."""
    known: dict[tuple[int, int], list[int]] = {}

    def days_in(shape: tuple[int, int]) -> list[int]:
        if shape not in known:
            known[shape] = _days_in_month(schedule, *shape)
        return known[shape]

    months = sorted(schedule.months)
    lengths = {length for month in months for length in _MONTH_LENGTHS.get(month, (31,))}
    if not any(days_in((weekday, length)) for length in lengths for weekday in range(7)):
        return
    for year in range(start.year, start.year + _YEARS_SEARCHED):
        for month in months:
            if (year, month) >= (start.year, start.month):
                days = (date(year, month, day) for day in days_in(monthrange(year, month)))
                yield from (day for day in days if day >= start)


def _days_in_month(schedule: CronSim, first_weekday: int, length: int) -> list[int]:
    """The days named in a month of this length that begins on this weekday, where Monday is 0."""
    dates = {day for day in schedule.days if 0 < day <= length}
    if CronSim.LAST in schedule.days:
        dates.add(length)
    if CronSim.LAST_WEEKDAY in schedule.days:
        dates.add(length - max(0, (first_weekday + length - 1) % 7 - 4))
    weekdays: set[int] = set()
    for item in schedule.weekdays:
        weekday, nth = item if isinstance(item, tuple) else (item, None)
        days = range((weekday - 1 - first_weekday) % 7 + 1, length + 1, 7)
        if nth is not None:
            days = days[-1:] if nth == CronSim.LAST else days[nth - 1 : nth]
        weekdays.update(days)
    return sorted(dates & weekdays if schedule.day_and else dates | weekdays)


def _has_time(schedule: CronSim, day: date, after: datetime) -> bool:
    """False if all of the day's times are past, or are lost to a change of the clocks."""
    first, last = (
        datetime.combine(day, time(pick(schedule.hours), pick(schedule.minutes)), after.tzinfo)
        for pick in (min, max)
    )
    if schedule.fixup_tz:  # a fixed time is due once a day, whatever the clocks do
        return last.timestamp() > after.timestamp()
    latest = max(last.timestamp(), last.replace(fold=1).timestamp())
    return latest > after.timestamp() and not (is_skipped(first) and is_skipped(last))
