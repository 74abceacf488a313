"""Runs Hypercorn's protocols on a connection that was accepted, and maybe begun, elsewhere.

Only this module and `hypercorn_protocols` use classes outside Hypercorn's public API. It stands in
for Hypercorn's own connection loop, which has no write deadline, lets an exception end the whole
server, and cannot give a connection back.
"""

import logging
import math
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import trio
from hypercorn.config import Config
from hypercorn.events import Closed, Event, RawData, Updated
from hypercorn.trio.task_group import TaskGroup
from hypercorn.trio.worker_context import WorkerContext
from hypercorn.typing import ConnectionState

from tocsin.http.capacity import Wait
from tocsin.http.exchange import KEEP_ALIVE_SECONDS, SEND_SECONDS
from tocsin.http.front.hypercorn_protocols import Http1, Protocols
from tocsin.http.front.sockets import Socket, SocketStream, address_of, limit_unsent
from tocsin.http.front.tls import TlsSocket
from tocsin.http.front.upload import Upload
from tocsin.http.replies import VERSION_FIELD

log = logging.getLogger(__name__)

Serve = Callable[[trio.abc.Stream], Awaitable[None]]

_LINGER_SECONDS = 2
_SMALL_BYTES = 4 * 1024  # sent without giving other tasks a turn
_KERNEL_UNSENT_BYTES = 16 * 1024  # few, so that on HTTP/2 a reply does not queue behind another
_BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError, OSError)


class Peer:
    """What a request's task needs to know about its connection."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.request_deadline = math.inf
        self.at_work = 0  # requests whose next step is the server's
        self.waiting_since = trio.current_time()
        self._left = False
        self._on_leaving: set[Callable[[], None]] = set()

    @contextmanager
    def waiting(self, on_leaving: Callable[[], None]) -> Iterator[None]:
        """Call back when the client has stopped sending, and at the end of the block."""
        if self._left:
            on_leaving()
        self._on_leaving.add(on_leaving)
        try:
            yield
        finally:
            self._on_leaving.remove(on_leaving)
            on_leaving()

    def working(self) -> AbstractContextManager[None]:
        """For the length of a request: the connection is not one to close to make room."""
        return self._counting(1)

    def held_up(self) -> AbstractContextManager[None]:
        """Within `working`, for a wait that the client can drag out."""
        return self._counting(-1)

    @contextmanager
    def _counting(self, step: int) -> Iterator[None]:
        self.at_work, self.waiting_since = self.at_work + step, trio.current_time()
        try:
            yield
        finally:
            self.at_work, self.waiting_since = self.at_work - step, trio.current_time()

    def leave(self) -> None:
        self._left = True
        for on_leaving in self._on_leaving:
            on_leaving()


class _Config(Config):
    def response_headers(self, protocol: str) -> list[tuple[bytes, bytes]]:
        return [*super().response_headers(protocol), VERSION_FIELD]


class _Tasks(TaskGroup):
    """ASGI's `receive` would take a queue and a task to listen to it, a fifth of a request's time.

    In its place the scope has the request's `upload`, and its `task` is cancelled if the client
    leaves.
    """

    async def spawn_app(self, app: Any, config: Config, scope: Any, send: Any) -> Any:
        upload = scope["upload"] = Upload()
        cancel_scope = scope["task"] = trio.CancelScope()
        task = None

        async def run() -> None:
            nonlocal task
            task = trio.lowlevel.current_task()
            try:
                with cancel_scope:
                    await app(scope, None, send)
            except Exception:
                log.exception("a request failed")
            finally:
                await send(None)

        async def put(message: Any) -> None:
            if message["type"] == "http.request":
                upload.put(message["body"], is_last=not message["more_body"])
            elif trio.lowlevel.current_task() is not task:  # else the reply has just ended
                cancel_scope.cancel()

        self.spawn(run)
        return put


class Hypercorn:
    def __init__(self, app: Any) -> None:
        self.app = app
        # Given a connection's first bytes: what serves it instead, if it is another member's.
        self.divert: Callable[[bytes], Serve | None] = lambda _: None
        self.context = WorkerContext(None)
        self.config = _Config.from_mapping(
            errorlog=log,
            include_server_header=False,
            keep_alive_max_requests=math.inf,
        )


class Link:
    def __init__(self, hypercorn: Hypercorn, sock: Socket, *, gives_back: bool) -> None:
        self.busy = False
        self._hypercorn, self._gives_back = hypercorn, gives_back
        self._stream = SocketStream(sock)
        self._tls = sock if isinstance(sock, TlsSocket) else None
        limit_unsent(sock, _KERNEL_UNSENT_BYTES)
        self._peer = Peer(address_of(sock))
        self._writing = trio.StrictFIFOLock()
        self._reading = trio.CancelScope(deadline=trio.current_time() + SEND_SECONDS)
        self._between_requests = False
        self._unread: bytes | None = None

    async def serve(self, data: bytes) -> bytes | None:
        """Serve, starting with bytes already read.

        Returns the unread bytes, if the connection is given back; or else None, having closed it.
        """
        try:
            await self._converse(data)
            if self._unread is None:
                await self._linger()
        except* _BROKEN:
            self._unread = None
        except* Exception as errors:
            log.warning("a connection failed: %s", type(errors.exceptions[0]).__name__)
            self._unread = None
        finally:
            if self._unread is None:
                self.close()
        return self._unread

    def wait(self) -> Wait | None:
        peer = self._peer
        return None if peer.at_work else Wait(peer.waiting_since, self._between_requests)

    def close(self) -> None:
        self._reading.cancel()
        self._stream.close()

    async def _converse(self, data: bytes) -> None:
        hypercorn, tls = self._hypercorn, self._tls
        async with _Tasks() as tasks:
            protocol = None
            with self._reading, suppress(*_BROKEN):
                state = ConnectionState({"peer": self._peer})
                self._protocol = protocol = Protocols(
                    *(hypercorn.app, hypercorn.config, hypercorn.context, tasks, state),
                    *(tls is not None, None, None, self._send),
                    alpn=tls.protocol if tls else None,
                )
                await protocol.current.initiate()
                data = data or await self._stream.receive_some()
                if serve := hypercorn.divert(data):
                    self._reading.deadline = math.inf
                    with self._peer.working():
                        await serve(self._stream)
                else:
                    await self._read(data)
            if protocol and self._unread is None:
                await protocol.handle(Closed())

    async def _read(self, data: bytes) -> None:
        while True:
            if self._unread is not None:  # these bytes came in just as it was given back
                self._unread += data
                return
            if self._between_requests and self._is_http1():
                self._between_requests, self._peer.waiting_since = False, trio.current_time()
                self._reading.deadline = trio.current_time() + SEND_SECONDS
            if not data:
                self._peer.leave()
            await self._protocol.handle(RawData(data))
            if not data:
                # A client may shut its sending side and still read the reply.
                if self.busy and self._is_http1():
                    await trio.sleep_forever()
                return
            data = await self._stream.receive_some()

    def _is_http1(self) -> bool:
        return isinstance(self._protocol.current, Http1)

    async def _send(self, event: Event) -> None:
        if self._unread is not None:
            # Hypercorn's reader woke up to the next request, which is no longer its own.
            await trio.lowlevel.checkpoint_if_cancelled()
        elif isinstance(event, RawData):
            await self._write(event.data)
        elif isinstance(event, Updated):
            self._set_busy(not event.idle)
        else:
            self.busy, self._between_requests = False, True
            self._reading.cancel()

    def _set_busy(self, busy: bool) -> None:
        self.busy, self._between_requests = busy, not busy
        protocol = self._protocol.current
        if busy:
            self._peer.waiting_since = trio.current_time()
            self._peer.request_deadline = self._reading.deadline if self._is_http1() else math.inf
            self._reading.deadline = math.inf
        elif self._gives_back and isinstance(protocol, Http1):
            self._unread = protocol.connection.trailing_data[0]
            self._reading.cancel()
        else:
            self._reading.deadline = trio.current_time() + KEEP_ALIVE_SECONDS

    async def _write(self, data: bytes) -> None:
        if not data:
            return
        rest = memoryview(data)
        if len(data) <= _SMALL_BYTES and not self._writing.locked():
            with suppress(OSError):  # it is met again below
                if not (rest := self._stream.offer(rest)):
                    return
        # Shielded: on HTTP/2, one cancelled request must not cut a frame that others follow.
        with trio.move_on_after(SEND_SECONDS, shield=True), suppress(*_BROKEN):
            async with self._writing:
                await self._stream.send_all(rest)
            return
        self.close()

    async def _linger(self) -> None:
        """Closing on unread input sends a reset, which can overtake an early refusal."""
        self._stream.sock.shutdown(socket.SHUT_WR)
        rest = SocketStream(self._tls.plain) if self._tls else self._stream
        with trio.move_on_after(_LINGER_SECONDS):
            while await rest.receive_some():
                pass
