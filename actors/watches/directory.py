"""One organization's watches in order of name, counted by state, and found by tag or slug."""

from collections import Counter
from collections.abc import (
    AsyncGenerator,
    AsyncIterator,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import aclosing
from itertools import islice, takewhile
from typing import NamedTuple, TypeVar

import msgspec
import trio
from sortedcontainers import SortedList

from tocsin.actors.watches.history import USUAL_ENTRIES_BYTES
from tocsin.actors.watches.output import may_hold_key
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import Watch
from tocsin.wire.watches import STATES, TROUBLE, State

_Item = TypeVar("_Item")

# Names looked at before other tasks get a turn: about half a millisecond's worth.
_SLICE = 2_048
_NONE: dict[State, int] = dict.fromkeys(STATES, 0)
# A watch counts as if it had 100 entries and a sender already, so a routine ping changes no count.
_BYTES_PER_WATCH = 8_000
_BYTES_PER_TAG, _BYTES_PER_TEXT, _BYTES_PER_RUN, _BYTES_PER_SENDER = 900, 60, 500, 2_000
_encode = msgspec.json.Encoder().encode


async def in_slices(items: Sequence[_Item], size: int) -> AsyncIterator[Sequence[_Item]]:
    """Other tasks run before each slice."""
    for start in range(0, len(items), size):
        await trio.lowlevel.checkpoint()
        yield items[start : start + size]


def settings_bytes(name: str, rules: Rules) -> int:
    """About the most memory that their texts take. Beyond ASCII a character may take five bytes."""
    text = _encode((name, name, name, rules))  # a label holds the name twice more
    return len(text) * (1 if text.isascii() else 5) + text.count(b'"') * _BYTES_PER_TEXT // 2


def _signals_bytes(watch: Watch) -> int:
    history = watch.history
    size = len(history.failed.records) + len(history.flips.records) + len(watch.ended.records)
    size += _BYTES_PER_RUN * len(watch.status.runs) + _BYTES_PER_SENDER * len(history.senders[1:])
    unusual = len(history.recent.records) - USUAL_ENTRIES_BYTES
    return size + history.output_bytes + (unusual if unusual > 0 else 0)


def _all_bytes(watch: Watch) -> int:
    return _BYTES_PER_WATCH + settings_bytes(watch.name, watch.rules) + _signals_bytes(watch)


def label_of(name: str) -> str:
    """A name in the form that sorts and matches without regard to case."""
    return f"{name.casefold()}\0{name}"


def _name_of(label: str) -> str:
    return label.partition("\0")[2]


class Filter(NamedTuple):
    states: Collection[State] = STATES
    tag: str | None = None
    text: str = ""  # a name must contain each of its words
    shown: Callable[[str], str] | None = None  # masks a name, so that no search reveals a key
    keeps: Callable[[str], bool] | None = None  # any further test, of a name


class Directory:
    """Only creating and deleting touch the list of all names, so a change of state costs little."""

    def __init__(self) -> None:
        self._labels: SortedList[str] = SortedList()
        self._states: dict[str, State] = {}
        self._troubled: SortedList[tuple[int, str]] = SortedList()  # by minus the time it began
        self._tagged: dict[str, set[str]] = {}
        self._tags: SortedList[str] = SortedList()  # as labels
        self._slugs: dict[str, dict[str, bytes]] = {}  # keys, by name
        # By tag; None is all.
        self._counts: dict[str | None, dict[State, int]] = {None: _NONE.copy()}
        self.output_bytes = 0
        self.memory_bytes = 0  # an estimate, which includes the output
        self._outputs: SortedList[tuple[tuple[int, int], str]] = SortedList()  # worth and name

    def __len__(self) -> int:
        return len(self._states)

    def names(self) -> list[str]:
        return list(map(_name_of, self._labels))

    def add(self, watch: Watch) -> None:
        label = label_of(watch.name)
        self._labels.add(label)
        for tag in watch.rules.tags:
            if tag not in self._tagged:
                self._tags.add(label_of(tag))
                self._tagged[tag], self._counts[tag] = set(), _NONE.copy()
                self.memory_bytes += _BYTES_PER_TAG
            self._tagged[tag].add(label)
        if watch.rules.slug:
            self._slugs.setdefault(watch.rules.slug, {})[watch.name] = watch.key
        self._states[label] = state = watch.status.state
        self._count(label, watch, state, +1)
        self._count_output(watch, +1)
        self.memory_bytes += _all_bytes(watch)

    def remove(self, watch: Watch) -> None:
        label = label_of(watch.name)
        self._count(label, watch, self._states.pop(label), -1)
        self._count_output(watch, -1)
        self.memory_bytes -= _all_bytes(watch)
        self._labels.remove(label)
        for tag in watch.rules.tags:
            self._tagged[tag].remove(label)
            if not self._tagged[tag]:
                del self._tagged[tag], self._counts[tag]
                self._tags.remove(label_of(tag))
                self.memory_bytes -= _BYTES_PER_TAG
        if slug := watch.rules.slug:
            del self._slugs[slug][watch.name]
            if not self._slugs[slug]:
                del self._slugs[slug]

    def update(self, before: Watch, watch: Watch) -> None:
        """For a change that leaves the rules as they are."""
        self.memory_bytes += _signals_bytes(watch) - _signals_bytes(before)
        old, new = before.history, watch.history
        if old.outputs is not new.outputs or old.failure_outputs is not new.failure_outputs:
            self._count_output(before, -1)
            self._count_output(watch, +1)
        label = label_of(watch.name)
        was, state = self._states[label], watch.status.state
        if was != state or before.status.since_ms != watch.status.since_ms:
            self._states[label] = state
            self._count(label, before, was, -1)
            self._count(label, watch, state, +1)

    def _count(self, label: str, watch: Watch, state: State, by: int) -> None:
        if state in TROUBLE:
            item = -watch.status.since_ms, label
            (self._troubled.add if by > 0 else self._troubled.remove)(item)
        self._counts[None][state] += by
        for tag in watch.rules.tags:
            self._counts[tag][state] += by

    def _count_output(self, watch: Watch, by: int) -> None:
        if watch.history.output_bytes and (worth := watch.history.output_worth):
            self.output_bytes += by * watch.history.output_bytes
            (self._outputs.add if by > 0 else self._outputs.remove)((worth, watch.name))

    def least_worth_keeping(self) -> str:
        """The watch that has the first output to drop. There must be one."""
        return str(self._outputs[0][1])

    def with_slug(self, slug: str) -> Mapping[str, bytes]:
        """The names and keys of the watches that have it."""
        return self._slugs.get(slug) or {}

    def tags(self, after: str | None = None, prefix: str = "") -> Iterator[str]:
        """In order and, like the prefix, without regard to case. Read them without a pause."""
        prefix = prefix.casefold()
        passed = max(prefix, "" if after is None else label_of(after))
        labels = self._tags.irange(passed, inclusive=(False, True))
        return map(_name_of, takewhile(lambda label: label.startswith(prefix), labels))

    def counts(self, tag: str | None = None) -> dict[State, int]:
        return self._counts.get(tag, _NONE).copy()

    async def counts_of(self, wanted: Filter) -> dict[State, int]:
        """How many watches in each state match the filter's tag and text."""
        if not (wanted.text.split() or wanted.keeps):
            return self.counts(wanted.tag)
        counts: Counter[State] = Counter()
        async for labels in self._by_name(wanted._replace(states=STATES), ""):
            counts.update([self._states[label] for label in labels])
        return {state: counts[state] for state in STATES}

    async def find(self, wanted: Filter, after: str | None, most: int) -> list[str]:
        """Names, in order, from the one that follows `after`; which need not exist."""
        found: list[str] = []
        passed = "" if after is None else label_of(after)
        async with aclosing(self._by_name(wanted, passed)) as slices:
            async for labels in slices:
                found += labels
                if len(found) >= most:
                    break
        return [_name_of(label) for label in found[:most]]

    async def find_newest_trouble(
        self, wanted: Filter, after: tuple[int, str] | None, most: int
    ) -> list[tuple[int, str]]:
        """When each watch's trouble began, and its name."""
        found: list[tuple[int, str]] = []
        passed = after and (-after[0], label_of(after[1]))
        while True:
            items = list(islice(self._troubled.irange(passed, inclusive=(False, True)), _SLICE))
            matching = set(self._matching(wanted, [label for _, label in items]))
            found += [(-age, _name_of(label)) for age, label in items if label in matching]
            if len(found) >= most or len(items) < _SLICE:
                return found[:most]
            passed = items[-1]
            await trio.lowlevel.checkpoint()

    async def _by_name(self, wanted: Filter, passed: str) -> AsyncGenerator[list[str]]:
        while any(map(self.counts(wanted.tag).get, wanted.states)):
            labels = self._next_slice(wanted, passed)
            yield self._matching(wanted, labels)
            if len(labels) < _SLICE:
                return
            passed = labels[-1]
            await trio.lowlevel.checkpoint()

    def _next_slice(self, wanted: Filter, passed: str) -> list[str]:
        few: Collection[str] = self._states if wanted.tag is None else self._tagged[wanted.tag]
        if len(self._troubled) < _SLICE and set(wanted.states).issubset(TROUBLE):
            few = [label for _, label in self._troubled]
        if len(few) < _SLICE:
            return sorted(label for label in few if label > passed)
        rest: Iterable[str] = self._labels.irange(passed, inclusive=(False, True))
        return list(islice(rest, _SLICE))

    def _matching(self, wanted: Filter, labels: list[str]) -> list[str]:
        words, shown = wanted.text.casefold().split(), wanted.shown
        for word in words:
            labels = [label for label in labels if word in label]
        if words and shown:
            labels = [
                label
                for label in labels
                if not may_hold_key(label) or all(map(shown(label).__contains__, words))
            ]
        if keeps := wanted.keeps:
            labels = [label for label in labels if keeps(_name_of(label))]
        tagged = self._states if wanted.tag is None else self._tagged.get(wanted.tag, ())
        states = frozenset(wanted.states)
        return [label for label in labels if label in tagged and self._states[label] in states]
