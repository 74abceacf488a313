"""Reads past damage, and replaces a store whole. Only for a directory that no server uses."""

import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import write_file
from tocsin.persistence.drafts import write_snapshot
from tocsin.persistence.frames import Frame, intact_frames, marker_of, new_name
from tocsin.persistence.manifest import (
    SEGMENT_PREFIX,
    SNAPSHOT_PREFIX,
    Manifest,
    Segment,
    Snapshot,
    remove_unnamed,
    store_files,
    write_manifest,
)
from tocsin.persistence.reader import segment_ends


def frames_left(disk: Disk, name: str) -> list[Frame]:
    try:
        return list(intact_frames(disk.read(name), marker_of(name)))
    except FileNotFoundError:
        return []


def log_left(disk: Disk, manifest: Manifest) -> Iterator[Frame]:
    """The committed frames that can still be read, in order."""
    for segment, end in segment_ends(manifest):
        frames = {frame.number: frame for frame in frames_left(disk, segment.name)}
        for number in sorted(frames):
            if segment.first_frame <= number and (end is None or number < end):
                yield frames[number]


def guess_manifest(disk: Disk, shards: int) -> Manifest:
    """Every segment that holds a frame, and each shard's best snapshot."""
    segments: list[tuple[int, int, Segment]] = []
    snapshots: dict[str, list[tuple[bool, int, Snapshot]]] = {}
    for name in store_files(disk):
        if frames := frames_left(disk, name):
            first, last = frames[0].number, frames[-1]
            if name.startswith(SEGMENT_PREFIX):
                # If two begin with the same frame, the older holds only a write that failed.
                written = (disk.path / name).stat().st_mtime_ns
                segments.append((last.number, written, Segment(name, first, 0)))
            else:
                # A whole snapshot ends in an empty frame. Any other must read as too short.
                size_bytes = last.end + bool(last.payload)
                rank = (not last.payload, first, Snapshot(name, first, size_bytes))
                snapshots.setdefault(name.rpartition("-")[0], []).append(rank)
    segments.sort(key=lambda each: (each[2].first_frame, each[0], each[1]))

    def best(prefix: str) -> Snapshot:
        if prefix not in snapshots:
            return Snapshot(f"{prefix}-{'0' * 16}", 0, 0)
        return max(snapshots[prefix], key=lambda each: each[:2])[2]

    prefixes = [f"{SNAPSHOT_PREFIX}-{shard}" for shard in range(shards)] if snapshots else []
    return Manifest(tuple(each[2] for each in segments), tuple(map(best, prefixes)))


def set_aside(disk: Disk, why: str, names: Iterable[str]) -> Path:
    """Copy these files into a new folder of the directory."""
    prefix = time.strftime(f"{why}-%Y%m%dT%H%M%SZ-", time.gmtime())
    aside = Disk(Path(tempfile.mkdtemp(prefix=prefix, dir=disk.path)))
    for name in names:
        write_file(aside, name, disk.read(name))
    aside.sync_directory()
    disk.sync_directory()
    return aside.path


async def replace_store(
    disk: Disk, shards: Sequence[Iterable[Any]], next_frame: int, restored: bool
) -> None:
    """Make these snapshots all that there is, in one step: a crash leaves the old or the new."""
    snapshots = [
        await write_snapshot(disk, new_name(f"{SNAPSHOT_PREFIX}-{shard}"), next_frame, parts)
        for shard, parts in enumerate(shards)
    ]
    segment = Segment(new_name(SEGMENT_PREFIX), next_frame, 0)
    write_file(disk, segment.name, b"")
    disk.sync_directory()
    write_manifest(disk, Manifest((segment,), tuple(snapshots), next_frame, restored))
    remove_unnamed(disk, store_files(disk))
    disk.sync_directory()
