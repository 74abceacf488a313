"""Accepts every connection, and serves the hot routes from one task on a selector.

It holds no rule of the API: it calls the same operations as Quart does. A request that it does
not fully understand goes to Hypercorn untouched, and the connection comes back afterwards.

At the limit of connections none is refused. Newcomers stay in the kernel's queue for a moment,
while the connections that have kept the server waiting longest are closed.
"""

import logging
import math
import socket
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from email.utils import formatdate
from functools import partial

import trio

from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.http.capacity import Wait
from tocsin.http.exchange import KEEP_ALIVE_SECONDS, SEND_SECONDS, Api, Route
from tocsin.http.front.connection import Connection
from tocsin.http.front.handshake import Handshake
from tocsin.http.front.heads import request_lines
from tocsin.http.front.hypercorn_link import Hypercorn, Link
from tocsin.http.front.outlets import Watched
from tocsin.http.front.poller import READABLE, new_poller
from tocsin.http.front.sockets import Socket
from tocsin.http.front.tls import Certificate, TlsSocket
from tocsin.http.replies import VERSION_FIELD

log = logging.getLogger(__name__)

_ACCEPTS_PER_ROUND = 128
_LOOKS_PER_ROUND = 3
_MOST_UPLOADS = 128
_QUEUED_BYTES_PER_ROUND = 64 * 1024
_HANDSHAKE_SECONDS_PER_ROUND = 0.001
# How long a client may keep the server waiting when connections run short, and when none is left.
_CROWDED_PATIENCE_SECONDS = 5
_FULL_PATIENCE_SECONDS = 0.1
_FULL_PATIENCE_WITH_TLS_SECONDS = 0.5  # a handshake takes round trips
_LONGEST_FULL_SECONDS = 1
_TURNS_TO_READ_A_HEAD = 8
_FULL_PAUSE_SECONDS = 0.02
_PAUSE_SECONDS_PER_CONNECTION = 5e-6  # making room looks at every one
_TIMED = Connection, Handshake  # links and streams keep their own time


@dataclass(frozen=True)
class LaneStatistics:
    connections: int
    with_hypercorn: int
    closed_for_room: int


class Lane:
    def __init__(
        self,
        api: Api,
        routes: Sequence[Route],
        hypercorn: Hypercorn,
        tls: Certificate | None,
        *,
        express: bool,
    ) -> None:
        self.api, self.capacity, self.request_lines = api, api.capacity, request_lines(routes)
        self.hypercorn, self.tls, self._express = hypercorn, tls, express
        self.arrivals: list[tuple[Connection, bytes]] = []
        self._selector = new_poller()
        self._watched: dict[int, Watched] = {}  # by descriptor
        self._clients = api.capacity.clients
        self._links = self._closed_for_room = 0
        self._full_since, self._warned_at = math.inf, -math.inf
        self._queued: deque[Connection] = deque()
        self._handshakes: deque[Handshake] = deque()  # waiting for their turns
        self._shaken_seconds = 0.0  # in this round
        self._uploads: set[Connection] = set()
        self._queue_bell = Doorbell()
        self._note_the_time()

    async def serve(self, listener: socket.socket) -> None:
        self._listener, self._family = listener, int(listener.family)
        self._selector.register(listener.fileno(), READABLE)
        async with trio.open_nursery() as self._nursery:
            self._nursery.start_soon(self._work_the_queue)
            self._nursery.start_soon(self._keep_time)
            try:
                while True:
                    await trio.lowlevel.wait_readable(self._selector.fileno())
                    self.api.actors.runtime.round_after(self._serve_the_ready)
            finally:
                for client in list(self._clients):
                    client.close()
                self._selector.close()

    def _serve_the_ready(self) -> None:
        """Under load, look again: what came in meanwhile can share this round's sync."""
        self._shaken_seconds = 0
        for _ in range(_LOOKS_PER_ROUND):
            ready, watched = self._selector.poll(0), self._watched
            for descriptor, _events in ready:
                if connection := watched.get(descriptor):
                    try:
                        connection.on_ready()
                    except Exception:
                        self._drop(connection)
                elif descriptor == self._listener.fileno():
                    self._accept(self._listener)
            self._take_arrivals()
            if len(ready) < 2:
                return

    def _take_arrivals(self) -> None:
        """Each step is done for all before the next, so that its code stays in the CPU's caches."""
        arrivals, self.arrivals, parsed = self.arrivals, [], []
        for arrival in arrivals:
            try:
                if arrival[0].parse(arrival[1]):
                    parsed.append(arrival)
            except Exception:
                self._drop(arrival[0])
        for connection, data in parsed:
            try:
                connection.operate(data)
            except Exception:
                self._drop(connection)

    def _drop(self, connection: Watched) -> None:
        """A fault in serving one connection must not end the process."""
        log.exception("a connection failed")
        connection.close()

    async def drain(self) -> None:
        """Wait until no request is under way."""
        await self.hypercorn.context.terminated.set()
        while any(client.busy for client in self._clients):
            await trio.sleep(0.02)

    def _accept(self, listener: socket.socket) -> None:
        family, clients, capacity = self._family, len(self._clients), self.capacity
        if clients >= capacity.most:
            self._pause(listener, self._wait_for_room)
            return
        self._full_since = math.inf
        if clients > capacity.few:
            self._note_the_time()  # a newcomer must not look a second older than it is
        for _ in range(min(_ACCEPTS_PER_ROUND, capacity.most - clients)):
            try:
                # `accept` wraps this in a Python-level socket, which takes as long as a request.
                descriptor, _ = listener._accept()  # type: ignore[attr-defined]
            except BlockingIOError:
                return
            except ConnectionError:
                continue
            except OSError as error:
                log.warning("cannot accept connections for the moment: %s", error)
                self.api.actors.runtime.turned_away()
                self._pause(listener, partial(trio.sleep, 1))
                return
            sock = socket.SocketType(family, socket.SOCK_STREAM, 0, descriptor)
            if self.tls:
                handshake = Handshake(self, sock, self.tls, self.midway)
                self._clients.add(handshake)
                self.take_turn(handshake)
            else:
                self.welcome(sock, self.midway)

    def welcome(self, sock: Socket, waiting: Wait) -> None:
        """Serve a connection that is ready for its first request."""
        if not self._express or (type(sock) is TlsSocket and sock.protocol == "h2"):
            self._link(sock, b"")
            return
        connection = self._admit(sock, waiting)
        try:
            connection.begin()
        except Exception:
            self._drop(connection)

    def take_turn(self, handshake: Handshake) -> None:
        """A crowd of handshakes waits in line, so that requests are served in between."""
        if self._handshakes or self._shaken_seconds > _HANDSHAKE_SECONDS_PER_ROUND:
            self.watch(handshake, 0)
            self._handshakes.append(handshake)
            self._queue_bell.ring()
        else:
            self._step(handshake)

    def _step(self, handshake: Handshake) -> None:
        began = time.perf_counter()
        try:
            handshake.step()
        except Exception:
            self._drop(handshake)
        self._shaken_seconds += time.perf_counter() - began

    async def _wait_for_room(self) -> None:
        now, most = trio.current_time(), self.capacity.most
        if now - self._warned_at > 60:
            self._warned_at = now
            log.warning("all %d connections are in use; raise ulimit -n", most)
        self._full_since = min(self._full_since, now)
        patience = _FULL_PATIENCE_WITH_TLS_SECONDS if self.tls else _FULL_PATIENCE_SECONDS
        if now - self._full_since > _LONGEST_FULL_SECONDS:
            patience = 0  # or clients that never rest would keep their places for ever
        await trio.sleep(_FULL_PAUSE_SECONDS + most * _PAUSE_SECONDS_PER_CONNECTION)
        for _ in range(_TURNS_TO_READ_A_HEAD):  # a busy server must not blame clients for its lag
            await trio.lowlevel.checkpoint()
        if not self._make_room(now - patience) and len(self._clients) >= most:
            self.api.actors.runtime.turned_away()

    def _make_room(self, waiting_since: float) -> bool:
        ended = self.capacity.make_room(waiting_since)
        self._closed_for_room += len(ended)
        if not all(wait.idle for wait in ended):
            self.api.actors.runtime.turned_away()
        return bool(ended)

    def _pause(self, listener: socket.socket, wait: Callable[[], Awaitable[None]]) -> None:
        async def listen_again() -> None:
            await wait()
            self._selector.register(listener.fileno(), READABLE)

        self._selector.unregister(listener.fileno())
        self._nursery.start_soon(listen_again)

    def _admit(self, sock: Socket, waiting: Wait) -> Connection:
        connection = Connection(self, sock, waiting)
        self._clients.add(connection)
        return connection

    def watch(self, connection: Watched, events: int) -> None:
        if events == connection.watched:
            return
        descriptor = connection.sock.fileno()
        if not connection.watched:
            self._selector.register(descriptor, events)
            self._watched[descriptor] = connection
        elif events:
            self._selector.modify(descriptor, events)
        else:
            self._selector.unregister(descriptor)
            del self._watched[descriptor]
        connection.watched = events

    def forget(self, connection: Watched) -> None:
        self.watch(connection, 0)
        self._clients.discard(connection)

    def has_room_for_upload(self, connection: Connection) -> bool:
        """Large bodies beyond these go to Quart, which gives each sender a share of memory."""
        self._uploads = {each for each in self._uploads & self._clients if each.needed}
        if len(self._uploads) < _MOST_UPLOADS:
            self._uploads.add(connection)
        return connection in self._uploads

    def hand_over(self, connection: Connection, data: bytes) -> None:
        self._link(connection.release(), data)

    def _link(self, sock: Socket, data: bytes) -> None:
        link = Link(self.hypercorn, sock, gives_back=self._express)
        self._clients.add(link)
        self._links += 1
        self._nursery.start_soon(self._serve_link, link, sock, data)

    async def _serve_link(self, link: Link, sock: Socket, data: bytes) -> None:
        try:
            unread = await link.serve(data)
        finally:
            self._clients.remove(link)
            self._links -= 1
        if unread is not None and sock.fileno() >= 0:
            connection = self._admit(sock, self.idle)
            if unread:
                connection.unread = unread
                connection.go_on()
            else:
                self.watch(connection, READABLE)

    def queue(self, connection: Connection) -> None:
        self._queued.append(connection)
        self._queue_bell.ring()

    async def _work_the_queue(self) -> None:
        """Large and pipelined requests, and handshakes: a bounded amount between two rounds."""
        while True:
            await self._queue_bell.wait()
            budget = _QUEUED_BYTES_PER_ROUND
            for _ in range(len(self._queued)):
                connection = self._queued.popleft()
                budget -= len(connection.unread)
                try:
                    connection.resume()
                except Exception:
                    self._drop(connection)
                if budget <= 0:
                    break
            self._shaken_seconds = 0
            while self._handshakes and self._shaken_seconds <= _HANDSHAKE_SECONDS_PER_ROUND:
                self._step(self._handshakes.popleft())
            if self._queued or self._handshakes:
                self._queue_bell.ring()

    async def _keep_time(self) -> None:
        while True:
            await trio.sleep(1)
            self._note_the_time()
            now = trio.current_time()
            late = [it for it in self._clients if isinstance(it, _TIMED) and _is_late(it, now)]
            for connection in late:
                connection.time_out()
            if len(self._clients) > self.capacity.many:
                self._make_room(now - _CROWDED_PATIENCE_SECONDS)

    def _note_the_time(self) -> None:
        """What every reply needs of the clock, worked out once a second."""
        now = trio.current_time()
        self.midway, self.idle = Wait(now, idle=False), Wait(now, idle=True)
        date = formatdate(time.time(), usegmt=True).encode()
        fields = b"date: %b\r\n%b: %b\r\n" % (date, *VERSION_FIELD)
        self.usual_fields, self.closing_fields = (
            fields + b"\r\n",
            fields + b"connection: close\r\n\r\n",
        )

    def statistics(self) -> LaneStatistics:
        return LaneStatistics(len(self._clients), self._links, self._closed_for_room)


def _is_late(connection: Connection | Handshake, now: float) -> bool:
    since, idle = connection.waiting
    allowed = KEEP_ALIVE_SECONDS if idle else SEND_SECONDS
    return now - since > allowed and connection.wait() is not None
