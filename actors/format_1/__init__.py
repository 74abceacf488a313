"""Reads format 1, which release 0.1.0 wrote, and migrates a directory to the present format.

Its shapes are known only here. Each module converts one area's plain values, as CBOR gives them:

| Table   | By                 | Takes                     | Gives                               |
|---------|--------------------|---------------------------|-------------------------------------|
| RECORDS | an event's tag     | the event, tag first      | the present event; None drops it    |
| PARTS   | a kind's name      | a part of a snapshot      | the present part; None drops it     |
| FILES   | a file's name      | the document in that file | records: [actor's id, event] each   |

What has no converter is unchanged. The files lay beside the log; their records come after its last.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import cbor2
import msgspec

from tocsin.actors.format_1 import access, alerts, notifications, watches
from tocsin.actors.runtime.kind import SHARDS, Kind
from tocsin.actors.runtime.recovery import Records, recover
from tocsin.actors.runtime.snapshots import Tables, load_parts, snapshot_parts
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import FORMAT, read_document
from tocsin.persistence.errors import Damage, StorageError
from tocsin.persistence.frames import Frame
from tocsin.persistence.manifest import read_manifest
from tocsin.persistence.reader import read_snapshot
from tocsin.persistence.salvage import replace_store
from tocsin.persistence.store import Store

log = logging.getLogger(__name__)

_RECORDS = watches.RECORDS | notifications.RECORDS | alerts.RECORDS | access.RECORDS
_RECORDS["calendar.settled"] = lambda _: None
_PARTS = watches.PARTS | notifications.PARTS | alerts.PARTS | access.PARTS
_PARTS["calendar"] = lambda _: None
FILES = access.FILES | alerts.FILES


def present_frame(frame: Frame) -> Frame:
    records = _converted(cbor2.loads(frame.payload), lambda _, event: _RECORDS.get(event[0]))
    return frame._replace(payload=cbor2.dumps(list(records)))


def present_parts(parts: Iterable[Any]) -> Iterator[Any]:
    return _converted(parts, lambda name, _: _PARTS.get(name))


def _converted(pairs: Iterable[Any], converter_of: Callable[[Any, Any], Any]) -> Iterator[Any]:
    for key, value in pairs:
        convert = converter_of(key, value)
        if convert is None or (value := convert(value)) is not None:
            yield key, value


def file_as_frame(disk: Disk, name: str, number: int) -> Frame:
    document = read_document(disk, name)
    if document is None:
        raise Damage(name, 0, "the file is missing")
    return Frame(number, cbor2.dumps(FILES[name](document.content)), 0)


def load(kinds: Sequence[Kind[Any]], store: Store) -> dict[int, Tables]:
    """Every actor's state, from a store of any format."""
    if store.manifest.format == FORMAT:
        return recover(kinds, store, store.replay(), range(SHARDS))
    states: dict[int, Tables] = {shard: {kind: {} for kind in kinds} for shard in range(SHARDS)}
    first_frames = dict.fromkeys(states, 0)
    for shard, snapshot in enumerate(store.manifest.snapshots):
        first_frames[shard] = snapshot.next_frame
        load_parts(states[shard], present_parts(read_snapshot(store.disk, snapshot)))
    records = Records(kinds)
    for frame in map(present_frame, store.replay()):
        lacking = {shard: states[shard] for shard in states if first_frames[shard] <= frame.number}
        try:
            records.apply(frame, lacking)
        except msgspec.ValidationError as error:
            name = store.manifest.segment_of(frame.number).name
            raise Damage(name, frame.offset, f"a record is not understood ({error})") from None
    for name in FILES:
        records.apply(file_as_frame(store.disk, name, store.next_frame), states)
    return states


async def migrate(kinds: Sequence[Kind[Any]], store: Store) -> None:
    """Call it before the store is replayed. Until its manifest is replaced, nothing has changed."""
    disk = store.disk
    if store.manifest.format < FORMAT:
        log.info("migrating the data from format 1 to format %d", FORMAT)
        parts = [snapshot_parts(tables) for tables in load(kinds, store).values()]
        try:
            await replace_store(disk, parts, store.next_frame, store.manifest.restored)
        except OSError as error:
            raise StorageError(f"cannot migrate {disk.path} to format {FORMAT}: {error}") from error
        store.manifest = read_manifest(disk)
    if store.manifest.segments:
        remove_files(disk)


def remove_files(disk: Disk) -> None:
    """Once the store holds what they held. A crash may have left them, with the targets' URLs."""
    for name in disk.names():
        if name.removesuffix(".new") in FILES:
            disk.remove(name)
