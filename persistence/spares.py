"""Keeps the next blank segment ready, so that a roll-over waits for a manifest only."""

import logging
from functools import partial

import trio

from tocsin.persistence.disk import Disk, File
from tocsin.persistence.drafts import write_blank_segment
from tocsin.persistence.frames import new_name
from tocsin.persistence.manifest import SEGMENT_PREFIX

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5


class Spares:
    def __init__(self, disk: Disk, segment_bytes: int) -> None:
        self.ready: tuple[str, File] | None = None
        self._disk, self._segment_bytes = disk, segment_bytes
        self._being_written: set[str] = set()
        self._wanted = trio.Event()

    def names(self) -> set[str]:
        return self._being_written.union(self.ready[:1] if self.ready else ())

    def want(self) -> None:
        if self.ready is None:
            self._wanted.set()

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            try:
                await self.prepare()
            except OSError as error:
                log.warning("cannot prepare the next log segment: %s", error)
                await trio.sleep(_RETRY_SECONDS)
            self._wanted = trio.Event()

    async def prepare(self) -> tuple[str, File]:
        """It stays `ready` until the caller, having put it in the manifest, clears that."""
        if self.ready:
            return self.ready
        name = new_name(SEGMENT_PREFIX)
        self._being_written.add(name)
        try:
            write = partial(write_blank_segment, self._disk, name, self._segment_bytes)
            file = await self._disk.offload(write)
        finally:
            self._being_written.remove(name)
        if self.ready:  # another task needed one at the same time
            file.close()
        self.ready = self.ready or (name, file)
        return self.ready

    def close(self) -> None:
        if self.ready:
            self.ready[1].close()
            self.ready = None
