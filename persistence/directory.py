"""The data directory: private to its owner, and served by one process at a time."""

import errno
import fcntl
import logging
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tocsin.persistence import manifest
from tocsin.persistence.disk import Disk, open_private, owner_of
from tocsin.persistence.errors import StorageError

log = logging.getLogger(__name__)

_EDIT_LOCK = "EDIT-LOCK"
_OF_THE_VOLUME = {"lost+found", ".snapshot"}
_OUR_FILE = re.compile(
    rf"{manifest.STORE_FILE.pattern}|(MANIFEST|admin\.token|access|alerts)(\.new)?|(EDIT-)?LOCK"
    r"|control\.sock|(damaged|replaced)-[0-9]{8}T[0-9]{6}Z.*"
)


def prepare_directory(path: Path) -> Disk:
    """Create the directory if need be, durably, and shut other users out of it."""
    try:
        missing = [folder for folder in (path, *path.absolute().parents) if not folder.exists()]
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in missing:
            Disk(folder.absolute().parent).sync_directory()
        if path.stat().st_mode & 0o077:
            _make_private(path)
    except OSError as error:
        raise _unusable(path, error) from error
    return Disk(path)


def names_in(path: Path) -> set[str]:
    """Without those that a new volume comes with."""
    return set(os.listdir(path)) - _OF_THE_VOLUME


def _make_private(path: Path) -> None:
    """Shut the directory if it is ours, and the files in it either way.

    A Kubernetes volume belongs to root, and each mount opens its files to a group again.
    """
    names = names_in(path)
    if names and names.isdisjoint((manifest.LOCK, _EDIT_LOCK, manifest.NAME)):
        raise StorageError(
            f"{path} holds other files, and a data directory is shut to other users;"
            " name a new or empty folder"
        )
    status = path.stat()
    if status.st_uid == owner_of(path).st_uid and os.geteuid() in (0, status.st_uid):
        path.chmod(0o700)
    elif not os.access(path, os.W_OK | os.X_OK, effective_ids=True):
        raise PermissionError(errno.EACCES, "this user may not write to it")
    elif status.st_mode & stat.S_IWOTH:
        log.warning("every user can write to %s, and so replace the files in it", path)
    for name in filter(_OUR_FILE.fullmatch, names):
        with suppress(FileNotFoundError, PermissionError):  # removed meanwhile, or not ours
            mode = (path / name).lstat().st_mode
            if mode & 0o077 and not stat.S_ISLNK(mode):
                (path / name).chmod(mode & 0o700)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """For whoever has the log open. The kernel lets go when the process ends, however it ends."""
    with _open(path, manifest.LOCK) as lock_file, _open(path) as folder:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _in_use(path) from None
        try:  # lock the directory too, in case somebody removes the file
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _in_use(path) from None
        except OSError:
            pass  # NFS locks no directories
        yield


@contextmanager
def locked_for_editing(path: Path) -> Iterator[None]:
    """Waits for whoever holds it, unlike `locked`, which refuses."""
    with _open(path, _EDIT_LOCK) as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        yield


@contextmanager
def _open(path: Path, name: str | None = None) -> Iterator[int]:
    try:
        descriptor = open_private(path / name, os.O_RDWR) if name else os.open(path, os.O_RDONLY)
    except OSError as error:
        raise _unusable(path, error) from error
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _in_use(path: Path) -> StorageError:
    return StorageError(f"{path} is in use by another tocsin process")


def _unusable(path: Path, error: OSError) -> StorageError:
    return StorageError(f"cannot use {path} as the data directory: {error.strerror}")
