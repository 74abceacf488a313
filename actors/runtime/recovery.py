"""Snapshots and events, back to the actors' states."""

import functools
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import cbor2
import msgspec

from tocsin.actors.runtime.kind import SHARDS, Event, Kind, apply, from_plain
from tocsin.actors.runtime.snapshots import Tables, load_parts
from tocsin.persistence.errors import Damage
from tocsin.persistence.frames import Frame
from tocsin.persistence.reader import read_snapshot
from tocsin.persistence.store import Store


class Records:
    """Reads the records of a frame: each is an actor's id and one of its events."""

    def __init__(self, kinds: Sequence[Kind[Any]]) -> None:
        self.kind_of = {event: kind for kind in kinds for event in kind.events}
        any_event: Any = functools.reduce(operator.or_, self.kind_of)
        # msgspec analyses a struct's types once, and those of a bare list at every call.
        fields = [("records", list[tuple[bytes, any_event]])]
        self._type = msgspec.defstruct("Frame", fields, array_like=True)

    def decode(self, frame: Frame) -> list[tuple[bytes, Event]]:
        plain = [cbor2.loads(frame.payload)]
        records: list[tuple[bytes, Event]] = from_plain(plain, self._type).records
        return records

    def apply(self, frame: Frame, states: Mapping[int, Tables]) -> None:
        """Evolve the actors of these shards."""
        for id, event in self.decode(frame):
            if tables := states.get(id[-1] % SHARDS):
                kind = self.kind_of[type(event)]
                apply(kind, tables[kind], id, event)


def recover(
    kinds: Sequence[Kind[Any]],
    store: Store,
    frames: Iterable[Frame],
    shards: Collection[int],
    upgrade: Callable[[Iterable[Any]], Iterable[Any]] = iter,  # of an older format's parts
) -> dict[int, Tables]:
    """The durable state of some shards: each one's snapshot, then the events since."""
    states: dict[int, Tables] = {shard: {kind: {} for kind in kinds} for shard in shards}
    first_frames = dict.fromkeys(shards, 0)
    for shard, snapshot in enumerate(store.manifest.snapshots):
        if shard in shards:
            first_frames[shard] = snapshot.next_frame
            load_parts(states[shard], upgrade(read_snapshot(store.disk, snapshot)))

    records = Records(kinds)
    for frame in frames:
        lacking = {shard: states[shard] for shard in shards if first_frames[shard] <= frame.number}
        try:
            if lacking:
                records.apply(frame, lacking)
        except msgspec.ValidationError as error:
            name = store.manifest.segment_of(frame.number).name
            raise Damage(name, frame.offset, f"a record is not understood ({error})") from None
    return states
