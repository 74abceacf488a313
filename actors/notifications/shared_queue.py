"""A queue that is a value, and still takes constant time to append to."""

from typing import Generic, TypeVar

from tocsin.actors.runtime.kind import Value

Item = TypeVar("Item")


class SharedQueue(Value, Generic[Item], frozen=True):
    """The items at positions `first` up to `end`.

    Successive versions share one list, as Go's slices do. That is safe because an older
    version is appended to only after an undo, when the newer ones are gone for good.
    """

    items: list[Item]
    base: int  # the position of items[0]
    first: int
    end: int

    @staticmethod
    def of(items: list[Item], first: int = 0) -> "SharedQueue[Item]":
        return SharedQueue(items, first, first, first + len(items))

    def appended(self, item: Item) -> "SharedQueue[Item]":
        items = self.items
        if len(items) != self.end - self.base:
            del items[self.end - self.base :]
        items.append(item)
        return SharedQueue(items, self.base, self.first, self.end + 1)

    def extended(self, more: list[Item]) -> "SharedQueue[Item]":
        self.items[self.end - self.base :] = more
        return SharedQueue(self.items, self.base, self.first, self.end + len(more))

    def starting_at(self, first: int) -> "SharedQueue[Item]":
        """Copies only once a sixteenth of the list is dead, so dropping is cheap on average."""
        if (first - self.base) * 15 >= self.end - first:
            return SharedQueue.of(self.between(first, self.end), first)
        return SharedQueue(self.items, self.base, first, self.end)

    def between(self, first: int, end: int) -> list[Item]:
        return self.items[first - self.base : end - self.base] if first < end else []

    def slices(self, size: int) -> "list[tuple[int, int]]":
        """Bounds that cover the queue; one empty pair if it is empty."""
        starts = range(self.first, max(self.end, self.first + 1), size)
        return [(start, min(start + size, self.end)) for start in starts]
