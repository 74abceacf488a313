"""Puts a backup in the place of a directory's data, and keeps that directory's revocations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tocsin.actors.access.revocations import Revocation
from tocsin.actors.runtime.kind import SHARDS
from tocsin.maintenance.backup import BESIDE_THE_STORE
from tocsin.maintenance.contents import Contents, actors_of, change, examine, existing, was_served
from tocsin.maintenance.credentials import (
    credentials,
    drop_revoked,
    hash_of_admin_token,
    leave_a_way_in,
)
from tocsin.maintenance.repair import Rescue
from tocsin.persistence.archives import reading_archive
from tocsin.persistence.directory import locked, prepare_directory
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import FORMAT, replace_file
from tocsin.persistence.errors import Damage, StorageError
from tocsin.persistence.manifest import NAME, read_manifest, store_files
from tocsin.persistence.salvage import set_aside
from tocsin.persistence.view import viewing
from tocsin.server.first_start import ADMIN_TOKEN_FILE


def restore(backup: Path, data: Path) -> Iterator[str]:
    """Does the work as it yields the report. After an interruption it can be run again."""
    if backup.resolve() == data.resolve():
        raise StorageError(f"{data} is the backup itself; to use it in place, just serve it")
    with _reading(backup) as source:
        contents, from_format_1 = Contents.load(source), read_manifest(source).format != FORMAT
        its_token = hash_of_admin_token(source)
        token_file = its_token and source.read(ADMIN_TOKEN_FILE)
    disk = existing(data) if was_served(data) else prepare_directory(data)
    with locked(data):
        if was_served(data):
            yield from _keep_revocations(contents, disk, from_format_1)
            names = {NAME, *BESIDE_THE_STORE, *store_files(disk)}.intersection(disk.names())
            yield f"What it replaces is set aside in {set_aside(disk, 'replaced', sorted(names))}"
        else:
            yield f"{data} held no data, so whatever was revoked after the backup is back."

        token = hash_of_admin_token(disk)
        if token_file and not (token and contents.actors.tokens.get(token)):
            replace_file(disk, ADMIN_TOKEN_FILE, token_file)
            token = its_token
        yield from leave_a_way_in(contents, token, range(SHARDS))
        contents.restored = True
        contents.note("data.restored")
        contents.save(disk)
    yield f"Restored: {contents.counts()}. Every subscription must reset."


@contextmanager
def _reading(backup: Path) -> Iterator[Disk]:
    """A folder or a tar file."""
    try:
        if not backup.is_dir():
            with backup.open("rb") as file, reading_archive(file, str(backup)) as archive:
                yield archive
        elif was_served(backup):
            with viewing(backup, BESIDE_THE_STORE) as view:
                yield view
        else:
            raise StorageError(f"{backup} is not a backup: it has no {NAME}")
    except Damage as damage:
        raise StorageError(f"in the backup, {damage}; nothing was changed") from None


def _keep_revocations(contents: Contents, disk: Disk, from_format_1: bool) -> Iterator[str]:
    found, present = examine(disk)
    complete = True
    if present is None:
        rescue = Rescue(disk, {damage.file for damage in found})
        present, complete = rescue.contents, not rescue.losses
    revocations = contents.actors.revocations
    for id, revocation in actors_of(present.actors.revocations):
        change(revocations, id, revocation)
    if from_format_1 and complete:
        _revoke_what_is_gone(contents, present, disk)
    if revoked := drop_revoked(contents):
        yield "These were revoked or removed after the backup, and stay so:"
        yield from map(str, revoked)
    if not complete and (doubtful := credentials(contents)):
        yield f"{disk.path} is damaged, so any of these may have been revoked or removed too:"
    elif doubtful := [each for each in credentials(contents) if not _has(present, each.id)]:
        yield f"These are back, and {disk.path} had no record of them:"
    yield from map(str, doubtful)


def _revoke_what_is_gone(contents: Contents, present: Contents, disk: Disk) -> None:
    """Revoke the backup's credentials that the directory lacks: format 1 kept no revocations.

    If the two have no credential in common, they are of different servers, and nothing follows.
    """
    earlier, remembered = credentials(contents), present.actors.revocations
    known = {each.id for each in credentials(present)} | {hash_of_admin_token(disk)}
    if any(each.id in known or remembered.get(each.id) for each in earlier):
        now = contents.actors.runtime.clock.wall()
        for each in earlier:
            if not _has(present, each.id) and not remembered.get(each.id):
                change(contents.actors.revocations, each.id, Revocation(each.name, now))


def _has(contents: Contents, id: bytes) -> bool:
    actors = contents.actors
    return any(kind.get(id) for kind in (actors.tokens, actors.grants, actors.targets))
