"""A server's hold on its directory: it notices when the files are no longer the ones it wrote."""

import os
import threading
from pathlib import Path

import trio

from tocsin.persistence.disk import Disk, File
from tocsin.persistence.errors import StorageError
from tocsin.persistence.manifest import LOCK, NAME

_CHECK_SECONDS = 0.5


class Displaced(OSError):
    """To the store it is a failed write, so nothing more is acknowledged."""


def _identity(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if path.name == LOCK:  # each new manifest touches it
        return (status.st_ino,)
    return status.st_ino, status.st_size, status.st_mtime_ns


class OwnedDisk(Disk):
    """Refuses every change once the directory, its lock or its manifest is removed or replaced.

    Make it while holding the lock.
    """

    def __init__(self, path: Path, lock_name: str) -> None:
        super().__init__(path)
        self._known = {name: _identity(path / name) for name in (lock_name, NAME)}
        self._renaming = threading.Lock()
        self._displaced: str | None = None

    def create(self, name: str) -> File:
        self._check()
        return _OwnedFile(self, name, super().create(name))

    def reopen(self, name: str) -> File:
        self._check()
        return super().reopen(name)

    def rename(self, old: str, new: str) -> None:
        self._check()
        with self._renaming:
            super().rename(old, new)
            if new in self._known:
                self._known[new] = _identity(self.path / new)

    def remove(self, name: str) -> None:
        self._check()
        super().remove(name)

    async def raise_once_displaced(self) -> None:
        while not self._displaced:
            await trio.sleep(_CHECK_SECONDS)
            try:
                await self.offload(self._check)
            except OSError:
                continue  # a disk that fails is the journal's to report
        raise StorageError(f"{self._displaced}; stopping, so as not to damage what is there")

    def _check(self) -> None:
        with self._renaming:
            changed = [
                name for name, known in self._known.items() if _identity(self.path / name) != known
            ]
        if changed or self._displaced:
            raise self.lose(*changed[:1])

    def lose(self, name: str = "") -> Displaced:
        self._displaced = self._displaced or (
            f"{self.path / name} was removed or replaced while the server ran"
        )
        return Displaced(self._displaced)


class _OwnedFile(File):
    """A synced write counts only if the file's name still leads to it."""

    def __init__(self, disk: OwnedDisk, name: str, file: File) -> None:
        super().__init__(file.descriptor)
        self._disk, self._name, self._path = disk, name, os.fspath(disk.path / name)
        self._inode = os.fstat(file.descriptor).st_ino

    def write_synced(self, offset: int, data: bytes) -> None:
        super().write_synced(offset, data)
        try:
            if os.stat(self._path).st_ino == self._inode:
                return
        except (FileNotFoundError, NotADirectoryError):
            pass
        raise self._disk.lose(self._name)
