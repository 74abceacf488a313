"""Writes the files that the manifest will come to name: blank segments, and snapshots."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import cbor2
import trio

from tocsin.persistence.disk import Disk, File
from tocsin.persistence.frames import encode_frame, marker_of
from tocsin.persistence.manifest import Snapshot

# Synced piece by piece: a commit that shares the disk waits for one piece at most.
_PIECE_BYTES = 256 * 1024
# Linux caches one write as one folio, and a commit into a large folio is slower.
_ZEROS_PER_WRITE = 64 * 1024


@contextmanager
def _removed_on_failure(disk: Disk, name: str, file: File) -> Iterator[None]:
    try:
        yield
    except BaseException:
        with suppress(OSError):
            file.close()
        with suppress(OSError):
            disk.remove(name)
        raise


def write_blank_segment(disk: Disk, name: str, size_bytes: int) -> File:
    """Real zeros, so that a commit into them changes no metadata and needs one flush only."""
    file = disk.create(name)
    with _removed_on_failure(disk, name, file):
        for offset in range(0, size_bytes, _ZEROS_PER_WRITE):
            if offset and not offset % _PIECE_BYTES:
                file.sync()
            file.write(offset, bytes(min(_ZEROS_PER_WRITE, size_bytes - offset)))
        file.sync()
        disk.sync_directory()
    return file


async def write_snapshot(disk: Disk, name: str, next_frame: int, parts: Iterable[Any]) -> Snapshot:
    """One frame for each part, with other tasks run in between, then an empty one."""
    marker, size_bytes, piece = marker_of(name), 0, bytearray()
    file = await disk.offload(partial(disk.create, name))
    with _removed_on_failure(disk, name, file):
        for part in parts:
            piece += encode_frame(marker, next_frame, cbor2.dumps(part))
            if len(piece) >= _PIECE_BYTES:
                await disk.offload(partial(file.write_synced, size_bytes, bytes(piece)))
                size_bytes += len(piece)
                piece.clear()
            await trio.lowlevel.checkpoint()
        piece += encode_frame(marker, next_frame, b"")  # shows a repair that the file is whole

        def finish() -> None:
            file.write(size_bytes, bytes(piece))
            file.sync()
            disk.sync_directory()

        await disk.offload(finish)
    file.close()
    return Snapshot(name, next_frame, size_bytes + len(piece))
