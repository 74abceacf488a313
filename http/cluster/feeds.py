"""The leader's end of a reply that comes in pieces: a stream, or a download."""

import logging
import math
from contextlib import aclosing
from typing import TYPE_CHECKING

import trio

from tocsin.actors.refusals import Refusal
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.http.cluster.messages import End, Piece
from tocsin.http.exchange import SEND_SECONDS, Request
from tocsin.http.replies import Download, LiveBody

if TYPE_CHECKING:
    from tocsin.http.cluster.leader import Forwarder

log = logging.getLogger(__name__)


class Feed:
    """The rest of a reply, sent as fast as the client takes it. It keeps its request's seat."""

    def __init__(self, forwarder: "Forwarder", number: int, request: Request) -> None:
        self._forwarder, self._number = forwarder, number
        self._seat, request.seat = request.seat, None
        self._credit = 0
        self._wanted_by = trio.current_time() + SEND_SECONDS  # the deadline for more credit

    def credit(self, size: int) -> None:
        self._credit += size
        self._wanted_by = math.inf

    def is_overdue(self) -> bool:
        return trio.current_time() > self._wanted_by

    def send(self, data: bytes) -> bool:
        self._forwarder.tunnel.send(Piece(self._number, data))
        self._credit -= len(data)
        return self._credit > 0

    def finish(self, data: bytes | None) -> None:
        self._forwarder.tunnel.send(End(self._number, data))
        self.stop()

    def close(self) -> None:
        self.finish(None)

    def stop(self) -> None:
        self._forwarder.forget(self._number, self._seat)


class StreamFeed(Feed):
    """The `Outlet` to which the leader's hub writes a stream."""

    def __init__(
        self, forwarder: "Forwarder", number: int, request: Request, stream: LiveBody
    ) -> None:
        super().__init__(forwarder, number, request)
        self._stream, self._started = stream, False

    def credit(self, size: int) -> None:
        was_full = self._credit <= 0
        super().credit(size)
        if not self._started:
            self._started = True
            self._stream.start(self)
        elif was_full and self._credit > 0:
            self._stream.drained()

    def finish(self, data: bytes | None) -> None:
        if self._forwarder.is_served():
            super().finish(data)
        else:  # it goes on at the next leader
            self.stop()

    def stop(self) -> None:
        super().stop()
        self._stream.stop()


class DownloadFeed(Feed):
    def __init__(self, forwarder: "Forwarder", number: int, request: Request) -> None:
        super().__init__(forwarder, number, request)
        self._bell, self._running = Doorbell(), trio.CancelScope()

    def credit(self, size: int) -> None:
        super().credit(size)
        self._bell.ring()

    def stop(self) -> None:
        super().stop()
        self._running.cancel()

    async def run(self, download: Download) -> None:
        with self._running:
            try:
                async with aclosing(download.pieces) as pieces:
                    await self._wait_for_credit()
                    async for piece in pieces:
                        self.send(piece)
                        await self._wait_for_credit()
            except Refusal:  # this member leads no longer
                self.close()
            except Exception:
                log.exception("a download failed")
                self.close()
            else:
                self.finish(b"")

    async def _wait_for_credit(self) -> None:
        self._wanted_by = trio.current_time() + SEND_SECONDS
        while self._credit <= 0:
            await self._bell.wait()
        self._wanted_by = math.inf
