"""A data directory's contents, loaded without starting any actor."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import trio

from tocsin.actors import format_1
from tocsin.actors.alerts.targets import ALERTS_FILE
from tocsin.actors.assembly import Actors
from tocsin.actors.limits import Limits
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import SHARDS, Kind
from tocsin.actors.runtime.snapshots import Tables, snapshot_parts
from tocsin.actors.runtime.system import Runtime
from tocsin.http.access.records import ACCESS_FILE
from tocsin.persistence import manifest
from tocsin.persistence.directory import locked
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import read_document
from tocsin.persistence.errors import Damage, StorageError
from tocsin.persistence.salvage import replace_store
from tocsin.persistence.store import Store
from tocsin.persistence.view import View
from tocsin.server.first_start import ADMIN_TOKEN_FILE

# Each register, and what it holds.
REGISTERS = {ACCESS_FILE: "tokens and grants", ALERTS_FILE: "alert targets"}


class Contents:
    """Every actor's state, in tables that no index or timer follows."""

    def __init__(self) -> None:
        self.actors = Actors(
            Runtime(Store(View(Path(), manifest.Manifest(), ExitStack())), Clock()), Limits()
        )
        self.kinds = self.actors.kinds
        self.shards: dict[int, Tables] = {
            shard: {kind: kind.tables[shard] for kind in self.kinds} for shard in range(SHARDS)
        }
        self.next_frame = 0
        self.restored = False

    @staticmethod
    def load(disk: Disk) -> "Contents":
        """As a server would, and so with the same errors."""
        contents, store = Contents(), Store(disk)
        for shard, tables in format_1.load(
            contents.kinds, store, format_1.replay(store), range(SHARDS)
        ).items():
            contents.shards[shard] = tables
            for kind, table in tables.items():
                kind.tables[shard] = table
        contents.next_frame, contents.restored = store.next_frame, store.manifest.restored
        return contents

    def put(self, kind: Kind[Any], id: bytes, state: Any) -> None:
        if state is None:
            del kind.tables[id[-1] % SHARDS][id]
        else:
            kind.tables[id[-1] % SHARDS][id] = state

    def counts(self) -> str:
        actors = self.actors
        return (
            f"keys {actors.keys.count():,}, subscriptions {actors.subscriptions.count():,},"
            f" watches {actors.watches.count():,}"
        )

    def save(self, disk: Disk) -> None:
        parts = [snapshot_parts(tables) for tables in self.shards.values()]
        trio.run(replace_store, disk, parts, self.next_frame, self.restored)


def actors_of(kind: Kind[Any]) -> list[tuple[bytes, Any]]:
    return [actor for table in kind.tables for actor in table.items()]


def existing(path: Path) -> Disk:
    """Refuses a mistyped path, and a newer format, before anything is touched."""
    disk = Disk(path)
    if not path.is_dir() or not (manifest.NAME in disk.names() or manifest.store_files(disk)):
        raise StorageError(f"no server has used {path} as its data directory; check --data")
    for name in (manifest.NAME, *REGISTERS):
        with suppress(Damage):
            read_document(disk, name)
    return disk


@contextmanager
def stopped(path: Path) -> Iterator[Disk]:
    disk = existing(path)
    with locked(path):
        yield disk


def check_register(disk: Disk, name: str) -> None:
    if read_document(disk, name) is None:
        raise Damage(name, 0, "the file is missing")


def documents(disk: Disk) -> dict[str, bytes]:
    """The files that lie beside the store."""
    for name in REGISTERS:
        check_register(disk, name)
    names = set(disk.names()) & {*REGISTERS, ADMIN_TOKEN_FILE}
    return {name: disk.read(name) for name in sorted(names)}
