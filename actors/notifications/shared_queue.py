"""A queue that is a value, and still takes constant time to append to."""

from typing import Any

from tocsin.actors.runtime.kind import Value


class SharedQueue(Value, frozen=True):
    """The items at positions `first` up to `end`.

    Successive versions share one list, as Go's slices do. That is safe because history is a
    line: once an older version is appended to, the newer ones have been undone for good.
    """

    items: list[Any]
    base: int  # the position of items[0]
    first: int
    end: int

    @staticmethod
    def of(items: list[Any], first: int = 0) -> "SharedQueue":
        return SharedQueue(items, first, first, first + len(items))

    def appended(self, item: Any) -> "SharedQueue":
        items = self.items
        if len(items) != self.end - self.base:
            del items[self.end - self.base :]
        items.append(item)
        return SharedQueue(items, self.base, self.first, self.end + 1)

    def extended(self, more: list[Any]) -> "SharedQueue":
        self.items[self.end - self.base :] = more
        return SharedQueue(self.items, self.base, self.first, self.end + len(more))

    def starting_at(self, first: int) -> "SharedQueue":
        """Copies only once a fifth of the list is dead, so that dropping is cheap on average."""
        if (first - self.base) * 4 >= self.end - first:
            return SharedQueue.of(self.between(first, self.end), first)
        return SharedQueue(self.items, self.base, first, self.end)

    def between(self, first: int, end: int) -> list[Any]:
        return self.items[first - self.base : end - self.base] if first < end else []

    def slices(self, size: int) -> "list[tuple[int, int]]":
        """Bounds that cover the run; one empty pair if it is empty."""
        starts = range(self.first, max(self.end, self.first + 1), size)
        return [(start, min(start + size, self.end)) for start in starts]
