"""Copies a store, checking every frame on the way."""

from collections.abc import Mapping
from contextlib import suppress

from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import write_file
from tocsin.persistence.frames import encode_frame, marker_of
from tocsin.persistence.manifest import NAME, Manifest, Segment, read_manifest, write_manifest
from tocsin.persistence.reader import known_frames, read_segment, read_snapshot, segment_ends


def back_up(source: Disk, target: Disk, documents: Mapping[str, bytes]) -> Manifest:
    """Into an empty directory. The manifest comes last, so half a copy refuses to start."""
    manifest = read_manifest(source)
    try:
        for snapshot in manifest.snapshots:
            for _ in read_snapshot(source, snapshot):
                pass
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
        for name, data in documents.items():
            write_file(target, name, data)
        target.sync_directory()
        copy = Manifest(tuple(segments), manifest.snapshots, next_frame, True, manifest.format)
        write_manifest(target, copy)
    except BaseException:
        with suppress(OSError):
            for name in target.names():
                if name.removesuffix(".new") in {NAME, *documents, *manifest.names()}:
                    target.remove(name)
        raise
    return copy
