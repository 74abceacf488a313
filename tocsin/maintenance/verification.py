"""Finds all that would stop a server from starting, where the server names only the first."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from tocsin.maintenance.directory import REGISTERS, Contents, check_register
from tocsin.persistence.disk import Disk
from tocsin.persistence.errors import Damage
from tocsin.persistence.manifest import read_manifest
from tocsin.persistence.reader import (
    check_manifest_is_latest,
    known_frames,
    read_segment,
    read_snapshot,
    segment_ends,
)
from tocsin.persistence.view import viewing


@contextmanager
def _noting(found: list[Damage]) -> Iterator[None]:
    try:
        yield
    except Damage as damage:
        if str(damage) not in map(str, found):
            found.append(damage)


def examine(disk: Disk) -> tuple[list[Damage], Contents | None]:
    """The first fault of each file, and the contents if the store can be loaded."""
    found: list[Damage] = []
    contents = None
    with _noting(found), viewing(disk.path) as view:
        manifest = view.manifest
        # A running server may have moved on since, and then newer files are no fault.
        outdated: list[Damage] = []
        with _noting(outdated):
            check_manifest_is_latest(disk, manifest)
        if outdated and read_manifest(disk) == manifest:
            found += outdated
        for snapshot in manifest.snapshots:
            with _noting(found):
                deque(read_snapshot(view, snapshot), maxlen=0)
        for segment, end in segment_ends(manifest):
            with _noting(found):
                deque(read_segment(view, segment, end, known_frames(manifest)), maxlen=0)
        if not found:
            contents = Contents.load(view)
    for name in REGISTERS:
        with _noting(found):
            check_register(disk, name)
    return found, contents
