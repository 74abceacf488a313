"""Batches that wait for their turns. Senders take turns too, so a flood delays only its own."""

from collections import deque
from collections.abc import Hashable, Sequence
from typing import Any

from tocsin.actors.runtime.kind import Caller

Batch = tuple[Sequence[Any], Caller]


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

    def put(self, sender: Hashable, messages: Sequence[Any], caller: Caller) -> None:
        line = self._lines.setdefault(sender, _Line())
        line.append((messages, caller))
        line.messages += len(messages)
        self._batches += 1

    def take(self) -> Batch:
        sender = next(iter(self._lines))
        line = self._lines.pop(sender)
        batch = line.popleft()
        line.messages -= len(batch[0])
        self._batches -= 1
        if line:
            self._lines[sender] = line
        return batch
