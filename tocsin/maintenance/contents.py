"""A data directory's contents, checked and loaded without starting any actor."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import trio

from tocsin.actors import format_1
from tocsin.actors.access.audit import Author
from tocsin.actors.assembly import Actors
from tocsin.actors.limits import Limits
from tocsin.actors.notifications.names import OWN_ISSUER
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import SHARDS, AnyKind, Change, apply
from tocsin.actors.runtime.snapshots import Tables, snapshot_parts
from tocsin.actors.runtime.system import Runtime
from tocsin.persistence.directory import locked
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import read_document
from tocsin.persistence.errors import Damage, StorageError
from tocsin.persistence.manifest import NAME, Manifest, read_manifest, store_files
from tocsin.persistence.reader import (
    check_manifest_is_latest,
    known_frames,
    read_segment,
    read_snapshot,
    segment_ends,
)
from tocsin.persistence.salvage import replace_store
from tocsin.persistence.store import Store
from tocsin.persistence.view import View, viewing

_MAINTENANCE = Author(OWN_ISSUER, "tocsin")


class Contents:
    """Every actor's state, in tables that no index or timer follows."""

    def __init__(self) -> None:
        nowhere = View(Path(), Manifest(), ExitStack(), names=())
        self.actors = Actors(Runtime(Store(nowhere), Clock()), Limits())
        self.kinds = self.actors.kinds
        self.next_frame = 0
        self.restored = False

    @staticmethod
    def load(disk: Disk) -> "Contents":
        """Read it as a server would, so with the same errors."""
        contents, store = Contents(), Store(disk)
        states = format_1.load(contents.kinds, store, format_1.replay(store), range(SHARDS))
        for shard, tables in states.items():
            for kind, table in tables.items():
                kind.tables[shard] = table
        contents.next_frame, contents.restored = store.next_frame, store.manifest.restored
        return contents

    def shard(self, number: int) -> Tables:
        return {kind: kind.tables[number] for kind in self.kinds}

    def counts(self) -> str:
        actors = self.actors
        return (
            f"keys {actors.keys.count():,}, subscriptions {actors.subscriptions.count():,},"
            f" watches {actors.watches.count():,}"
        )

    def note(self, action: str) -> None:
        """Add the action to the audit trail."""
        audit, id, note = self.actors.audit.entry(_MAINTENANCE, action, "", "")
        for effect in audit.decide(id, audit.get(id), note, 0)[0]:
            if isinstance(effect, Change):
                change(audit, id, effect)

    def save(self, disk: Disk) -> None:
        """Replace all that the directory holds, in the present format."""
        parts = [snapshot_parts(self.shard(number)) for number in range(SHARDS)]
        trio.run(replace_store, disk, parts, self.next_frame, self.restored)
        format_1.remove_files(disk)


def shard_of(id: bytes) -> int:
    return id[-1] % SHARDS


def actors_of(kind: AnyKind) -> list[tuple[bytes, Any]]:
    return [actor for table in kind.tables for actor in table.items()]


def change(kind: AnyKind, id: bytes, change: Change) -> None:
    apply(kind, kind.tables[shard_of(id)], id, change)


def was_served(path: Path) -> bool:
    return path.is_dir() and bool((path / NAME).exists() or store_files(Disk(path)))


def existing(path: Path) -> Disk:
    """Refuses a mistyped path, and a newer format, before anything is touched."""
    if not was_served(path):
        raise StorageError(f"no server has used {path} as its data directory; check --data")
    with suppress(Damage):
        read_document(Disk(path), NAME)
    return Disk(path)


@contextmanager
def stopped(path: Path) -> Iterator[Disk]:
    disk = existing(path)
    with locked(path):
        yield disk


def examine(disk: Disk) -> tuple[list[Damage], Contents | None]:
    """The first fault of every file, and the contents if there is no fault."""
    found: list[Damage] = []
    with _noting(found), viewing(disk.path, format_1.FILES) as view:
        manifest = view.manifest
        with _noting(found):
            check_manifest_is_latest(disk, manifest)
        if found and read_manifest(disk) != manifest:
            found.clear()  # a running server has moved on, so newer files are no fault
        for snapshot in manifest.snapshots:
            with _noting(found):
                deque(read_snapshot(view, snapshot), maxlen=0)
        for segment, end in segment_ends(manifest):
            with _noting(found):
                deque(read_segment(view, segment, end, known_frames(manifest)), maxlen=0)
        for name in format_1.files_of(view, manifest):
            with _noting(found):
                format_1.file_as_frame(view, name, 0)
        if not found:
            contents = Contents.load(view)
            contents.restored = manifest.restored
            return found, contents
    return found, None


@contextmanager
def _noting(found: list[Damage]) -> Iterator[None]:
    try:
        yield
    except Damage as damage:
        found.append(damage)
