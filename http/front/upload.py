"""A request's body on its way from Hypercorn. Quart would hold all of it, wanted or not."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import trio

from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.wire.output import OutputTail


class Upload:
    """Keeps no more of the body than the route has use for."""

    def __init__(self) -> None:
        self._pieces: deque[bytes] = deque()
        self._kept: bytearray | OutputTail | None = None
        self._size, self._limit = 0, math.inf
        self._is_wanted = True  # until the route is known
        self._is_whole = False
        self._bell = Doorbell()

    def put(self, piece: bytes, *, is_last: bool) -> None:
        self._size, self._is_whole = self._size + len(piece), is_last
        if self._size > self._limit:
            self._drop()
        elif piece and self._is_wanted:
            self._pieces.append(piece)
        self._bell.ring()

    @contextmanager
    def wanted(
        self, declared: int | None, limit: int, into: bytearray | OutputTail | None
    ) -> Iterator[None]:
        """Put a body within the limit `into` that, or nowhere. After the block nothing is kept."""
        self._limit, self._kept, self._is_wanted = limit, into, into is not None
        if max(declared or 0, self._size) > limit:
            self._drop()
        try:
            yield
        finally:
            self._drop()

    async def read(self) -> bytes | None:
        """What is kept of the whole body; None as soon as it is known to be over the limit."""
        while not self.is_over:
            if not self._pieces:
                await self._bell.wait()
                continue
            piece = self._pieces.popleft()
            if isinstance(self._kept, OutputTail):
                await self._feed(self._kept, piece)
            elif self._kept is not None:
                self._kept += piece
        return self.so_far()

    async def _feed(self, tail: OutputTail, piece: bytes) -> None:
        """A little gzip can be much work, so others get their turns in between."""
        for _ in tail.feed_in_steps(piece):
            if self._is_whole:  # the signal counts, even if its sender has left
                await trio.lowlevel.cancel_shielded_checkpoint()
            else:
                await trio.lowlevel.checkpoint()

    @property
    def is_over(self) -> bool:
        """Whether there is nothing more to read, or no point in it."""
        return (self._is_whole and not self._pieces) or self._size > self._limit

    @property
    def is_output(self) -> bool:
        return isinstance(self._kept, OutputTail)

    def so_far(self) -> bytes | None:
        if self._size > self._limit:
            return None
        kept = self._kept
        return kept.text().encode() if isinstance(kept, OutputTail) else bytes(kept or b"")

    def _drop(self) -> None:
        self._limit, self._kept = -1, None
        self._pieces.clear()
