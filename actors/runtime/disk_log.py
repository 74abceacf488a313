"""The commit log of a server that runs alone: its own disk.

If a write fails or hangs, its commit is abandoned, and so are all until a new segment is open.
"""

import logging
from collections.abc import Awaitable, Callable

import trio

from tocsin.actors.refusals import Failed, Refusal
from tocsin.actors.runtime.clock import SECOND, Clock
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.hearing import STALL, Hearing
from tocsin.actors.runtime.journal import GATHER_SECONDS, Journal, storage_fault
from tocsin.persistence.store import Store

log = logging.getLogger(__name__)

HANG_SECONDS = 3
_RETRY_SECONDS = 1


class DiskLog:
    current = True

    def __init__(self, store: Store, clock: Clock, hearing: Hearing, journal: Journal) -> None:
        self.faults = 0
        self._store, self._clock, self._hearing, self._journal = store, clock, hearing, journal
        self._slow_write: Callable[[], Awaitable[None]] | None = None
        self._bell = Doorbell()

    @property
    def disk_works(self) -> bool:
        return self._journal.writable_since is not None

    def append(self, payload: bytes) -> bool:
        try:
            self._slow_write = self._store.append(payload)
        except Exception as error:
            self._abandon(error)
            return False
        if self._slow_write:
            self._bell.ring()
            return False
        return True

    async def start(self) -> None:
        self._store.leave_cluster()
        await self._open()

    async def _open(self) -> None:
        try:
            await self._store.start_segment()
        except OSError as error:
            if not self.faults:
                self._note_fault(error)
        else:
            self._journal.writable_since = self._clock.now()
            if self.faults:
                log.warning("the disk takes writes again")

    async def run(self) -> None:
        while True:
            while not self.disk_works:
                await trio.sleep(_RETRY_SECONDS)
                await self._open()
            await self._bell.wait()
            if write := self._slow_write:
                self._slow_write = None
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._give_up)
                    await self._finish(write)
                    nursery.cancel_scope.cancel()

    async def _finish(self, write: Callable[[], Awaitable[None]]) -> None:
        began = trio.current_time()
        try:
            await write()
        except Exception as error:
            if self.disk_works:
                self._abandon(error)
        else:
            if self.disk_works:
                self._journal.written(costly=trio.current_time() - began > GATHER_SECONDS)
            else:  # it was given up on, and undone
                self._store.disown_last_frame()

    async def _give_up(self) -> None:
        await trio.sleep(STALL / SECOND)
        with self._hearing.interrupted():  # a job that waits for its reply sends no further beat
            await trio.sleep(HANG_SECONDS - STALL / SECOND)
        await trio.lowlevel.checkpoint_if_cancelled()  # the write has returned in the same instant
        self._abandon(TimeoutError(f"a write has not returned in {HANG_SECONDS} s"))

    def _note_fault(self, error: OSError) -> None:
        log.error("writes are refused until the disk takes them again: %s", error)
        self.faults += 1

    def _abandon(self, error: Exception) -> None:
        refusal: Refusal = storage_fault()
        if isinstance(error, OSError):
            self._note_fault(error)
        else:
            log.error("a commit could not be stored", exc_info=error)
            refusal = Failed()
        self._bell.ring()
        self._journal.abandon(refusal, refusal)
