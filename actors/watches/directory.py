"""One organization's watches in order of name, counted by state and found by tag."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import islice
from typing import NamedTuple

import trio
from sortedcontainers import SortedList

from tocsin.actors.watches.state import Watch
from tocsin.wire.watches import STATES, TROUBLE, State

# Names looked at before other tasks get a turn: about half a millisecond's worth.
_SLICE = 2_048
_MOST_DROPPED_AT_ONCE = 100


def label_of(name: str) -> str:
    """A name in the form that sorts and matches without regard to case."""
    return f"{name.casefold()}\0{name}"


def _name_of(label: str) -> str:
    return label.partition("\0")[2]


class Filter(NamedTuple):
    states: Collection[State] = STATES
    tag: str | None = None
    text: str = ""


class Directory:
    """Only creating and deleting touch the sorted list, so a change of state costs little."""

    def __init__(self) -> None:
        self._labels: SortedList[str] = SortedList()
        self._states: dict[str, State] = {}
        self._troubled: set[str] = set()
        self._tagged: dict[str, set[str]] = {}
        self._counts: Counter[tuple[str | None, State]] = Counter()
        self.output_bytes = 0
        self._outputs: SortedList[tuple[int, str, int]] = SortedList()  # time, name and bytes

    def __len__(self) -> int:
        return len(self._states)

    def add(self, watch: Watch) -> None:
        label, state = label_of(watch.name), watch.status.state
        self._labels.add(label)
        self._states[label] = state
        for tag in watch.rules.tags:
            self._tagged.setdefault(tag, set()).add(label)
        self._count(label, watch, state, +1)
        self._count_output(watch, +1)

    def remove(self, watch: Watch) -> None:
        label = label_of(watch.name)
        self._count(label, watch, self._states.pop(label), -1)
        self._count_output(watch, -1)
        self._labels.remove(label)
        for tag in watch.rules.tags:
            self._tagged[tag].remove(label)
            if not self._tagged[tag]:
                del self._tagged[tag]

    def update(self, before: Watch, watch: Watch) -> None:
        """For a change that leaves the rules as they are."""
        if before.history is not watch.history and (
            before.history.outputs or watch.history.outputs
        ):
            self._count_output(before, -1)
            self._count_output(watch, +1)
        label, state = label_of(watch.name), watch.status.state
        if (old := self._states[label]) != state:
            self._states[label] = state
            self._count(label, watch, old, -1)
            self._count(label, watch, state, +1)

    def _count(self, label: str, watch: Watch, state: State, by: int) -> None:
        if state in TROUBLE:
            (self._troubled.add if by > 0 else self._troubled.remove)(label)
        for tag in (None, *watch.rules.tags):
            if count := self._counts.pop((tag, state), 0) + by:
                self._counts[tag, state] = count

    def _count_output(self, watch: Watch, by: int) -> None:
        if size := watch.history.output_bytes:
            self.output_bytes += by * size
            item = watch.history.failed_ms, watch.name, size
            (self._outputs.add if by > 0 else self._outputs.remove)(item)

    def oldest_outputs(self, needed_bytes: int, but: str) -> list[str]:
        """The watches that failed longest ago, as many as hold that much output."""
        names = []
        # The bound keeps a turn short after the limit was lowered. Later failures free the rest.
        for _, name, size in islice(self._outputs, _MOST_DROPPED_AT_ONCE):
            if needed_bytes <= 0:
                break
            if name != but:
                names.append(name)
                needed_bytes -= size
        return names

    def counts(self, tag: str | None = None) -> dict[State, int]:
        return {state: self._counts[tag, state] for state in STATES}

    async def find(self, wanted: Filter, after: str | None, most: int) -> list[str]:
        """Names, in order, from the one that follows `after`; which need not exist."""
        states, text = frozenset(wanted.states), wanted.text.casefold()
        found: list[str] = []
        passed = "" if after is None else label_of(after)
        while len(found) < most and any(self._counts[wanted.tag, state] for state in states):
            tagged = self._states if wanted.tag is None else self._tagged[wanted.tag]
            labels = self._next_slice(states, tagged, passed)
            found += [
                label
                for label in labels
                if text in label and label in tagged and self._states[label] in states
            ]
            if len(labels) < _SLICE:
                break
            passed = labels[-1]
            await trio.lowlevel.checkpoint()
        return [_name_of(label) for label in found[:most]]

    def _next_slice(
        self, states: frozenset[State], tagged: Collection[str], passed: str
    ) -> list[str]:
        few = self._troubled if states.issubset(TROUBLE) else tagged
        if len(few) < _SLICE:
            return sorted(label for label in few if label > passed)
        rest: Iterable[str] = self._labels.irange(passed, inclusive=(False, True))
        return list(islice(rest, _SLICE))
