"""The list of files that make up the store. A file that it does not name does not count."""

from collections.abc import Iterable

from msgspec import Struct, convert, to_builtins

from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import FORMAT, Document, read_document, write_document
from tocsin.persistence.errors import Damage

NAME = "MANIFEST"
SEGMENT_PREFIX, SNAPSHOT_PREFIX = "log", "snapshot"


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
    restored: bool = False  # a backup that has not been served yet
    format: int = FORMAT  # of all the files that it names

    @property
    def files(self) -> tuple[Segment | Snapshot, ...]:
        return self.snapshots + self.segments

    def names(self) -> set[str]:
        return {file.name for file in self.files}

    def segment_of(self, frame: int) -> Segment:
        return next(each for each in reversed(self.segments) if each.first_frame <= frame)


def store_files(disk: Disk) -> list[str]:
    """The segments and snapshots that are there, named by the manifest or not."""
    prefixes = (f"{SEGMENT_PREFIX}-", f"{SNAPSHOT_PREFIX}-")
    return [name for name in disk.names() if name.startswith(prefixes) and _has_marker(name)]


def _has_marker(name: str) -> bool:
    marker = name.rpartition("-")[2]
    return len(marker) == 16 and not marker.strip("0123456789abcdef")


def read_manifest(disk: Disk) -> Manifest:
    """The manifest; an empty one in a directory that has never been served."""
    if document := read_document(disk, NAME):
        return convert(document.content | {"format": document.format}, Manifest)
    if store_files(disk):
        raise Damage(NAME, 0, "the file is missing")
    return Manifest()


def write_manifest(disk: Disk, manifest: Manifest) -> None:
    write_document(disk, NAME, Document(manifest.format, to_builtins(manifest)))


def remove_unnamed(disk: Disk, candidates: Iterable[str]) -> None:
    """Remove those that the manifest does not name, once no crash can bring an older one back."""
    disk.sync_directory()
    for name in sorted(set(candidates) - read_manifest(disk).names()):
        disk.remove(name)
