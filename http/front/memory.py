"""Bounds the memory that one party's large requests, or large replies, take at a time."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from tocsin.actors.refusals import TooMany

ALLOWED_BYTES = 64 * 1024 * 1024


class MemoryShares:
    """The body that crosses the limit is let through, so that none is too large to go alone."""

    def __init__(self, code: str, advice: str) -> None:
        self._code, self._advice = code, advice
        self._taken: Counter[Hashable] = Counter()

    @contextmanager
    def taking(self, party: Hashable, size: int) -> Iterator[None]:
        if self._taken[party] >= ALLOWED_BYTES:
            raise TooMany(self._code, f"{ALLOWED_BYTES >> 20} MiB {self._advice}")
        self._taken[party] += size
        try:
            yield
        finally:
            self._taken[party] -= size
            if not self._taken[party]:
                del self._taken[party]
