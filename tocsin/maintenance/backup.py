"""Copies a store into an empty folder, checking every frame on the way."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from tocsin.actors import format_1
from tocsin.maintenance.contents import existing
from tocsin.persistence.archives import reading_archive
from tocsin.persistence.directory import names_in, prepare_directory
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import DRAFT_SUFFIX, write_file
from tocsin.persistence.errors import StorageError
from tocsin.persistence.frames import encode_frame, marker_of
from tocsin.persistence.manifest import NAME, Manifest, Segment, read_manifest, write_manifest
from tocsin.persistence.reader import known_frames, read_segment, read_snapshot, segment_ends
from tocsin.persistence.view import viewing
from tocsin.server.control_socket import CATCH_UP, Call, call_server
from tocsin.server.first_start import ADMIN_TOKEN_FILE

BESIDE_THE_STORE = (*format_1.FILES, ADMIN_TOKEN_FILE)


def back_up_directory(data: Path, dest: Path) -> Manifest:
    """It only reads, so it needs no server. A running member is first asked to catch up."""
    disk = existing(data)
    _require_empty(dest)
    if dest.resolve().is_relative_to(data.resolve()):
        raise StorageError(f"{dest} would be lost with {data}; name a folder outside it")
    reply = call_server(data, Call("", CATCH_UP, "")) if read_manifest(disk).member else None
    with viewing(data, BESIDE_THE_STORE) as view:
        copy = _copy(view, prepare_directory(dest))
    if reply and reply.status != 204:
        raise StorageError(
            f"the copy in {dest} is whole, but may lack the latest writes, as this member cannot"
            " catch up with a leader; back up another member"
        )
    return copy


def back_up_download(download: Callable[[IO[bytes]], None], dest: Path) -> Manifest:
    """`download` writes a server's archive to the file that it is given."""
    _require_empty(dest)
    target = prepare_directory(dest)
    with TemporaryFile(dir=dest) as file:
        download(file)
        file.seek(0)
        with reading_archive(file, "the server's answer") as archive:
            return _copy(archive, target)


def _require_empty(dest: Path) -> None:
    if dest.exists() and names_in(dest):
        raise StorageError(f"{dest} is not empty; name a new folder")


def _copy(source: Disk, target: Disk) -> Manifest:
    """The manifest comes last, so half a copy refuses to start."""
    manifest = read_manifest(source)
    beside = format_1.files_of(source, manifest)
    for name in beside:
        format_1.file_as_frame(source, name, 0)
    if ADMIN_TOKEN_FILE in source.names():
        beside.append(ADMIN_TOKEN_FILE)
    try:
        for snapshot in manifest.snapshots:
            deque(read_snapshot(source, snapshot), maxlen=0)
            write_file(target, snapshot.name, source.read(snapshot.name))
        segments, next_frame = [], 0
        for segment, end in segment_ends(manifest):
            frames = read_segment(source, segment, end, known_frames(manifest))
            marker = marker_of(segment.name)
            kept = [encode_frame(marker, frame.number, frame.payload) for frame in frames]
            write_file(target, segment.name, b"".join(kept))
            segments.append(Segment(segment.name, segment.first_frame, sum(map(len, kept))))
            next_frame = segment.first_frame + len(kept)
        target.sync_directory()
        for name in beside:
            write_file(target, name, source.read(name))
        target.sync_directory()
        copy = Manifest(tuple(segments), manifest.snapshots, next_frame, True, manifest.format)
        write_manifest(target, copy)
    except BaseException:
        with suppress(OSError):
            for name in target.names():
                if name.removesuffix(DRAFT_SUFFIX) in {NAME, *beside, *manifest.names()}:
                    target.remove(name)
        raise
    return copy
