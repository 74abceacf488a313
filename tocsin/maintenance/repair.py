"""Turns a damaged directory into one that a server starts from, and says what that cost.

`Rescue` rebuilds the actors from what can still be read, and notes the shards that lack something.
`_mend` then makes the actors agree with each other again.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

import cbor2
from msgspec.structs import replace

from tocsin.actors import format_1
from tocsin.actors.notifications import channel_state, subscription_state, windows
from tocsin.actors.notifications.names import RESERVED_SOURCE
from tocsin.actors.notifications.shared_queue import SharedQueue
from tocsin.actors.runtime.kind import SHARDS, Event, Overwrite
from tocsin.actors.runtime.recovery import Records
from tocsin.actors.runtime.snapshots import Tables, load_parts
from tocsin.maintenance.contents import Contents, actors_of, change, examine, shard_of
from tocsin.maintenance.credentials import (
    credentials,
    drop_revoked,
    hash_of_admin_token,
    leave_a_way_in,
)
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import FORMAT
from tocsin.persistence.errors import Damage
from tocsin.persistence.frames import Frame
from tocsin.persistence.manifest import NAME, Manifest, Snapshot, read_manifest, store_files
from tocsin.persistence.reader import known_frames, read_snapshot
from tocsin.persistence.salvage import frames_left, guess_manifest, log_left, set_aside

_ALL = range(SHARDS)
# What decoding raises for a strange value, and `evolve` when earlier events are lost.
_MAKES_NO_SENSE = (
    cbor2.CBORError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    AssertionError,
)


def repair(disk: Disk) -> Iterator[str]:
    """Does the work as it yields the report. After an interruption it can be run again."""
    found, _ = examine(disk)
    if not found:
        yield "Nothing is damaged, and nothing was changed."
        return
    yield from map(str, found)
    damaged = {damage.file for damage in found}
    # Without the manifest, which files count is a guess, so all are kept.
    doubtful = damaged.union((*store_files(disk), *format_1.FILES) if NAME in damaged else ())
    if names := sorted(doubtful.intersection(disk.names())):
        yield f"Set aside in {set_aside(disk, 'damaged', names)}: {', '.join(names)}"

    rescue = Rescue(disk, damaged)
    contents = rescue.contents
    resets = _mend(contents, rescue.hurt)
    # Report before saving: once the repair is saved, a second run would find no loss to report.
    yield from (f"Lost: {loss}." for loss in rescue.losses)
    if rescue.hurt:
        yield (
            "Keys, watches, subscriptions, tokens, grants and alert targets may be missing or out"
            " of date, and deleted or revoked ones may be back. Subscriptions that must now reset:"
            f" {resets:,}."
        )
    elif not rescue.losses:
        yield "No write was lost: other files held them all."
    drop_revoked(contents)
    if unsure := [each for each in credentials(contents) if shard_of(each.id) in rescue.hurt]:
        yield "These are in force, but a lost write may have revoked, removed or changed them:"
        yield from map(str, unsure)
    yield from leave_a_way_in(contents, hash_of_admin_token(disk), rescue.hurt)
    contents.note("data.repaired")
    contents.save(disk)
    yield f"Kept: {contents.counts()}."


class Rescue:
    """Reads a directory of any format, past the damage in the named files."""

    def __init__(self, disk: Disk, damaged: Collection[str]) -> None:
        self.contents = Contents()
        self.losses: list[str] = []
        self.hurt: set[int] = set()  # the shards whose actors may lack something
        self._disk, self._records = disk, Records(self.contents.kinds)
        manifest = self._find_manifest(damaged)
        self._format, self.contents.restored = manifest.format, manifest.restored
        self._read_store(manifest)
        for name in format_1.files_of(disk, manifest):
            try:
                self._apply(self._records.decode(format_1.file_as_frame(disk, name, 0)), _ALL)
            except Damage:
                self.losses.append(f"all {format_1.HELD_IN[name]}")

    def _lose(self, shards: Iterable[int], what: str) -> None:
        if shards := set(shards):
            self.hurt |= shards
            self.losses.append(what)

    def _find_manifest(self, damaged: Collection[str]) -> Manifest:
        if NAME in damaged:
            self._lose(_ALL, "the list of files, and with it any file that went too")
            format = FORMAT if format_1.FILES.keys().isdisjoint(self._disk.names()) else 1
            return replace(guess_manifest(self._disk, SHARDS), format=format)
        manifest = read_manifest(self._disk)
        for last in manifest.segments[-1:]:
            if manifest.sealed_before is None and last.name in damaged:
                self._lose(_ALL, f"any writes after the last readable frame of {last.name}")
        return manifest

    def _read_store(self, manifest: Manifest) -> None:
        log = dict(self._understood(log_left(self._disk, manifest)))
        end = self.contents.next_frame = max(
            manifest.sealed_before or 0,
            known_frames(manifest),
            max(log, default=-1) + 1,
            *(segment.first_frame for segment in manifest.segments),
        )
        bounds = zip([-1, *log], [*log, end], strict=True)
        gaps = [gap for before, after in bounds if (gap := range(before + 1, after))]

        needed = dict.fromkeys(_ALL, 0)  # the first frame that each shard lacks
        for shard, snapshot in enumerate(manifest.snapshots):
            tables = self.contents.shard(shard)
            if self._load_whole(snapshot, tables):
                needed[shard] = snapshot.next_frame
            elif any(gap.start < snapshot.next_frame for gap in gaps):
                needed[shard] = snapshot.next_frame
                # Old frames still tell of the actors that were in the parts that are lost.
                for number, records in log.items():
                    if number < snapshot.next_frame:
                        self._apply(records, [shard])
                self._load_what_is_left(snapshot, tables)
                self._lose([shard], f"what was in the unreadable parts of {snapshot.name}")

        for number, records in log.items():
            self._apply(records, [shard for shard, first in needed.items() if first <= number])
        for gap in gaps:
            hurt = [shard for shard, first in needed.items() if first < gap.stop]
            self._lose(hurt, f"the writes in frames {gap.start} to {gap.stop - 1} of the log")

    def _understood(
        self, frames: Iterable[Frame]
    ) -> Iterator[tuple[int, list[tuple[bytes, Event]]]]:
        for frame in frames:
            with suppress(*_MAKES_NO_SENSE):
                yield (
                    frame.number,
                    self._records.decode(format_1.present_frame(self._format, frame)),
                )

    def _apply(self, records: Iterable[tuple[bytes, Event]], shards: Collection[int]) -> None:
        for id, event in records:
            if shard_of(id) in shards:
                try:
                    change(self._records.kind_of[type(event)], id, event)
                except _MAKES_NO_SENSE:
                    self.hurt.add(shard_of(id))

    def _load_whole(self, snapshot: Snapshot, tables: Tables) -> bool:
        """Leaves the tables empty if it cannot."""
        parts = format_1.present_parts(self._format, read_snapshot(self._disk, snapshot))
        try:
            load_parts(tables, parts)
        except (Damage, *_MAKES_NO_SENSE):
            for table in tables.values():
                table.clear()
            return False
        return True

    def _load_what_is_left(self, snapshot: Snapshot, tables: Tables) -> None:
        loaded: Tables = {kind: {} for kind in tables}
        for frame in frames_left(self._disk, snapshot.name):
            with suppress(*_MAKES_NO_SENSE):
                parts = format_1.present_parts(self._format, [cbor2.loads(frame.payload)])
                load_parts(loaded, parts)
        for kind, table in loaded.items():
            for id, state in table.items():
                change(kind, id, Overwrite(state))


def _mend(contents: Contents, hurt: Collection[int]) -> int:
    """Returns how many subscriptions have to reset."""
    channels, subscriptions = contents.actors.channels, contents.actors.subscriptions
    listeners: Counter[bytes] = Counter()
    resets = 0
    for id, state in actors_of(subscriptions):
        listeners[state.channel] += 1
        if channels.get(state.channel) is None:
            change(channels, state.channel, channel_state.Opened(state.active_at, state.scope))
        if not state.lost and _may_be_affected(id, state, hurt):
            change(subscriptions, id, subscription_state.Lost("repaired"))
            resets += 1
    for id, channel in actors_of(channels):
        if shard_of(id) in hurt:  # its events are in doubt, and its subscriptions have been reset
            channel = replace(channel, queue=SharedQueue.of([], channel.queue.end), stragglers={})
        if hurt and (window := channel.window):
            interrupt = windows.Interrupt("repaired", os.urandom(16))
            window = windows.changed(channel, window, interrupt, channel.last_used)
            channel = replace(channel, window=window)
        change(channels, id, Overwrite(replace(channel, listeners=listeners[id])))
    _keep_one_watch_for_each_key(contents)
    return resets


def _may_be_affected(
    id: bytes, state: subscription_state.Subscription, hurt: Collection[int]
) -> bool:
    if state.scope.source == RESERVED_SOURCE:
        return bool(hurt)  # any watch may have gone back, to reuse its revisions
    return shard_of(id) in hurt or shard_of(state.channel) in hurt


def _keep_one_watch_for_each_key(contents: Contents) -> None:
    """A watch whose removal was lost may share its key or id with the one that took its place."""
    watches, taken = contents.actors.watches, set[bytes | str]()
    for id, watch in sorted(
        actors_of(watches), key=lambda actor: (-actor[1].created_at, -actor[1].written_at)
    ):
        if watch.key in taken or watch.id in taken:
            change(watches, id, Overwrite(None))
        taken.update((watch.key, watch.id))
