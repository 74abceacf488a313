"""Batches that wait for their turns. Senders take turns too, so a flood delays only its own."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from tocsin.actors.runtime.kind import Caller


class Slices(NamedTuple):
    """A batch's items, to be made into messages and handled a few at a time."""

    items: Sequence[Any]
    most: int  # in a slice: about half a millisecond of work
    make: Callable[[Sequence[Any]], Sequence[Any]]  # may leave items out

    def then(self, make: Callable[[Sequence[Any]], Sequence[Any]]) -> "Slices":
        return Slices(self.items, self.most, lambda items: make(self.make(items)))


class Batch:
    __slots__ = ("caller", "done", "replies", "slices", "undone")

    def __init__(self, slices: Slices, caller: Caller) -> None:
        self.slices, self.caller = slices, caller
        self.done = 0  # items
        self.replies: list[Any] = []
        self.undone: object = None  # the journal's `undone` when it was begun

    @property
    def is_long(self) -> bool:
        return len(self.slices.items) > self.slices.most


class _Line(deque[Batch]):
    messages = 0


class BatchQueue:
    """One sender's batches come out in the order in which they went in."""

    def __init__(self) -> None:
        self._batches = 0
        self._lines: dict[Hashable, _Line] = {}  # whoever is next comes first

    def __len__(self) -> int:
        return self._batches

    def messages_from(self, sender: Hashable) -> int:
        line = self._lines.get(sender)
        return 0 if line is None else line.messages

    def put(self, sender: Hashable, batch: Batch) -> None:
        line = self._lines.setdefault(sender, _Line())
        line.append(batch)
        line.messages += len(batch.slices.items)
        self._batches += 1

    def first(self) -> Batch:
        return next(iter(self._lines.values()))[0]

    def move_on(self, *, finished: bool) -> None:
        """It is the next sender's turn. An unfinished batch stays first in its own line."""
        sender = next(iter(self._lines))
        line = self._lines.pop(sender)
        if finished:
            line.messages -= len(line.popleft().slices.items)
            self._batches -= 1
        if line:
            self._lines[sender] = line
