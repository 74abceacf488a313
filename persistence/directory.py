"""The data directory: private to its owner, and served by one process at a time."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from tocsin.persistence import manifest
from tocsin.persistence.disk import Disk, open_private
from tocsin.persistence.errors import StorageError

_SERVER_LOCK, _EDIT_LOCK = "LOCK", "EDIT-LOCK"


def prepare_directory(path: Path) -> Disk:
    """Create the directory if need be, durably, and shut other users out of it."""
    try:
        missing = [folder for folder in (path, *path.absolute().parents) if not folder.exists()]
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in missing:
            Disk(folder.absolute().parent).sync_directory()
        if path.stat().st_mode & 0o077:
            names = set(os.listdir(path)) - {"lost+found"}
            if names and names.isdisjoint((_SERVER_LOCK, _EDIT_LOCK, manifest.NAME)):
                raise StorageError(
                    f"{path} holds other files, and a data directory is shut to other users;"
                    " name a new or empty folder"
                )
            path.chmod(0o700)
    except OSError as error:
        raise _unusable(path, error) from error
    return Disk(path)


@contextmanager
def locked(path: Path, name: str = _SERVER_LOCK, *, wait: bool = False) -> Iterator[None]:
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
