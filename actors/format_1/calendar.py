"""The time that was sure to have come, which the timekeeper takes over."""

from collections.abc import Callable
from typing import Any

from tocsin.actors import timekeeper


def _reading(settled: list[Any]) -> list[Any]:
    return ["time.read", settled[1], 0, 0, [], True]


RECORDS: dict[str, Callable[[list[Any]], list[Any] | None]] = {"calendar.settled": _reading}
PARTS: dict[str, Callable[[Any], Any]] = {
    "calendar": lambda part: [(timekeeper.ID, _reading(state)) for _, state in part]
}
KINDS = {"calendar": "time"}
IDS = {b"calendar": timekeeper.ID}
