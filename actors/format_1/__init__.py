"""Reads format 1, which release 0.1.0 wrote, and migrates a directory to the present format.

Only this package knows its shapes. The converters work on plain values, as CBOR gives them, and
what has no converter is unchanged.

| Table   | By                 | Converts                                                       |
|---------|--------------------|----------------------------------------------------------------|
| RECORDS | an event's tag     | the event, tag first                                           |
| PARTS   | a kind's name      | a part of a snapshot                                           |
| FILES   | a file's name      | its document, into records that count as the log's last frame  |
"""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import cbor2

from tocsin.actors import timekeeper
from tocsin.actors.format_1 import notifications, watches
from tocsin.actors.format_1.files import FILES as FILES
from tocsin.actors.runtime.kind import SHARDS, AnyKind
from tocsin.actors.runtime.recovery import recover
from tocsin.actors.runtime.snapshots import Tables, snapshot_parts
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import DRAFT_SUFFIX, FORMAT, read_document
from tocsin.persistence.errors import Damage, StorageError
from tocsin.persistence.frames import Frame
from tocsin.persistence.manifest import (
    NAME,
    Manifest,
    read_manifest,
    remove_unnamed,
    store_files,
    write_manifest,
)
from tocsin.persistence.salvage import replace_store
from tocsin.persistence.store import Store

log = logging.getLogger(__name__)

HELD_IN = {"access": "tokens and grants", "alerts": "alert targets"}


def _reading(settled: list[Any]) -> list[Any]:
    """The timekeeper has taken the place of the calendar actor."""
    return ["time.read", settled[1], 0, 0, [], True]


def _readings(part: Any) -> Any:
    return [(timekeeper.ID, _reading(state)) for _, state in part]


_RECORDS = notifications.RECORDS | watches.RECORDS | {"calendar.settled": _reading}
_PARTS = notifications.PARTS | watches.PARTS | {"calendar": _readings}
_RENAMED_KINDS = {"calendar": "time", "ledger": "idempotency"}
_RENAMED_IDS = {b"calendar": timekeeper.ID}


def present_frame(format: int, frame: Frame) -> Frame:
    if format == FORMAT:
        return frame
    records = [
        (_RENAMED_IDS.get(id, id), _RECORDS[event[0]](event) if event[0] in _RECORDS else event)
        for id, event in cbor2.loads(frame.payload)
    ]
    return frame._replace(payload=cbor2.dumps(records))


def present_parts(format: int, parts: Iterable[Any]) -> Iterable[Any]:
    if format == FORMAT:
        return parts
    return (
        (_RENAMED_KINDS.get(kind, kind), _PARTS[kind](part) if kind in _PARTS else part)
        for kind, part in parts
    )


def files_of(disk: Disk, manifest: Manifest) -> list[str]:
    """The files beside the log that must be read. A directory that was served has them all."""
    if manifest.format == FORMAT:
        return []
    return [name for name in FILES if manifest.segments or name in disk.names()]


def file_as_frame(disk: Disk, name: str, number: int) -> Frame:
    document = read_document(disk, name)
    if document is None:
        raise Damage(name, 0, "the file is missing")
    return Frame(number, cbor2.dumps(FILES[name](document.content)), 0)


def replay(store: Store) -> Iterator[Frame]:
    """The frames of a store of any format, in the present one."""
    manifest, disk = store.manifest, store.disk
    yield from map(partial(present_frame, manifest.format), store.replay())
    for name in files_of(disk, manifest):
        yield file_as_frame(disk, name, store.next_frame)


def load(
    kinds: Sequence[AnyKind], store: Store, frames: Iterable[Frame], shards: Collection[int]
) -> dict[int, Tables]:
    """As `recover`, from a store of any format."""
    return recover(kinds, store, frames, shards, partial(present_parts, store.manifest.format))


async def migrate(kinds: Sequence[AnyKind], store: Store) -> None:
    """Call it before the store is replayed. A crash before the new manifest changes nothing."""
    disk = store.disk
    try:
        if NAME not in disk.names() and not FILES.keys().isdisjoint(disk.names()):
            store.manifest = Manifest(format=1)  # tokens or targets were made, but never served
            write_manifest(disk, store.manifest)
        if store.manifest.format != FORMAT:
            await _rewrite(kinds, store)
    except OSError as error:
        raise StorageError(f"cannot migrate {disk.path} to format {FORMAT}: {error}") from error
    with suppress(OSError):  # the next start tries again
        remove_files(disk)


async def _rewrite(kinds: Sequence[AnyKind], store: Store) -> None:
    log.info("migrating the data from format 1 to format %d", FORMAT)
    disk, states = store.disk, load(kinds, store, replay(store), range(SHARDS))
    remove_unnamed(disk, store_files(disk))  # the drafts of an attempt that failed
    parts = [snapshot_parts(tables) for tables in states.values()]
    await replace_store(disk, parts, store.next_frame, store.manifest.restored)
    store.manifest = read_manifest(disk)


def remove_files(disk: Disk) -> None:
    """Beside a store of the present format they are stale, and hold the targets' URLs."""
    if names := [name for name in disk.names() if name.removesuffix(DRAFT_SUFFIX) in FILES]:
        disk.sync_directory()  # so that no power cut brings back a manifest that needs them
        for name in names:
            disk.remove(name)
