"""A disk that keeps only what POSIX promises, and fails or loses power at any step."""

import errno
import math
from pathlib import Path

import trio

from tocsin.persistence.disk import Disk

_SECTOR_BYTES = 32  # small, so that even a short frame can be torn


class Crash(BaseException):
    """The process is gone. Nothing in the product catches this."""


def _put(data, offset, piece):
    data.extend(bytes(max(offset - len(data), 0)))
    data[offset : offset + len(piece)] = piece


class _Inode:
    def __init__(self):
        self.cached, self.stored, self.dirty = bytearray(), bytearray(), []

    def store_some(self, writes, chance):
        """None, all or any of the sectors; a file may also grow without its data."""
        share = chance.choice((0, 0.5, 0.9, 1))
        for offset, data in writes:
            for start in range(0, len(data), _SECTOR_BYTES):
                if chance.random() < share:
                    _put(self.stored, offset + start, data[start : start + _SECTOR_BYTES])


class SimulatedFile:
    def __init__(self, disk, name, inode):
        self._disk, self._name, self._inode = disk, name, inode

    def write(self, offset, data):
        fails = self._disk.step("write", self._name)
        if fails:
            data = data[: self._disk.chance.randint(0, len(data))]
        _put(self._inode.cached, offset, data)
        self._inode.dirty.append((offset, data))
        if fails:
            raise OSError(errno.ENOSPC, "No space left on device")

    def write_synced(self, offset, data):
        self.write(offset, data)
        self._flush(len(self._inode.dirty) - 1)

    def sync(self):
        self._flush(0)

    def _flush(self, first):
        """As on Linux, pages whose sync has failed can still be read, and count as clean."""
        inode, fails = self._inode, self._disk.step("sync", self._name)
        writes, inode.dirty = inode.dirty[first:], inode.dirty[:first]
        if fails:
            inode.store_some(writes, self._disk.chance)
            raise OSError(errno.EIO, "Input/output error")
        for offset, data in writes:
            _put(inode.stored, offset, data)
        self._disk.step("synced", self._name, can_fail=False)

    def close(self):
        pass


class SimulatedDisk(Disk):
    def __init__(self, chance):
        super().__init__(Path("simulated"))
        self.chance = chance
        self.steps = self.hangs = 0
        self.crashed_at = None
        self._cached, self._stored, self._changes = {}, {}, []
        self.start()

    def start(self, crash_after=math.inf, fault_rate=0, slow=False, hang_rate=0):
        """Serve a new process."""
        self.crashed_at, self._crash_step = None, self.steps + crash_after
        self.hanging = False
        self._fault_rate, self._failing_until = fault_rate, 0
        self._slow, self._watch, self.hang_rate = slow, 0, hang_rate

    def fail_for(self, steps):
        self._failing_until = self.steps + steps + 1

    @property
    def failing(self):
        return self.steps < self._failing_until

    @property
    def crash_is_due(self):
        return self._crash_step < math.inf

    def stopwatch(self):
        self._watch += self._slow
        return self._watch

    def step(self, operation, name="", can_fail=True):
        """Whether the operation is to fail."""
        if not self.crashed_at and self.steps >= self._crash_step:
            self.crashed_at = f"{operation} {name.partition('-')[0]}".strip()
        if self.crashed_at:
            raise Crash
        self.steps += 1
        if self._fault_rate and self.chance.random() < self._fault_rate:
            self.fail_for(self.chance.choice((0, 0, 1, 5)))
        return can_fail and self.steps < self._failing_until

    def _attempt(self, operation, name=""):
        if self.step(operation, name):
            raise OSError(errno.EIO, "Input/output error")

    def lose_power(self):
        """Any of the unsynced changes may have reached the disk, whatever their order."""
        for change in self._changes:
            if self.chance.random() < 0.5:
                self._stored.update(change)
        self._changes = []
        self._stored = {name: inode for name, inode in self._stored.items() if inode}
        self._cached = dict(self._stored)
        for inode in self._stored.values():
            inode.store_some(inode.dirty, self.chance)
            inode.cached, inode.dirty = inode.stored.copy(), []

    def _change(self, change):
        self._changes.append(change)
        self._cached = {name: inode for name, inode in (self._cached | change).items() if inode}

    def names(self):
        return sorted(self._cached)

    def read(self, name):
        self.step("read", name, can_fail=False)
        if name not in self._cached:
            raise FileNotFoundError(name)
        return bytes(self._cached[name].cached)

    def create(self, name):
        self._attempt("create", name)
        self._change({name: _Inode()})
        return self.reopen(name)

    def reopen(self, name):
        return SimulatedFile(self, name, self._cached[name])

    def rename(self, old, new):
        self._attempt("rename", old)
        self._change({new: self._cached[old], old: None})

    def remove(self, name):
        self._attempt("remove", name)
        self._change({name: None})

    def sync_directory(self):
        self._attempt("sync directory")
        self._stored, self._changes = dict(self._cached), []

    async def offload(self, work):
        """Other tasks run before and after the work, which cannot be cancelled once begun."""
        await trio.lowlevel.checkpoint()
        try:
            return work()
        finally:
            for _ in range(0 if self.crashed_at else self.chance.choice((0, 1, 1, 4))):
                await trio.lowlevel.cancel_shielded_checkpoint()

    def attempt(self, work, seconds):
        """Now and then a write is late, or hangs for long enough to be given up on."""
        if self.chance.random() >= self.hang_rate:
            return work()

        async def late():
            self.hangs, self.hanging = self.hangs + 1, True
            await trio.sleep(self.chance.choice((0.1, 1, 2.99, 3, 4)))
            self.hanging = False
            work()

        return late
