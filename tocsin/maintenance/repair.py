"""Turns a damaged directory into one that a server starts from, and says what that cost."""

import time
from collections.abc import Iterator

from tocsin.actors.runtime.kind import SHARDS
from tocsin.maintenance.directory import REGISTERS
from tocsin.maintenance.mending import mend
from tocsin.maintenance.rescue import Losses, rescue
from tocsin.maintenance.verification import examine
from tocsin.persistence.directory import locked_for_editing, prepare_directory
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import Document, write_document, write_file
from tocsin.persistence.manifest import NAME, read_manifest, store_files
from tocsin.persistence.salvage import guess_manifest


def repair(disk: Disk) -> Iterator[str]:
    """Does the work as it yields the report. After an interruption it can be run again."""
    found, contents = examine(disk)
    if not found:
        yield "Nothing is damaged, and nothing was changed."
        return
    yield from map(str, found)
    damaged = {damage.file for damage in found}
    # Without the manifest, which files count is a guess, so all are kept.
    yield from _set_aside(disk, damaged.union(store_files(disk) if NAME in damaged else ()))
    if contents is None:
        yield from _rebuild_the_store(disk, damaged)
    for name in sorted(damaged & REGISTERS.keys()):
        with locked_for_editing(disk.path):
            write_document(disk, name, Document(1, {}))
        yield f"Lost: all {REGISTERS[name]}."


def _set_aside(disk: Disk, names: set[str]) -> Iterator[str]:
    if present := sorted(names.intersection(disk.names())):
        aside = prepare_directory(
            disk.path / time.strftime("damaged-%Y%m%dT%H%M%SZ", time.gmtime())
        )
        for name in present:
            write_file(aside, name, disk.read(name))
        aside.sync_directory()
        yield f"Set aside in {aside.path}: {', '.join(present)}"


def _rebuild_the_store(disk: Disk, damaged: set[str]) -> Iterator[str]:
    losses = Losses()
    if NAME in damaged:
        manifest = guess_manifest(disk, SHARDS)
        losses.add(range(SHARDS), "the list of files, and with it any file that went too")
    else:
        manifest = read_manifest(disk)
        last = manifest.segments[-1].name
        if manifest.sealed_before is None and last in damaged:
            losses.add(range(SHARDS), f"any writes after the last readable frame of {last}")
    contents = rescue(disk, manifest, losses)
    resets = mend(contents, losses.shards)
    contents.save(disk)
    yield from (f"Lost: {line}." for line in losses.lines)
    if losses.lines:
        yield (
            "Keys, watches and subscriptions may be missing or out of date, and deleted ones may"
            f" be back. Subscriptions that must now reset: {resets:,}."
        )
    else:
        yield "No write was lost: other files held them all."
    yield f"Kept: {contents.counts()}."
