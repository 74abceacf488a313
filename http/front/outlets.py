"""A stream's connection, for each way in. What is sent, and when it ends, is the hub's business."""

from collections.abc import AsyncGenerator
from typing import Protocol

import trio

from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.http.capacity import Capacity, Client, Seat
from tocsin.http.front.poller import READABLE, WRITABLE
from tocsin.http.front.sockets import BUFFER, DONT_WAIT, Socket, limit_unsent
from tocsin.http.replies import LiveBody

_KERNEL_UNSENT_BYTES = 128 * 1024
_QUEUED_BYTES = 256 * 1024


class Watched(Client, Protocol):
    """A connection on the lane's selector."""

    sock: Socket
    watched: int

    def on_ready(self) -> None: ...


class Selecting(Protocol):
    capacity: Capacity

    def watch(self, connection: Watched, events: int) -> None: ...
    def forget(self, connection: Watched) -> None: ...


class SocketOutlet:
    """In the lane, with no task. The body has no framing: it ends with the connection."""

    __slots__ = ("_lane", "_seat", "_stream", "_unsent", "busy", "sock", "watched")

    def __init__(self, lane: Selecting, sock: Socket, seat: Seat | None, stream: LiveBody) -> None:
        self._lane, self.sock, self._seat, self._stream = lane, sock, seat, stream
        self._unsent: bytes | memoryview = b""
        self.busy, self.watched = True, 0

    def begin(self, head: bytes) -> None:
        self._lane.capacity.clients.add(self)
        self._lane.watch(self, READABLE)
        limit_unsent(self.sock, _KERNEL_UNSENT_BYTES)
        if self.send(head):
            self._stream.start(self)
        else:  # it has left, or has not read its earlier replies
            self.close()

    def send(self, data: bytes | memoryview) -> bool:
        try:
            sent = self.sock.send(data, DONT_WAIT)
        except BlockingIOError:
            sent = 0
        except OSError:
            self.close()
            return False
        if sent == len(data):
            return True
        self._unsent = memoryview(data)[sent:]
        self._lane.watch(self, WRITABLE)
        return False

    def on_ready(self) -> None:
        if unsent := self._unsent:
            self._unsent = b""
            if self.send(unsent):
                self._lane.watch(self, READABLE)
                self._stream.drained()
            return
        try:
            if self.sock.recv_into(BUFFER, 4096, DONT_WAIT):  # no later request will be answered
                return
        except BlockingIOError:
            return
        except OSError:
            pass
        self.close()

    def wait(self) -> None:
        """It is never closed to make room. The hub cuts it off if it stalls."""

    def finish(self, data: bytes) -> None:
        if not self._unsent:
            self.send(data)
        self.close()

    def close(self) -> None:
        self._stream.stop()
        self._lane.forget(self)
        self.sock.close()
        self._unsent = b""
        if self._seat:
            self._lane.capacity.release(self._seat)
            self._seat = None


class TaskOutlet:
    """Through Quart: the request's task sends the pieces, and is cancelled to cut it off."""

    def __init__(self, stream: LiveBody, task: trio.CancelScope) -> None:
        self._stream, self._task = stream, task
        self._queued: list[bytes] = []
        self._unsent = 0  # what is queued, and what the task is sending
        self._finished = False
        self._bell = Doorbell()

    async def pieces(self) -> AsyncGenerator[bytes]:
        while self._queued or not self._finished:
            if not self._queued:
                await self._bell.wait()
                continue
            piece, self._queued = b"".join(self._queued), []
            yield piece
            was_full, self._unsent = self._unsent >= _QUEUED_BYTES, self._unsent - len(piece)
            if was_full and self._unsent < _QUEUED_BYTES:
                self._stream.drained()

    def send(self, data: bytes) -> bool:
        self._queued.append(data)
        self._unsent += len(data)
        self._bell.ring()
        return self._unsent < _QUEUED_BYTES

    def finish(self, data: bytes) -> None:
        self.send(data)
        self._finished = True
        self._task.deadline = trio.current_time() + 1

    def close(self) -> None:
        self._stream.stop()
        self._task.cancel()
