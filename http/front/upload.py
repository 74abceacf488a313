"""A request's body on its way from Hypercorn. Quart would hold all of it, wanted or not."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import trio

from tocsin.wire.output import OutputTail


class Upload:
    """Stands in for ASGI's `receive`, and keeps no more of the body than the route has use for."""

    def __init__(self, receive: Callable[[], Awaitable[Any]]) -> None:
        self._receive = receive
        self._kept: bytearray | OutputTail | None = None
        self._size = self._limit = 0
        self._routed, self._settled = trio.Event(), trio.Event()

    async def receive(self) -> Any:
        """Quart hears of nothing but the client's leaving."""
        await self._routed.wait()
        while (message := await self._receive())["type"] == "http.request":
            piece = message.get("body", b"")
            self._size += len(piece)
            if self._size > self._limit:
                self._drop()
            elif isinstance(self._kept, OutputTail):
                # A little gzip can be much work, so others get their turns in between.
                for _ in self._kept.feed_in_steps(piece):
                    await trio.lowlevel.checkpoint()
            elif self._kept is not None:
                self._kept += piece
            if not message.get("more_body"):
                self._settled.set()
        return message

    @contextmanager
    def wanted(
        self, declared: int | None, limit: int, into: bytearray | OutputTail | None
    ) -> Iterator[None]:
        """Put a body within the limit `into` that, or nowhere. After the block nothing is kept."""
        self._limit, self._kept = limit, into
        if (declared or 0) > limit:
            self._drop()
        self._routed.set()
        try:
            yield
        finally:
            self._drop()

    async def read(self) -> bytes | None:
        """What is kept of the whole body; None as soon as it is known to be over the limit."""
        await self._settled.wait()
        return self.so_far()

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
        self._settled.set()
