"""The data directory: private to its owner, and served by one process at a time."""

import fcntl
import logging
import os
import re
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from tocsin.persistence import manifest
from tocsin.persistence.disk import Disk, open_private
from tocsin.persistence.errors import StorageError

log = logging.getLogger(__name__)

_EDIT_LOCK = "EDIT-LOCK"
_OF_THE_VOLUME = {"lost+found", ".snapshot"}
_OUR_FILE = re.compile(
    rf"{manifest.STORE_FILE.pattern}|(MANIFEST|admin\.token|access|alerts)(\.new)?|(EDIT-)?LOCK"
    r"|(damaged|replaced)-[0-9]{8}T[0-9]{6}Z.*"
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
    """But for what a freshly made volume has."""
    return set(os.listdir(path)) - _OF_THE_VOLUME


def _make_private(path: Path) -> None:
    names = names_in(path)
    if names and names.isdisjoint((manifest.LOCK, _EDIT_LOCK, manifest.NAME)):
        raise StorageError(
            f"{path} holds other files, and a data directory is shut to other users;"
            " name a new or empty folder"
        )
    try:
        path.chmod(0o700)
    except PermissionError:
        # Kubernetes leaves a volume to root, and opens it and all in it to a group at each mount.
        if not os.access(path, os.W_OK | os.X_OK, effective_ids=True):
            raise
        if path.stat().st_mode & stat.S_IWOTH:
            log.warning("every user can write to %s, and so replace the files in it", path)
    for name in filter(_OUR_FILE.fullmatch, names):
        with suppress(FileNotFoundError, PermissionError):  # compacted meanwhile; not ours to shut
            mode = (path / name).lstat().st_mode
            if mode & 0o077 and not stat.S_ISLNK(mode):
                (path / name).chmod(mode & 0o700)


@contextmanager
def locked(path: Path, name: str = manifest.LOCK, *, wait: bool = False) -> Iterator[None]:
    """Hold a lock that the kernel lets go of when the process ends, however it ends."""
    try:
        descriptor = open_private(path / name, os.O_RDWR)
    except OSError as error:
        raise _unusable(path, error) from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise StorageError(f"{path} is in use by another tocsin process") from None
        yield
    finally:
        os.close(descriptor)


def locked_for_editing(path: Path) -> AbstractContextManager[None]:
    """Editors of the registers take turns, whether or not a server runs."""
    return locked(path, _EDIT_LOCK, wait=True)


def _unusable(path: Path, error: OSError) -> StorageError:
    return StorageError(f"cannot use {path} as the data directory: {error.strerror}")
