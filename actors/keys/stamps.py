"""A key's state: both of its times in one integer, a third the size of any object with two."""

from collections.abc import Iterator, Mapping
from itertools import islice, repeat
from typing import Any

Stamps = int

YEAR_ONE = -62_135_596_800_000  # the earliest `reset`

_REFRESH_BITS = 45
_REFRESH_MASK = (1 << _REFRESH_BITS) - 1
_RESET_MASK = ~_REFRESH_MASK
_PACKED_BYTES = 12


def pack(reset: int, refresh: int) -> Stamps:
    return (reset - YEAR_ONE) << _REFRESH_BITS | refresh


def unpack(stamps: Stamps) -> tuple[int, int]:
    return (stamps >> _REFRESH_BITS) + YEAR_ONE, stamps & _REFRESH_MASK


def refreshed(stamps: Stamps, refresh: int) -> Stamps:
    return stamps & _RESET_MASK | refresh


def refresh_of(stamps: Stamps) -> int:
    return stamps & _REFRESH_MASK


def reset_of(stamps: Stamps) -> int:
    return (stamps >> _REFRESH_BITS) + YEAR_ONE


def dump(table: Mapping[bytes, Stamps]) -> Iterator[Any]:
    ids, states = iter(table), iter(table.values())
    while part := list(islice(ids, 1024)):
        yield part, list(map(int.to_bytes, islice(states, 1024), repeat(_PACKED_BYTES)))


def load(table: dict[bytes, Stamps], part: Any) -> None:
    ids, states = part
    table.update(zip(ids, map(int.from_bytes, states), strict=True))
