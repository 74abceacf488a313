"""All of one shard's deadlines, in one heap."""

import heapq
import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any


class Timers:
    """A timer may fire early but never late, so its owner checks the time and sets it again.

    That makes putting a deadline off, which every heartbeat of a watched job does, free.
    """

    def __init__(self, on_earlier: Callable[[int], None]) -> None:
        self._on_earlier = on_earlier
        self._due: dict[Hashable, int] = {}
        self._heap: list[tuple[int, int, Hashable]] = []
        self._order = itertools.count()

    def __len__(self) -> int:
        return len(self._due)

    def set(self, owner: Hashable, when: int) -> None:
        due = self._due.get(owner)
        if due is not None and due <= when:
            return
        self._due[owner] = when
        earlier = not self._heap or when < self._heap[0][0]
        heapq.heappush(self._heap, (when, next(self._order), owner))
        if len(self._heap) > 2 * len(self._due) + 256:
            self._heap = [entry for entry in self._heap if self._due.get(entry[2]) == entry[0]]
            heapq.heapify(self._heap)
        if earlier:
            self._on_earlier(when)

    def cancel(self, owner: Hashable) -> None:
        self._due.pop(owner, None)

    def earliest(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def pop_due(self, now: int, most: int) -> list[Any]:
        owners = []
        for _ in range(most):
            if not self._heap or self._heap[0][0] > now:
                break
            when, _, owner = heapq.heappop(self._heap)
            if self._due.get(owner) == when:
                del self._due[owner]
                owners.append(owner)
        return owners
