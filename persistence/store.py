"""The commit log and its snapshots, for the one process that holds the directory's lock."""

import math
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import trio
from msgspec.structs import replace

from tocsin.persistence.disk import Disk, File
from tocsin.persistence.drafts import write_snapshot
from tocsin.persistence.frames import Frame, encode_frame, marker_of, new_name
from tocsin.persistence.manifest import (
    SNAPSHOT_PREFIX,
    Manifest,
    Segment,
    read_manifest,
    remove_unnamed,
    store_files,
    write_manifest,
)
from tocsin.persistence.reader import check_manifest_is_latest, read_log
from tocsin.persistence.spares import Spares

SEGMENT_BYTES = 8 * 1024 * 1024
# To switch tasks costs more than to block for a quick sync; a slow one must not hold up reads.
_QUICK_SYNC_SECONDS = 0.001
_SECONDS_PER_BYTE = 5e-9  # a large frame takes longer on a quick disk too
_PATIENCE_SECONDS = 0.02
# A write that is not blocked for must share the interpreter, so on a busy server it seems slow
# whatever the disk. One in this many is therefore blocked for, as long as a quick one may take.
_FRAMES_PER_PROBE = 32

# Gives one shard's state: the first frame that it lacks, and the parts of its snapshot.
Capture = Callable[[], tuple[int, Iterable[Any]]]


@dataclass(frozen=True)
class StoreStatistics:
    frames: int
    written_bytes: int
    snapshots: int
    disk_bytes: int


class Store:
    """Call `replay`, then `start_segment`, then `append`, one call at a time.

    After any OSError from those two, only `start_segment` may be called. It disowns whatever
    the failed write left behind, so nothing is ever written after a doubtful frame.
    """

    def __init__(
        self,
        disk: Disk,
        segment_bytes: int = SEGMENT_BYTES,
        stopwatch: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.disk = disk
        self.manifest = read_manifest(disk)
        self.next_frame = 0
        # Held to change the manifest, and to read files that a change might remove.
        self.lock = trio.Lock()
        self.on_sync: Callable[[float], None] | None = None
        self._segment_bytes, self._stopwatch = segment_bytes, stopwatch
        self._doubtful: Frame | None = None
        self._file: File | None = None
        self._marker, self._offset = b"", 0
        self._spares = Spares(disk, segment_bytes)
        self._drafts: set[str] = set()
        self._grown, self._awaited_bytes = trio.Event(), math.inf
        self._usual_sync_seconds = self._last_sync_seconds = 0.0
        self._frames = self._written_bytes = self._snapshots = 0
        # Blank space counts too, or restarts would pile up segments.
        self._bytes_since_snapshot = sum(segment.size_bytes for segment in self.manifest.segments)

    def replay(self) -> Iterator[Frame]:
        """Every kept frame. Reading to the end finds the number of the next."""
        manifest = self.manifest
        check_manifest_is_latest(self.disk, manifest)
        if manifest.segments:
            self.next_frame = manifest.segments[-1].first_frame
        for frame in read_log(self.disk, manifest):
            if frame.number == self.next_frame:
                self.next_frame += 1
                self._doubtful = frame if manifest.sealed_before is None else None
            yield frame

    @property
    def last_frame_in_doubt(self) -> bool:
        """The process before did not stop cleanly, and this one has not synced its last frame."""
        return self._doubtful is not None

    def reread(self) -> Iterator[Frame]:
        """The frames committed so far, for a caller that holds `lock`."""
        return read_log(self.disk, replace(self.manifest, sealed_before=self.next_frame))

    def append(self, payload: bytes) -> Callable[[], Awaitable[None]] | None:
        """Make one frame durable: at once, or else by the time that the result has been awaited."""
        is_slow = self._usual_sync_seconds >= _QUICK_SYNC_SECONDS
        if (is_slow and self._frames % _FRAMES_PER_PROBE) or self._should_roll_over():
            return partial(self._append_slowly, payload)
        frame = encode_frame(self._marker, self.next_frame, payload)
        patience = _QUICK_SYNC_SECONDS if is_slow else _PATIENCE_SECONDS
        write = partial(self._write, frame)
        if unfinished := self.disk.attempt(write, patience + len(frame) * _SECONDS_PER_BYTE):
            return partial(self._finish, frame, unfinished)
        if is_slow:
            self._usual_sync_seconds = self._last_sync_seconds - len(frame) * _SECONDS_PER_BYTE
        self._count(frame)
        return None

    async def _append_slowly(self, payload: bytes) -> None:
        if self._should_roll_over():
            await self.start_segment()
        frame = encode_frame(self._marker, self.next_frame, payload)
        await self._finish(frame, partial(self.disk.offload, partial(self._write, frame)))

    async def _finish(self, frame: bytes, write: Callable[[], Awaitable[None]]) -> None:
        await write()
        self._count(frame)

    def disown_last_frame(self) -> None:
        """Treat the append that has just returned as one that failed."""
        self.next_frame -= 1

    def _should_roll_over(self) -> bool:
        # Without a spare the file grows instead, which is slower but holds nobody up.
        full = self._offset > self._segment_bytes - self._segment_bytes // 64
        return full and self._spares.ready is not None and not self.lock.locked()

    def _count(self, frame: bytes) -> None:
        seconds = self._last_sync_seconds
        self.next_frame += 1
        self._offset += len(frame)
        self._grow(len(frame))
        if self._offset * 2 > self._segment_bytes:
            self._spares.want()
        for_any_size = seconds - len(frame) * _SECONDS_PER_BYTE
        self._usual_sync_seconds += (for_any_size - self._usual_sync_seconds) / 16
        self._frames += 1
        self._written_bytes += len(frame)
        if self.on_sync:
            self.on_sync(seconds)

    def _grow(self, size_bytes: int) -> None:
        self._bytes_since_snapshot += size_bytes
        if self._bytes_since_snapshot >= self._awaited_bytes:
            self._grown.set()

    def _write(self, frame: bytes) -> None:
        assert self._file is not None
        started = self._stopwatch()
        self._file.write_synced(self._offset, frame)
        self._last_sync_seconds = self._stopwatch() - started

    async def start_segment(self) -> None:
        """End the current segment before `next_frame`, and go on in a blank one."""
        async with self.lock:
            if not self.manifest.segments:
                # Segments without a manifest mean damage, so an empty one comes first.
                await self._install(self.manifest)
            elif not self._marker:
                await self._remove_unnamed()  # what a crash left may be what fills the disk
                await self.disk.offload(self._secure_last_frame)
            self._close_segment()
            name, file = await self._spares.prepare()
            segments = (
                *self.manifest.segments,
                Segment(name, self.next_frame, self._segment_bytes),
            )
            await self._install(replace(self.manifest, segments=segments, sealed_before=None))
            if self._marker:
                self._grow(max(self._segment_bytes - self._offset, 0))
            self._spares.ready = None
            self._file, self._marker, self._offset = file, marker_of(name), 0

    def _secure_last_frame(self) -> None:
        """The process before may have left it in the page cache alone, and a sync would not do:
        after a failed one, Linux holds the pages to be clean.
        """
        if frame := self._doubtful:
            name = self.manifest.segments[-1].name
            data = encode_frame(marker_of(name), frame.number, frame.payload)
            with closing(self.disk.reopen(name)) as file:
                file.write_synced(frame.offset, data)
            self._doubtful = None

    async def keep_a_spare(self) -> None:
        """Have the next segment ready before the current one is full."""
        await self._spares.run()

    def bytes_before_this_segment(self) -> int:
        """The most that a snapshot could free."""
        return sum(file.size_bytes for file in self.manifest.files[:-1])

    async def grown_to(self, size_bytes: int) -> None:
        """Wait until the log has grown by this much since the last snapshot."""
        self._grown, self._awaited_bytes = trio.Event(), size_bytes
        if self._bytes_since_snapshot < size_bytes:
            await self._grown.wait()

    async def snapshot(self, shards: Sequence[Capture]) -> None:
        """Write each shard's snapshot in turn, then let go of the files that they replace."""
        names = [new_name(f"{SNAPSHOT_PREFIX}-{shard}") for shard in range(len(shards))]
        covered_bytes, snapshots = self._bytes_since_snapshot, []
        if self._doubtful:
            async with self.lock:
                await self.disk.offload(self._secure_last_frame)
        self._drafts.update(names)
        try:
            for name, capture in zip(names, shards, strict=True):
                snapshots.append(await write_snapshot(self.disk, name, *capture()))
            needed = min(snapshot.next_frame for snapshot in snapshots)
            async with self.lock:
                old = self.manifest.segments
                kept = [each for each, later in pairwise(old) if later.first_frame > needed]
                segments = (*kept, *old[-1:])
                await self._install(
                    replace(self.manifest, segments=segments, snapshots=tuple(snapshots))
                )
            self._bytes_since_snapshot -= covered_bytes
            self._snapshots += 1
        finally:
            self._drafts.difference_update(names)
            # After a failure these are the new files: on a full disk, the log needs the room more.
            with suppress(OSError):
                async with self.lock:
                    await self._remove_unnamed()

    async def clear_restored_mark(self) -> None:
        async with self.lock:
            await self._install(replace(self.manifest, restored=False))

    async def join_cluster(self) -> None:
        async with self.lock:
            await self._install(replace(self.manifest, member=True, restored=False))

    def leave_cluster(self) -> None:
        """Served alone, a member's data is a restored copy. `start_segment` records that."""
        if self.manifest.member:
            self.manifest = replace(self.manifest, member=False, restored=True)

    @property
    def appending(self) -> bool:
        return self._file is not None

    async def seal(self) -> None:
        """Record a clean stop, after which a bad last frame is damage and not a torn tail."""
        async with self.lock:
            await self._install(replace(self.manifest, sealed_before=self.next_frame))
            self.close()
            await self._remove_unnamed()

    def close(self) -> None:
        self._close_segment()
        self._spares.close()

    def _close_segment(self) -> None:
        file, self._file = self._file, None
        if file:
            with suppress(OSError):  # all that counts in it has been synced
                file.close()

    async def _install(self, manifest: Manifest) -> None:
        await self.disk.offload(partial(write_manifest, self.disk, manifest))
        self.manifest = manifest

    async def _remove_unnamed(self) -> None:
        """After a failed `_install`, the manifest on disk may be either one: both are spared."""
        in_use = self.manifest.names() | self._drafts | self._spares.names()
        unnamed = set(store_files(self.disk)) - in_use
        await self.disk.offload(partial(remove_unnamed, self.disk, unnamed))

    def statistics(self) -> StoreStatistics:
        return StoreStatistics(
            self._frames,
            self._written_bytes,
            self._snapshots,
            sum(file.size_bytes for file in self.manifest.files),
        )
