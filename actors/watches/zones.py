"""Time zones, by their IANA names in any case."""

from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


def is_skipped(local: datetime) -> bool:
    """Whether a change of the clocks jumps over this local time."""
    return local != local.astimezone(UTC).astimezone(local.tzinfo)


def is_zone(word: str) -> bool:
    return word.lower() in _zone_names()


def zone_name(text: str) -> str:
    name = "_".join(text.split())
    return _zone_names().get(name.lower(), text.strip())


@cache
def _zone_names() -> dict[str, str]:
    # One file. zoneinfo.available_timezones() opens some six hundred.
    names = files("tzdata").joinpath("zones").read_text().split()
    return {name.lower(): name for name in names} | {"z": "UTC"}


@cache
def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"timezone {name!r} is unknown: write one like Europe/Helsinki") from None
