"""An HTTP/1.1 client that does little enough not to be what is measured."""

import itertools
import re
import selectors
import socket
import ssl
from collections.abc import Generator, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple, Self

import httptools

from bench.errors import BenchError, require
from bench.processes import HOST

REPLY_SECONDS = 30
CONNECTIONS = 64

_numbers = itertools.count(1_000_000_000)


def proxied(request: bytes, number: str, octet: str) -> bytes:
    """With the headers that a client and a proxy add. `number` is ten digits, new each time."""
    headers = (
        "\r\nUser-Agent: curl/8.14.1\r\nAccept: */*\r\n"
        f"X-Request-Id: 5f0c1de2a7b94c03be71d6{number}\r\n"
        f"Traceparent: 00-c2e81f7a90b3456d8a1b0e{number}-7d3a9f{number}-01\r\n"
        f"X-Forwarded-For: 203.0.113.{octet}\r\nX-Forwarded-Proto: https\r\n\r\n"
    )
    return request.replace(b"\r\n\r\n", headers.encode(), 1)


class Response(NamedTuple):
    status: int
    headers: dict[bytes, bytes]
    body: bytes

    def expect(self, *statuses: int) -> bytes:
        if self.status not in statuses:
            wanted = " or ".join(map(str, statuses))
            text = self.body[:300].decode(errors="replace")
            raise BenchError(f"expected {wanted}, got {self.status}: {text}")
        return self.body


@dataclass(frozen=True)
class Address:
    name: str
    port: int
    host: str = HOST
    tls: ssl.SSLContext | None = None
    prefix: str = ""

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self.authority}{self.prefix}"

    def request(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        lines = [f"{method} {self.prefix}{target} HTTP/1.1", f"Host: {self.authority}"]
        lines += [f"{name}: {value}" for name, value in (headers or {}).items()]
        if body is not None:
            lines.append(f"Content-Length: {len(body)}")
        return "\r\n".join([*lines, "", ""]).encode() + (body or b"")

    def ask(self, request: bytes) -> Response:
        """One exchange on a connection of its own."""
        with Connection(self) as connection:
            return connection.ask(request)


class Connection:
    """One request at a time. Reopens itself when a reply says `Connection: close`."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._headers: dict[bytes, bytes] = {}
        self._chunks: list[bytes] = []
        self._response: Response | None = None
        self._open()

    def _open(self) -> None:
        address = self._address
        self._socket = socket.create_connection((address.host, address.port), REPLY_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if address.tls:
            self._socket = address.tls.wrap_socket(self._socket, server_hostname=address.host)
        self._parser = httptools.HttpResponseParser(self)
        self._reusable = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, request: bytes) -> None:
        if not self._reusable:
            self._socket.close()
            self._open()
        number = next(_numbers)
        self._socket.sendall(proxied(request, str(number), str(number % 251)))

    def receive(self) -> Response:
        while (response := self._read()) is None:
            pass
        return response

    def ask(self, request: bytes) -> Response:
        self.send(request)
        return self.receive()

    def stream_until(self, mark: re.Pattern[bytes]) -> bytes:
        """More of a reply that has no end, as it was sent, until this is among it."""
        data = b""
        while not mark.search(data):
            piece = self._socket.recv(65536)
            require(piece, f"the server ended a stream: {data[:300]!r}")
            data += piece
        return data

    def read_available(self) -> Response | None:
        """For a readable connection: the reply, if it is now complete."""
        if not self._address.tls:
            return self._read()
        # What made a TLS socket readable may be a session ticket and no data.
        self._socket.setblocking(False)
        try:
            return self._read()
        except ssl.SSLWantReadError:
            return None
        finally:
            self._socket.settimeout(REPLY_SECONDS)

    def _read(self) -> Response | None:
        data = self._socket.recv(65536)
        require(data, "the server closed a connection without a reply")
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            raise BenchError(f"the reply is not HTTP/1.1: {data[:80]!r}") from None
        response, self._response = self._response, None
        return response

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        status = self._parser.get_status_code()
        self._response = Response(status, self._headers, b"".join(self._chunks))
        self._headers, self._chunks = {}, []
        self._reusable = self._parser.should_keep_alive()


# Yields requests, and is sent the reply to each.
Dialogue = Generator[bytes, Response, None]


def converse(address: Address, dialogues: Iterable[Dialogue]) -> None:
    """Run the dialogues to their ends, all at once, each on its own connection."""
    with ExitStack() as stack, selectors.DefaultSelector() as selector:

        def send(connection: Connection, dialogue: Dialogue, request: bytes) -> None:
            connection.send(request)
            selector.register(connection, selectors.EVENT_READ, (connection, dialogue))

        for dialogue in dialogues:
            if (first := next(dialogue, None)) is not None:
                send(stack.enter_context(Connection(address)), dialogue, first)
        while selector.get_map():
            ready = selector.select(REPLY_SECONDS)
            require(ready, f"no reply within {REPLY_SECONDS} s")
            for key, _ in ready:
                connection, dialogue = key.data
                if (response := connection.read_available()) is None:
                    continue
                selector.unregister(connection)
                try:
                    send(connection, dialogue, dialogue.send(response))
                except StopIteration:
                    continue


def ask_all(
    address: Address, requests: Iterable[bytes], status: int, connections: int = 16
) -> list[bytes]:
    """Send the requests over several connections; give the bodies, in order."""
    numbered = enumerate(requests)
    bodies: dict[int, bytes] = {}

    def take_turns() -> Dialogue:
        for number, request in numbered:
            bodies[number] = (yield request).expect(status)

    converse(address, [take_turns() for _ in range(connections)])
    return [bodies[number] for number in range(len(bodies))]
