"""A connection's socket, plain or with TLS, as the lane and Hypercorn both use it."""

import socket
from contextlib import suppress
from typing import Protocol

import trio

# One for all connections: to read into a new buffer costs a tenth of a whole heartbeat.
BUFFER = memoryview(bytearray(256 * 1024))
DONT_WAIT = int(socket.MSG_DONTWAIT)  # saves a call to make each new socket non-blocking
_RECEIVE_BYTES = 64 * 1024
# A Python that was built against old headers, as conda-forge's is, lacks the name. 25 is Linux's.
_MOST_UNSENT: int = getattr(socket, "TCP_NOTSENT_LOWAT", 25)


class Socket(Protocol):
    """After a `send` that takes only a part, or none, the next must begin with the rest."""

    def recv_into(self, buffer: memoryview, size: int, flags: int, /) -> int: ...
    def send(self, data: bytes | memoryview, flags: int, /) -> int: ...
    def shutdown(self, how: int, /) -> None: ...
    def close(self) -> None: ...
    def fileno(self) -> int: ...
    def getpeername(self) -> object: ...
    def setsockopt(self, level: int, option: int, value: int, /) -> None: ...


def address_of(sock: Socket) -> str:
    """Of its other end; empty if that has gone."""
    try:
        peer = sock.getpeername()
    except OSError:
        return ""
    return str(peer[0]) if isinstance(peer, tuple) else ""


def limit_unsent(sock: Socket, size: int) -> None:
    """Left alone, the kernel would take megabytes for a reader that has stalled."""
    with suppress(OSError):
        sock.setsockopt(socket.IPPROTO_TCP, _MOST_UNSENT, size)


class SocketStream(trio.abc.Stream):
    """For tasks. It keeps nothing of its own, so the lane can take the socket back."""

    def __init__(self, sock: Socket) -> None:
        self.sock = sock

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        """With TLS, a record that was begun earlier can take it past `max_bytes`."""
        await trio.lowlevel.checkpoint()
        while True:
            try:
                size = self.sock.recv_into(BUFFER, max_bytes or _RECEIVE_BYTES, DONT_WAIT)
            except BlockingIOError:
                await trio.lowlevel.wait_readable(self.sock.fileno())
            else:
                return BUFFER[:size].tobytes()

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        rest = memoryview(data)
        while rest := self.offer(rest):
            await self.wait_send_all_might_not_block()
        await trio.lowlevel.cancel_shielded_checkpoint()

    def offer(self, data: memoryview) -> memoryview:
        """Send what the kernel takes at once, and return the rest."""
        try:
            return data[self.sock.send(data, DONT_WAIT) :]
        except BlockingIOError:
            return data

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.wait_writable(self.sock.fileno())

    def close(self) -> None:
        if (descriptor := self.sock.fileno()) >= 0:
            trio.lowlevel.notify_closing(descriptor)
            self.sock.close()

    async def aclose(self) -> None:
        self.close()
        await trio.lowlevel.checkpoint()
