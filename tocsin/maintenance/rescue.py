"""Rebuilds the actors' states from whatever can still be read."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

import cbor2
import msgspec

from tocsin.actors.runtime.kind import SHARDS
from tocsin.actors.runtime.recovery import Records
from tocsin.actors.runtime.snapshots import Tables, load_parts
from tocsin.maintenance.directory import Contents
from tocsin.persistence.disk import Disk
from tocsin.persistence.errors import Damage
from tocsin.persistence.frames import Frame
from tocsin.persistence.manifest import Manifest, Snapshot
from tocsin.persistence.reader import known_frames, read_snapshot
from tocsin.persistence.salvage import frames_left, log_left

_NOT_UNDERSTOOD = (msgspec.ValidationError, cbor2.CBORError, KeyError)


@dataclass
class Losses:
    shards: set[int] = field(default_factory=set)  # whose actors may lack something
    lines: list[str] = field(default_factory=list)

    def add(self, shards: Iterable[int], line: str) -> None:
        if shards := set(shards):
            self.shards |= shards
            self.lines.append(line)


def rescue(disk: Disk, manifest: Manifest, losses: Losses) -> Contents:
    contents = Contents()
    contents.restored = manifest.restored
    records = Records(contents.kinds)
    frames = [frame for frame in log_left(disk, manifest) if _understood(records, frame)]
    numbers = [frame.number for frame in frames]
    contents.next_frame = max(
        manifest.sealed_before or 0,
        known_frames(manifest),
        *(segment.first_frame for segment in manifest.segments),
        *(number + 1 for number in numbers[-1:]),
    )
    gaps = _gaps(numbers, contents.next_frame)

    needed = dict.fromkeys(range(SHARDS), 0)
    for shard, snapshot in enumerate(manifest.snapshots):
        tables = contents.shards[shard]
        if _load_whole(disk, snapshot, tables):
            needed[shard] = snapshot.next_frame
        elif any(gap.start < snapshot.next_frame for gap in gaps):
            needed[shard] = snapshot.next_frame
            # Old frames still tell of the actors that were in the parts that are lost.
            for frame in frames:
                if frame.number < snapshot.next_frame:
                    records.apply(frame, {shard: tables})
            _load_what_is_left(disk, snapshot, tables)
            losses.add([shard], f"what was in the unreadable parts of {snapshot.name}")

    for frame in frames:
        lacking = [shard for shard, first in needed.items() if first <= frame.number]
        records.apply(frame, {shard: contents.shards[shard] for shard in lacking})
    for gap in gaps:
        hurt = [shard for shard, first in needed.items() if first < gap.stop]
        losses.add(hurt, f"the writes in frames {gap.start} to {gap.stop - 1} of the log")
    return contents


def _understood(records: Records, frame: Frame) -> bool:
    try:
        records.decode(frame)
    except _NOT_UNDERSTOOD:
        return False
    return True


def _gaps(numbers: list[int], end: int) -> list[range]:
    bounds = zip([-1, *numbers], [*numbers, end], strict=True)
    return [gap for before, after in bounds if (gap := range(before + 1, after))]


def _load_whole(disk: Disk, snapshot: Snapshot, tables: Tables) -> bool:
    """Leaves the tables empty if it cannot."""
    try:
        load_parts(tables, read_snapshot(disk, snapshot))
    except (Damage, *_NOT_UNDERSTOOD):
        for table in tables.values():
            table.clear()
        return False
    return True


def _load_what_is_left(disk: Disk, snapshot: Snapshot, tables: Tables) -> None:
    loaded: Tables = {kind: {} for kind in tables}
    for frame in frames_left(disk, snapshot.name):
        with suppress(*_NOT_UNDERSTOOD):
            load_parts(loaded, [cbor2.loads(frame.payload)])
    for kind, table in loaded.items():
        tables[kind].update(table)
