"""Durations as people write them: `30`, `0.5`, `90s`, `1h30m`, `90 min`, `1:30:00`, `PT90M`."""

import re
from datetime import timedelta

_UNIT_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_MOST_CHARACTERS = 100
_NUMBER = r"(?:[0-9]{1,10}(?:\.[0-9]{1,20})?|\.[0-9]{1,20})"
# The library also takes signs, `nan` and `1.2.3s`, so it is given only text of this shape.
_SHAPE = rf"(?:{_NUMBER} ?[a-zA-Z]+,? ?)+|[0-9]+:[0-5][0-9]:[0-5][0-9]"
# What the library would read one way, though its writer may have meant another.
_AMBIGUOUS = {
    r"[0-9.]+ ?M": "M may be minutes or months; write m for minutes, or days such as 31d",
    r"(?i).*[0-9] ?(mo|mt|y).*|P[0-9]+M.*": "months and years vary; write days, as in 31d",
    r"[0-9]+:[0-9]+": "it may be hours or minutes; write units, as in 1h30m or 1m30s",
}


def parse_duration(text: str) -> float:
    """The duration in seconds, or a ValueError that says what to write."""
    words = " ".join(text.split()).replace(" and ", " ")
    reason = "write seconds, or text such as 90s, 5m, 1h30m or 35d"
    if len(words) <= _MOST_CHARACTERS:
        if (seconds := _read(words)) is not None:
            return seconds
        reason = _ambiguity(words) or reason
    raise ValueError(f"{text[:_MOST_CHARACTERS]!r} is not a duration: {reason}")


def to_seconds(duration: float | str | timedelta) -> float:
    """A duration in any form that a caller may give."""
    if isinstance(duration, timedelta):
        return duration.total_seconds()
    return parse_duration(duration) if isinstance(duration, str) else duration


def _read(words: str) -> float | None:
    # Every command's defaults have this form, so that no start waits for the imports below.
    if plain := re.fullmatch(rf"({_NUMBER})([smhd]?)", words):
        return float(plain[1]) * _UNIT_SECONDS[plain[2] or "s"]
    if words.startswith(("P", "p")):
        import msgspec

        try:
            return msgspec.convert(words, timedelta).total_seconds()
        except msgspec.ValidationError:
            return None
    if _ambiguity(words) or not re.fullmatch(_SHAPE, words):
        return None
    import pytimeparse2

    seconds = pytimeparse2.parse(words)
    return float(seconds) if isinstance(seconds, int | float) else None


def _ambiguity(words: str) -> str | None:
    return next((why for form, why in _AMBIGUOUS.items() if re.fullmatch(form, words)), None)


def format_duration(seconds: float) -> str:
    """The shortest exact form in one unit."""
    for unit, size in _UNIT_SECONDS.items():
        if seconds >= size and seconds % size == 0:
            return f"{int(seconds // size)}{unit}"
    return f"{round(seconds, 3):.15g}s"
