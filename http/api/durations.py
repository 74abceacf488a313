"""A duration in a JSON body."""

from tocsin.actors.refusals import Invalid
from tocsin.actors.runtime.clock import SECOND
from tocsin.wire.durations import format_duration, to_seconds


def milliseconds(field: str, duration: float | str, least: int, most: int) -> int:
    """The bounds are in seconds."""
    try:
        seconds = to_seconds(duration)
    except ValueError as error:
        raise Invalid("value_invalid", f"{field}: {error}") from None
    if not least <= seconds <= most:
        span = f"from {format_duration(least)} to {format_duration(most)}"
        raise Invalid("value_invalid", f"{field} must be {span}")
    return round(seconds * SECOND)
