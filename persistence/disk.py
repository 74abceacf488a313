"""Every file operation of the store, so that a simulated disk can stand in for all of them."""

import fcntl
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import trio

_Result = TypeVar("_Result")


def _sync(descriptor: int) -> None:
    if sys.platform == "darwin":  # where fsync stops at the drive's cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fsync(descriptor)


def open_private(path: Path, flags: int) -> int:
    """Open or create a file that only the directory's owner can read, even under sudo."""
    folder = path.parent.stat()
    descriptor = os.open(path, flags | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    if os.geteuid() == 0 and folder.st_uid != 0:
        os.fchown(descriptor, folder.st_uid, folder.st_gid)
    return descriptor


class File:
    """A file that is open for writing."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def write(self, offset: int, data: bytes) -> None:
        done = 0
        while done < len(data):
            done += os.pwrite(self._descriptor, data[done:], offset + done)

    def write_synced(self, offset: int, data: bytes) -> None:
        if sys.platform == "linux":
            done = 0
            while done < len(data):
                done += os.pwritev(self._descriptor, [data[done:]], offset + done, os.RWF_DSYNC)
        else:
            self.write(offset, data)
            self.sync()

    def sync(self) -> None:
        _sync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


class Disk:
    """One flat directory. A change to its names is durable only after `sync_directory`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def names(self) -> list[str]:
        return sorted(os.listdir(self.path))

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def create(self, name: str) -> File:
        return File(open_private(self.path / name, os.O_WRONLY | os.O_TRUNC))

    def reopen(self, name: str) -> File:
        return File(os.open(self.path / name, os.O_WRONLY))

    def rename(self, old: str, new: str) -> None:
        os.replace(self.path / old, self.path / new)

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def sync(self, name: str) -> None:
        descriptor = os.open(self.path / name, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)

    def sync_directory(self) -> None:
        self.sync(".")

    async def offload(self, work: Callable[[], _Result]) -> _Result:
        """Do slow file work without holding up requests."""
        return await trio.to_thread.run_sync(work, limiter=trio.CapacityLimiter(1))
