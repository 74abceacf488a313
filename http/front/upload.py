"""A request's body on its way from Hypercorn. Quart would hold all of it, wanted or not."""

import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

import trio


class Upload:
    """Stands in for ASGI's `receive`, and keeps no more of the body than the route has use for."""

    def __init__(self, receive: Callable[[], Awaitable[Any]]) -> None:
        self._receive = receive
        self._tail, self._size = bytearray(), 0
        # Unbounded only for the few turns that routing takes.
        self._limit = self._kept = math.inf
        self._settled = trio.Event()

    async def receive(self) -> Any:
        """Quart hears of nothing but the client's leaving."""
        while (message := await self._receive())["type"] == "http.request":
            piece = message.get("body", b"")
            self._tail += piece
            self._size += len(piece)
            self._trim()
            if not message.get("more_body"):
                self._settled.set()
        return message

    @contextmanager
    def wanted(self, declared: int | None, limit: int, kept: int | None) -> Iterator[None]:
        """Keep the last `kept` bytes, or all, of a body within the limit; after the block, none."""
        self._limit = limit if (declared or 0) <= limit else -1
        self._kept = limit if kept is None else kept
        self._trim()
        try:
            yield
        finally:
            self._drop()

    async def read(self) -> bytes | None:
        """What is kept of the whole body; None as soon as it is known to be over the limit."""
        await self._settled.wait()
        return None if self._size > self._limit else bytes(self._tail)

    def _trim(self) -> None:
        if self._size > self._limit:
            self._drop()
        elif len(self._tail) > self._kept:
            del self._tail[: int(len(self._tail) - self._kept)]

    def _drop(self) -> None:
        self._limit = -1
        self._tail.clear()
        self._settled.set()
