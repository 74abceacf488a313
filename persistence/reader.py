"""Reads the store back, and tells a torn tail from damage.

| Where the run of good frames stops                    | Verdict   |
|-------------------------------------------------------|-----------|
| at the next segment's first frame, or at the seal     | its end   |
| before that                                           | damage    |
| last segment, no seal, an intact frame follows        | damage    |
| last segment, no seal, a snapshot holds later frames  | damage    |
| last segment, no seal, otherwise                      | torn tail |
| a file is missing, or shorter than the manifest says  | damage    |
"""

from collections.abc import Iterator
from typing import Any

import cbor2

from tocsin.persistence.disk import Disk
from tocsin.persistence.errors import Damage
from tocsin.persistence.frames import Frame, frame_at, intact_frames, marker_of
from tocsin.persistence.manifest import NAME, Manifest, Segment, Snapshot, newer_segment


def read_log(disk: Disk, manifest: Manifest) -> Iterator[Frame]:
    """Every committed frame that is still kept, in order."""
    for segment, end in segment_ends(manifest):
        yield from read_segment(disk, segment, end, known_frames(manifest))


def known_frames(manifest: Manifest) -> int:
    """All frames before this number were durable once, since a snapshot holds their effects."""
    return max((snapshot.next_frame for snapshot in manifest.snapshots), default=0)


def check_manifest_is_latest(disk: Disk, manifest: Manifest) -> None:
    """Under an old manifest, newer files would be removed as if a crash had left them."""
    if not manifest.restored and (name := newer_segment(disk, manifest)):
        raise Damage(NAME, 0, f"it is older than {name}")


def segment_ends(manifest: Manifest) -> list[tuple[Segment, int | None]]:
    """Each segment with the number of the frame after its last, where that is known."""
    ends = [*(segment.first_frame for segment in manifest.segments[1:]), manifest.sealed_before]
    return list(zip(manifest.segments, ends, strict=False))


def read_segment(disk: Disk, segment: Segment, end: int | None, known: int) -> Iterator[Frame]:
    data, marker = _read_whole(disk, segment), marker_of(segment.name)
    number, offset = segment.first_frame, 0
    while number != end:
        frame = frame_at(data, marker, offset)
        if frame is None or frame.number != number:
            if end is None and number >= known and not any(intact_frames(data, marker, offset)):
                return
            raise Damage(segment.name, offset, f"frame {number} cannot be read")
        yield frame
        number, offset = number + 1, frame.end


def read_snapshot(disk: Disk, snapshot: Snapshot) -> Iterator[Any]:
    """The parts that were given to `write_snapshot`."""
    data, marker = _read_whole(disk, snapshot), marker_of(snapshot.name)
    offset = 0
    while offset < snapshot.size_bytes:
        frame = frame_at(data, marker, offset)
        if frame is None or frame.number != snapshot.next_frame:
            raise Damage(snapshot.name, offset, "its checksum does not match")
        if frame.payload:
            yield cbor2.loads(frame.payload)
        offset = frame.end


def _read_whole(disk: Disk, file: Segment | Snapshot) -> bytes:
    try:
        data = disk.read(file.name)
    except FileNotFoundError:
        raise Damage(file.name, 0, "the file is missing") from None
    if len(data) < file.size_bytes:
        raise Damage(file.name, len(data), f"it should have {file.size_bytes} bytes")
    return data
