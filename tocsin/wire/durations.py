"""Durations as people write them: `30`, `0.5`, `90s`, `5m`, `2h`, `35d`."""

import re

_UNIT_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_DURATION = re.compile(r"([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([smhd]?)")


def parse_duration(text: str) -> float:
    """The duration in seconds, or a ValueError that shows the accepted forms."""
    match = _DURATION.fullmatch(text.strip())
    if match is None:
        raise ValueError(f"{text!r} is not a duration: write seconds, or 90s, 5m, 2h or 35d")
    return float(match[1]) * _UNIT_SECONDS[match[2] or "s"]


def format_duration(seconds: float) -> str:
    """The shortest exact form that `parse_duration` reads back."""
    for unit, size in _UNIT_SECONDS.items():
        if seconds >= size and seconds % size == 0:
            return f"{int(seconds // size)}{unit}"
    return f"{round(seconds, 3):.15g}s"
