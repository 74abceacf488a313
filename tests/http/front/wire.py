"""HTTP/1 as bare bytes, sent to a server that runs in the test's own Trio run."""

import json
import re
import select
import socket
import ssl
import struct
import time
from contextlib import suppress
from dataclasses import dataclass, field

import trustme
from trio.testing import wait_all_tasks_blocked

KEY = "0f8fad5b-d9cb-469f-a165-70867728950e"
_HEAD = re.compile(rb"HTTP/1\.1 (\d{3}) ([^\r]*)\r\n((?:[^\r]+\r\n)*)\r\n")
_WOULD_BLOCK = BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError
_BROKEN = ConnectionError, ssl.SSLEOFError


def certify(folder):
    """The settings of a server with TLS, and the context of a client that trusts it."""
    authority, path = trustme.CA(), folder / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    trust = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    trust.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    return {"certfile": path, "keyfile": path}, trust


async def until(condition):
    """Let the server run until this holds. The limit, in real time, only ends a hang."""
    give_up, pause = time.monotonic() + 20, 0
    while True:
        await wait_all_tasks_blocked(pause)
        if value := condition():
            return value
        assert time.monotonic() < give_up, "it did not happen"
        pause = 0.001


async def pass_seconds(mock_clock, seconds, step=1):
    """A step at a time, as they pass for a server that runs."""
    for _ in range(0, seconds, step):
        await wait_all_tasks_blocked()
        mock_clock.jump(step)
    await wait_all_tasks_blocked()


def request(method, target, body=None, fields=(), version="1.1"):
    lines = [f"{method} {target} HTTP/{version}", "Host: tocsin", *fields]
    if body is not None:
        lines.append(f"Content-Length: {len(body)}")
    return "".join(f"{line}\r\n" for line in [*lines, ""]).encode() + (body or b"")


def fields_of(account):
    return [f"Authorization: Bearer {account.token}", f"X-EventCanon-Organization: {account.org}"]


def call(account, method, target, body=None, fields=(), key="once"):
    fields = [*fields_of(account), *fields]
    if body is not None:
        fields += ["Content-Type: application/json", f"Idempotency-Key: {key}"]
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return request(method, target, body, fields)


def poll(account, subscription, query="?wait=60"):
    return call(account, "GET", f"/v1/subscriptions/{subscription['id']}/events{query}")


BEAT = request("POST", f"/{KEY}", b"")
CHECK = request("GET", f"/{KEY}")
LIVE = request("GET", "/health/live")


@dataclass
class Reply:
    status: int
    fields: dict
    body: bytes
    # Only the lane sends a reason phrase, which tells from outside which way a request went.
    by_lane: bool = field(compare=False)

    def json(self):
        return json.loads(self.body)


def parse(data, ended=True):
    """The whole replies at the start of the data, and the rest."""
    replies, offset = [], 0
    while head := _HEAD.match(data, offset):
        fields = dict(line.split(": ", 1) for line in head[3].decode().splitlines())
        fields = {name.lower(): value for name, value in fields.items() if name != "date"}
        start, status = head.end(), int(head[1])
        end = start + int(fields.get("content-length", 0))
        if status == 503 and "content-length" not in fields:
            end = len(data)
        elif ended and (start == len(data) or _HEAD.match(data, start)):  # the reply to a HEAD
            end = start
        if end > len(data):
            break
        replies.append(Reply(status, fields, bytes(data[start:end]), bool(head[2])))
        offset = end
    return replies, data[offset:]


class Wire:
    """One connection. It reads only when asked to."""

    def __init__(self, port, receive_buffer=None, tls=None):
        self.sock = socket.socket()
        if receive_buffer:
            self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sock.connect(("127.0.0.1", port))
        self.sock.setblocking(False)
        if tls:  # the handshake goes on within the first `send`
            self.sock = tls.wrap_socket(
                self.sock,
                server_hostname="127.0.0.1",
                do_handshake_on_connect=False,
                suppress_ragged_eofs=False,
            )
        self.was_cut = False
        self.received, self.ended, self._replies = b"", False, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sock.close()

    def offer(self, data):
        """Send what the kernel takes now, and return the rest."""
        try:
            return data[self.sock.send(data) :]
        except _WOULD_BLOCK:
            return data
        except _BROKEN:
            return b""

    async def send(self, *pieces):
        """The server has dealt with each piece before it gets the next."""
        for piece in pieces:
            rest = memoryview(piece)
            while rest := self.offer(rest):
                await until(lambda: select.select([], [self.sock], [], 0)[1])
            await wait_all_tasks_blocked()

    def read(self):
        try:
            while data := self.sock.recv(1 << 20):
                self.received += data
        except _WOULD_BLOCK:
            return self
        except _BROKEN:
            self.was_cut = True
        self.ended = True
        return self

    def ready(self):
        """The replies that have come and have not been taken."""
        replies, self.received = parse(self.read().received, self.ended)
        self._replies += replies
        return self._replies

    async def reply(self):
        await until(lambda: self.ready() or self.ended)
        assert self._replies, f"closed without a reply: {self.received[:200]}"
        return self._replies.pop(0)

    async def ask(self, *pieces):
        await self.send(*pieces)
        return await self.reply()

    async def rest(self):
        """All further replies, once the server has closed the connection."""
        await until(lambda: self.read().ended)
        replies, self._replies = self.ready(), []
        assert not self.received, "the last reply is cut short"
        return replies

    def shut(self):
        with suppress(OSError):
            socket.socket.shutdown(self.sock, socket.SHUT_WR)  # TLS goes on for reading

    def reset(self):
        self.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.sock.close()
