"""Milliseconds since 1970, to and from text. They are printed as RFC 3339, in UTC."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache

YEAR_10_000 = 253_402_300_800_000  # the first time that RFC 3339 cannot write

_RFC_3339 = re.compile(
    r"([0-9]{4})-([0-9]{2})-([0-9]{2})[Tt ]([0-9]{2}):([0-9]{2}):([0-5][0-9]|60)(?:\.([0-9]+))?"
    r"(?:[Zz]|([-+ ])([01][0-9]|2[0-3]):([0-5][0-9]))"
).fullmatch
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS = [f"{second:02}" for second in range(60)]


@lru_cache(maxsize=4096)
def format_second(seconds: int) -> str:
    """The date and time of day, with no zone yet."""
    minutes, second = divmod(seconds, 60)
    return _format_minute(minutes) + _SECONDS[second]


@lru_cache(maxsize=16_384)  # a week has fewer, so most keys' times are found here
def _format_minute(minutes: int) -> str:
    return "{:04}-{:02}-{:02}T{:02}:{:02}:".format(*time.gmtime(minutes * 60))


@lru_cache(maxsize=16)
def format_time(milliseconds: int) -> str:
    return f"{format_second(milliseconds // 1000)}.{milliseconds % 1000:03}Z"


def format_optional_time(milliseconds: int | None) -> str | None:
    return None if milliseconds is None else format_time(milliseconds)


def read_time(field: str, text: str, latest: int = YEAR_10_000) -> int:
    """A time after 1970, in any ISO 8601 form that has a zone; or else a ValueError."""
    text = text.strip()
    found = parse_rfc_3339(text)
    if found is None:
        with suppress(ValueError):
            # git and `date` put a space before the zone, and BigQuery and Ruby write UTC.
            joined = re.sub(r" (?=[-+Z])", "", text.upper().replace("UTC", "Z"))
            if (moment := datetime.fromisoformat(joined)).tzinfo:
                found = (moment - _EPOCH) // timedelta(milliseconds=1)
    if found is None or not 0 < found < latest:
        raise ValueError(f"{field} must be a time with a zone, as in 2040-01-31T12:00:00Z")
    return found


def parse_rfc_3339(text: str) -> int | None:
    """None unless it is RFC 3339; `fromisoformat` takes more, and no leap second."""
    match = _RFC_3339(text)
    if match is None:
        return None
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    fraction, sign, offset_hours, offset_minutes = match.groups("0")[6:]
    try:
        whole_minute = datetime(year, month, day, hour, minute, tzinfo=UTC)
    except ValueError:
        return None
    offset = (int(offset_hours) * 60 + int(offset_minutes)) * (-60_000 if sign == "-" else 60_000)
    within_minute = second * 1000 + int(fraction[:3].ljust(3, "0"))
    return (whole_minute - _EPOCH) // timedelta(milliseconds=1) + within_minute - offset
