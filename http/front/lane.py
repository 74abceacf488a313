"""Accepts every connection, and serves the hot routes from one task on a selector.

It holds no rule of the API: it calls the same operations as Quart does. A request that it does
not fully understand goes to Hypercorn untouched, and the connection comes back afterwards.
"""

import logging
import selectors
import socket
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from email.utils import formatdate
from typing import cast

import trio

from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.http.exchange import KEEP_ALIVE_SECONDS, SEND_SECONDS, Api, Route
from tocsin.http.front.connection import Connection
from tocsin.http.front.heads import request_lines
from tocsin.http.front.hypercorn_link import Hypercorn, Link
from tocsin.http.replies import VERSION_FIELD, as_json

log = logging.getLogger(__name__)

_ACCEPTS_PER_ROUND = 128
_LOOKS_PER_ROUND = 3
_MOST_UPLOADS = 128
_QUEUED_BYTES_PER_ROUND = 64 * 1024


@dataclass(frozen=True)
class LaneStatistics:
    connections: int
    with_hypercorn: int
    turned_away: int


class Lane:
    def __init__(
        self,
        api: Api,
        routes: Sequence[Route],
        hypercorn: Hypercorn,
        *,
        express: bool,
        most_connections: int,
    ) -> None:
        self.api, self.request_lines = api, request_lines(routes)
        self._hypercorn, self._express = hypercorn, express and not hypercorn.tls
        self._most_connections, self._turned_away = most_connections, 0
        self._selector = selectors.DefaultSelector()
        self._connections: set[Connection] = set()
        self._links: set[Link] = set()
        self._queued: deque[Connection] = deque()
        self._uploads: set[Connection] = set()
        self._queue_bell = Doorbell()
        self._note_the_time()

    async def serve(self, listener: socket.socket) -> None:
        self._selector.register(listener, selectors.EVENT_READ)
        async with trio.open_nursery() as self._nursery:
            self._nursery.start_soon(self._work_the_queue)
            self._nursery.start_soon(self._keep_time)
            try:
                while True:
                    await trio.lowlevel.wait_readable(self._selector.fileno())  # type: ignore[attr-defined,unused-ignore]
                    self.api.actors.runtime.round_after(self._serve_the_ready)
            finally:
                for link in self._links:
                    link.abort()
                for connection in list(self._connections):
                    connection.close()
                self._selector.close()

    def _serve_the_ready(self) -> None:
        """Under load, look again: what came in meanwhile can share this round's sync."""
        for _ in range(_LOOKS_PER_ROUND):
            ready = self._selector.select(0)
            for key, _events in ready:
                connection = key.data
                if connection is None:
                    self._accept(cast(socket.socket, key.fileobj))
                elif connection.watched:
                    try:
                        connection.on_ready()
                    except Exception:
                        self._drop(connection)
            if len(ready) < 2:
                return

    def _drop(self, connection: Connection) -> None:
        """A fault in serving one connection must not end the process."""
        log.exception("a connection failed")
        connection.close()

    async def drain(self) -> None:
        """Wait until no request is under way."""
        await self._hypercorn.context.terminated.set()
        while any(each.busy for each in self._connections) or any(
            each.busy for each in self._links
        ):
            await trio.sleep(0.02)

    def _accept(self, listener: socket.socket) -> None:
        family = listener.family
        for _ in range(_ACCEPTS_PER_ROUND):
            try:
                # `accept` wraps this in a Python-level socket, which takes as long as a request.
                descriptor, _ = listener._accept()  # type: ignore[attr-defined]
            except BlockingIOError:
                return
            except ConnectionError:
                continue
            except OSError as error:
                log.warning("cannot accept connections for the moment: %s", error)
                self._selector.unregister(listener)
                self._nursery.start_soon(self._listen_again, listener)
                return
            sock = socket.SocketType(family, socket.SOCK_STREAM, 0, descriptor)
            if len(self._connections) + len(self._links) >= self._most_connections:
                self._turn_away(sock)
            elif self._express:
                connection = self._admit(sock, self.request_deadline)
                try:
                    connection.begin()
                except Exception:
                    self._drop(connection)
            else:
                self._link(sock, b"")

    async def _listen_again(self, listener: socket.socket) -> None:
        await trio.sleep(1)
        self._selector.register(listener, selectors.EVENT_READ)

    def _turn_away(self, accepted: socket.SocketType) -> None:
        self._turned_away += 1
        advice = f"the server is at its limit of {self._most_connections} connections (ulimit -n)"
        head, body = as_json(Unavailable("connection_limit", advice))
        with socket.socket(fileno=accepted.detach()) as sock, suppress(OSError):
            sock.setblocking(False)
            if not self._hypercorn.tls:
                sock.send(head.wire + self.closing_fields + body)
                sock.recv(65_536)  # closing on unread input would reset the connection

    def _admit(self, sock: socket.SocketType, deadline: float) -> Connection:
        connection = Connection(self, sock, deadline)
        self._connections.add(connection)
        return connection

    def watch(self, connection: Connection, events: int) -> None:
        if events == connection.watched:
            return
        if not connection.watched:
            self._selector.register(connection.sock.fileno(), events, connection)
        elif events:
            self._selector.modify(connection.sock.fileno(), events, connection)
        else:
            self._selector.unregister(connection.sock.fileno())
        connection.watched = events

    def forget(self, connection: Connection) -> None:
        self.watch(connection, 0)
        self._connections.discard(connection)

    def has_room_for_upload(self, connection: Connection) -> bool:
        """Large bodies beyond these go to Quart, which gives each sender a share of memory."""
        self._uploads = {each for each in self._uploads & self._connections if each.needed}
        if len(self._uploads) < _MOST_UPLOADS:
            self._uploads.add(connection)
        return connection in self._uploads

    def hand_over(self, connection: Connection, data: bytes) -> None:
        self.forget(connection)
        connection.unread = b""
        self._link(connection.sock, data)

    def _link(self, accepted: socket.SocketType, data: bytes) -> None:
        sock = socket.socket(fileno=accepted.detach())
        link = Link(self._hypercorn, sock, gives_back=self._express)
        self._links.add(link)
        self._nursery.start_soon(self._serve_link, link, sock, data)

    async def _serve_link(self, link: Link, sock: socket.socket, data: bytes) -> None:
        try:
            unread = await link.serve(data)
        finally:
            self._links.remove(link)
        if unread is not None and sock.fileno() >= 0:
            connection = self._admit(sock, self.idle_deadline)
            if unread:
                connection.unread = unread
                connection.go_on()
            else:
                self.watch(connection, selectors.EVENT_READ)

    def queue(self, connection: Connection) -> None:
        self._queued.append(connection)
        self._queue_bell.ring()

    async def _work_the_queue(self) -> None:
        """Large and pipelined requests, a bounded amount between rounds of the selector."""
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
            if self._queued:
                self._queue_bell.ring()

    async def _keep_time(self) -> None:
        while True:
            await trio.sleep(1)
            self._note_the_time()
            now = trio.current_time()
            late = [each for each in self._connections if each.deadline < now]
            for connection in late:
                if connection.unsent or not connection.busy:
                    connection.close()

    def _note_the_time(self) -> None:
        """What every reply needs of the clock, worked out once a second."""
        now = trio.current_time()
        self.request_deadline, self.idle_deadline = now + SEND_SECONDS, now + KEEP_ALIVE_SECONDS
        date = formatdate(time.time(), usegmt=True).encode()
        fields = b"date: %b\r\n%b: %b\r\n" % (date, *VERSION_FIELD)
        self.usual_fields, self.closing_fields = (
            fields + b"\r\n",
            fields + b"connection: close\r\n\r\n",
        )

    def statistics(self) -> LaneStatistics:
        links = len(self._links)
        return LaneStatistics(len(self._connections) + links, links, self._turned_away)
