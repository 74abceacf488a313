"""Every file operation of the store, so that a simulated disk can stand in for all of them."""

import fcntl
import os
import sys
import threading
import weakref
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TypeVar

import trio

_Result = TypeVar("_Result")

# One call in place of two. Not every system has it, nor every build of Python for Linux.
_SYNCED_WRITE: int = getattr(os, "RWF_DSYNC", 0)


def _sync(descriptor: int, only_data: bool = False) -> None:
    if sys.platform == "darwin":  # where fsync stops at the drive's cache
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        (os.fdatasync if only_data else os.fsync)(descriptor)


def open_private(path: Path, flags: int) -> int:
    """Open or create a file that only the server's user can read, even under sudo."""
    owner = owner_of(path.parent) if os.geteuid() == 0 else None
    descriptor = os.open(path, flags | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    if owner and owner.st_uid != 0:
        os.fchown(descriptor, owner.st_uid, owner.st_gid)
    return descriptor


def owner_of(folder: Path) -> os.stat_result:
    """A volume may be root's, and then its manifest shows who serves it."""
    status = folder.stat()
    if status.st_uid == 0:
        with suppress(FileNotFoundError):
            return (folder / "MANIFEST").lstat()
    return status


class File:
    """A file that is open for writing."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def write(self, offset: int, data: bytes) -> None:
        done = 0
        while done < len(data):
            done += os.pwrite(self.descriptor, data[done:], offset + done)

    def write_synced(self, offset: int, data: bytes) -> None:
        if _SYNCED_WRITE:
            done = 0
            while done < len(data):
                done += os.pwritev(self.descriptor, [data[done:]], offset + done, _SYNCED_WRITE)
        else:
            self.write(offset, data)
            _sync(self.descriptor, only_data=True)

    def sync(self) -> None:
        _sync(self.descriptor)

    def close(self) -> None:
        os.close(self.descriptor)


class _Helper:
    """A thread that stays ready. To hand it work takes a tenth of what a Trio thread takes."""

    def __init__(self) -> None:
        self.work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.outcomes: SimpleQueue[Exception | None] = SimpleQueue()
        threading.Thread(target=self._run, name="sync", daemon=True).start()

    def _run(self) -> None:
        while work := self.work.get():
            outcome = None
            try:
                work()
            except Exception as error:
                outcome = error
            del work  # or it would keep the disk, and so this thread, alive
            self.outcomes.put(outcome)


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

    def attempt(
        self, work: Callable[[], None], seconds: float
    ) -> Callable[[], Awaitable[None]] | None:
        """Do work that is usually quick, and block for it this long. One piece at a time.

        If it is not done by then, the result is a function that waits for it. It runs on another
        thread, because a disk can hang, and the server must then still be able to say so.
        """
        helper = self._helper
        helper.work.put(work)
        try:
            error = helper.outcomes.get(timeout=seconds)
        except Empty:
            return self._wait_for_the_helper
        if error:
            raise error
        return None

    async def _wait_for_the_helper(self) -> None:
        if error := await self.offload(self._helper.outcomes.get):
            raise error

    @cached_property
    def _helper(self) -> _Helper:
        helper = _Helper()
        weakref.finalize(self, helper.work.put, None)
        return helper
