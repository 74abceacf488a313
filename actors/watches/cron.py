"""When a crontab expression is next due, in a time zone."""

from datetime import datetime
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

_MINUTE_MS = 60_000
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def next_due(cron: str, timezone: str, after_ms: int) -> int:
    """The first due time later than `after_ms`; a ValueError says why there is none."""
    return _next_due(cron, timezone, after_ms // _MINUTE_MS * _MINUTE_MS)


# Many watches share a schedule, and all of them ask in the same minute.
@lru_cache(maxsize=4_096)
def _next_due(cron: str, timezone: str, after_ms: int) -> int:
    fields = _NICKNAMES.get(cron.lower(), cron)
    if len(fields.split()) != 5:
        raise ValueError(f"cron {cron!r} needs five fields: minute, hour, day, month and weekday")
    try:
        times = CronSim(fields, datetime.fromtimestamp(after_ms / 1000, _zone(timezone)))
    except CronSimError as error:
        raise ValueError(f"cron {cron!r} has a {str(error).lower()}") from None
    for time in times:
        # Asked during the second pass of a repeated hour, cronsim offers times from the first.
        if (due_ms := int(time.timestamp()) * 1000) > after_ms:
            return due_ms
    raise ValueError(f"cron {cron!r} is never due")


@cache
def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"timezone {name!r} is unknown: write one like Europe/Helsinki") from None
