"""The list of files that make up the store. A file that it does not name does not count."""

import re
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct, convert, to_builtins
from msgspec.structs import replace

from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import (
    DRAFT_SUFFIX,
    FORMAT,
    Document,
    encode_document,
    read_document,
    replacing,
)
from tocsin.persistence.errors import Damage
from tocsin.persistence.fingerprints import Fingerprint, fingerprint, mark, was_replaced
from tocsin.persistence.frames import frame_at, marker_of

NAME, LOCK = "MANIFEST", "LOCK"
SEGMENT_PREFIX, SNAPSHOT_PREFIX = "log", "snapshot"
STORE_FILE = re.compile(rf"({SEGMENT_PREFIX}|{SNAPSHOT_PREFIX}-[0-9]+)-[0-9a-f]{{16}}")


class Segment(Struct, frozen=True):
    """Holds the frames from `first_frame` up to the next segment's; any more are void."""

    name: str
    first_frame: int
    size_bytes: int


class Snapshot(Struct, frozen=True):
    """One shard's actors, as they were before `next_frame`."""

    name: str
    next_frame: int
    size_bytes: int


class Manifest(Struct, frozen=True):
    segments: tuple[Segment, ...] = ()
    snapshots: tuple[Snapshot, ...] = ()  # one for each shard, in order, or none
    sealed_before: int | None = None  # the next frame, after a clean stop
    restored: bool = False  # a backup or a copy that has not been served yet
    format: int = FORMAT  # of all the files that it names
    member: bool = False  # all that it holds has come through a cluster's log

    @property
    def files(self) -> tuple[Segment | Snapshot, ...]:
        return self.snapshots + self.segments

    def names(self) -> set[str]:
        return {file.name for file in self.files}

    def segment_of(self, frame: int) -> Segment:
        return next(each for each in reversed(self.segments) if each.first_frame <= frame)


def store_files(disk: Disk) -> list[str]:
    """The segments and snapshots that are there, named by the manifest or not."""
    return [name for name in disk.names() if STORE_FILE.fullmatch(name)]


def read_manifest(disk: Disk) -> Manifest:
    """The manifest, `restored` if the files are copies; an empty one in a new directory."""
    document = read_document(disk, NAME)
    if document is None:
        if store_files(disk):
            raise Damage(NAME, 0, "the file is missing")
        return Manifest()
    manifest = convert(document.content | {"format": document.format}, Manifest)
    prints = convert(document.content.get("fingerprints", {}), dict[str, Fingerprint | None])
    replaced = {name for name, then in prints.items() if was_replaced(disk.path / name, then)}
    # A new lock file alone is no sign of a copy. Nor is an old manifest among newer segments,
    # which the reader reports as damage.
    if replaced <= {LOCK} or (replaced == {NAME} and newer_segment(disk, manifest)):
        return manifest
    return replace(manifest, restored=True)


def write_manifest(disk: Disk, manifest: Manifest) -> None:
    """With the fingerprints of itself, the lock and the last segment."""
    content = to_builtins(manifest)
    size_bytes = len(encode_document(Document(manifest.format, content)))
    with replacing(disk, NAME) as file:
        prints = {
            NAME: mark(disk.path / (NAME + DRAFT_SUFFIX), size_bytes),
            LOCK: mark(disk.path / LOCK),
            **{last.name: fingerprint(disk.path / last.name) for last in manifest.segments[-1:]},
        }
        content["fingerprints"] = to_builtins(prints)
        file.write(0, encode_document(Document(manifest.format, content)))


def mark_as_restored(disk: Disk) -> None:
    manifest = read_manifest(disk)
    if manifest.segments:
        write_manifest(disk, replace(manifest, restored=True))


def newer_segment(disk: Disk, manifest: Manifest) -> str | None:
    """A segment that the manifest does not name, and that was begun after its last."""
    last = manifest.segments[-1].first_frame if manifest.segments else -1
    for name in sorted(set(store_files(disk)) - manifest.names()):
        if name.startswith(SEGMENT_PREFIX):
            with suppress(FileNotFoundError):  # beside a running server
                frame = frame_at(disk.read(name), marker_of(name), 0)
                if frame and frame.number > last:
                    return name
    return None


def remove_unnamed(disk: Disk, candidates: Iterable[str]) -> None:
    """Remove those that the manifest does not name, once no crash can bring an older one back."""
    disk.sync_directory()
    for name in sorted(set(candidates) - read_manifest(disk).names()):
        disk.remove(name)
