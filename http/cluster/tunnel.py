"""One connection between two members, which carries all that the one forwards to the other.

It begins as an HTTP upgrade on the leader's usual port, in which both sides prove that they know
the cluster's secret. Then come frames: a length, and a list of messages under AES-GCM, with keys
of this connection's own. So nobody else can read, forge or replay a call, with or without TLS.
"""

import hmac
import os
import re
import ssl
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any
from urllib.parse import urlsplit

import msgspec
import trio
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tocsin.actors.runtime.doorbell import Doorbell

PULSE_SECONDS = 0.2
SILENT_PULSES = 15  # then the other side counts as gone
_FRAME_MESSAGES = 128
_FRAME_BYTES = 64 * 1024  # no more messages are added once their bodies reach this
_FIRST_FRAME_BYTES = 256  # only a pulse; until it comes, the greeting may be a replayed one
_READ_BYTES = 256 * 1024
_HEAD_BYTES = 4096

_REQUEST_LINE = b"GET /cluster HTTP/1.1\r\n"
_STATUS_LINE = b"HTTP/1.1 101 Switching Protocols\r\n"
_UPGRADE = b"connection: upgrade\r\nupgrade: tocsin-member/1\r\ntocsin-member: %b.%b\r\n\r\n"
# Members of two releases meet in an upgrade, so no word that goes into a key may ever change.
_SESSION = b"channel"
_PROOF = re.compile(rb"\r\ntocsin-member: ([0-9a-f]{32})\.([0-9a-f]{64})\r\n", re.IGNORECASE)

_encode = msgspec.msgpack.Encoder().encode


class NotAMember(OSError):
    """The other side does not speak as a member of this cluster does."""


BROKEN = (OSError, trio.BrokenResourceError, trio.ClosedResourceError)


class Tunnel:
    def __init__(self, stream: trio.abc.Stream, secret: bytes, *, calling: bool) -> None:
        self.id = _derive(secret, b"id")[:16]
        self.silent_pulses = 0  # not a time, or a stall of this process would count as silence
        self.heard = False  # a frame has come, which proves that the other side has the keys
        self._stream = stream
        ways = (b"calls", b"answers") if calling else (b"answers", b"calls")
        self._sealer, self._opener = (AESGCM(_derive(secret, way)) for way in ways)
        self._unsent: deque[Any] = deque()
        self._bell = Doorbell()
        self._open = trio.CancelScope()

    def send(self, message: object) -> None:
        if not self._unsent:
            self._bell.ring()
        self._unsent.append(message)

    def close(self, after_seconds: float = 0) -> None:
        self._open.deadline = min(self._open.deadline, trio.current_time() + after_seconds)

    async def run(
        self, expected: Any, on_frame: Callable[[list[Any]], None], on_pulse: Callable[[], None]
    ) -> None:
        """Until either side closes it, or the other falls silent. The caller closes the stream."""
        with self._open:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._write)
                nursery.start_soon(self._keep_time, on_pulse)
                with suppress(*BROKEN, InvalidTag, msgspec.DecodeError):
                    await self._read(msgspec.msgpack.Decoder(list[expected]), on_frame)
                nursery.cancel_scope.cancel()

    async def _keep_time(self, on_pulse: Callable[[], None]) -> None:
        while self.silent_pulses < SILENT_PULSES:
            on_pulse()
            await trio.sleep(PULSE_SECONDS)
            self.silent_pulses += 1
        self.close()

    async def _write(self) -> None:
        unsent = self._unsent
        with suppress(*BROKEN):  # the reader ends the tunnel, once it has what did arrive
            for number in count():
                while not unsent:
                    await self._bell.wait()
                messages: list[Any] = []
                size, most = 0, _FRAME_MESSAGES if number else 1
                while unsent and size < _FRAME_BYTES and len(messages) < most:
                    messages.append(message := unsent.popleft())
                    size += len(getattr(message, "body", None) or b"")
                sealed = self._sealer.encrypt(number.to_bytes(12), _encode(messages), None)
                await self._stream.send_all(len(sealed).to_bytes(4) + sealed)

    async def _read(
        self, decoder: msgspec.msgpack.Decoder[Any], on_frame: Callable[[list[Any]], None]
    ) -> None:
        unread, numbers = bytearray(), count()
        while data := await self._stream.receive_some(_READ_BYTES):
            if self.heard:
                self.silent_pulses = 0
            unread += data
            while len(unread) >= (end := 4 + int.from_bytes(unread[:4])):
                plain = self._opener.decrypt(next(numbers).to_bytes(12), bytes(unread[4:end]), None)
                del unread[:end]
                self.heard = True
                on_frame(decoder.decode(plain))
                if unread:
                    await trio.lowlevel.checkpoint()
            if not self.heard and len(unread) > _FIRST_FRAME_BYTES:
                return


async def connect(url: str) -> trio.abc.Stream:
    """The certificate is not checked: it may name only the public host. `greet` checks instead."""
    parts = urlsplit(url)
    host, secure = parts.hostname or "", parts.scheme == "https"
    stream = await trio.open_tcp_stream(host, parts.port or (443 if secure else 80))
    if not secure:
        return stream
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return trio.SSLStream(stream, context, server_hostname=host, https_compatible=True)


async def greet(stream: trio.abc.Stream, url: str, key: bytes) -> Tunnel:
    """The calling side's handshake. The other member answers only once it leads."""
    ours = _nonce()
    host = b"host: %b\r\n" % urlsplit(url).netloc.encode()
    await stream.send_all(_REQUEST_LINE + host + _UPGRADE % (ours, _proof(key, b"hello", ours)))
    head = b""
    while b"\r\n\r\n" not in head and len(head) < _HEAD_BYTES:
        if not (more := await stream.receive_some()):
            raise NotAMember("it hung up")
        head += more
    if not (theirs := _proven(head, key, b"welcome", ours)):
        raise NotAMember("what answers there is no member of this cluster")
    return Tunnel(stream, _derive(key, _SESSION, ours, theirs), calling=True)


def greeting_in(data: bytes, key: bytes) -> bytes | None:
    """The caller's nonce, if these are the first bytes of a member's connection."""
    return _proven(data, key, b"hello") if data.startswith(_REQUEST_LINE) else None


async def welcome(stream: trio.abc.Stream, theirs: bytes, key: bytes) -> Tunnel:
    ours = _nonce()
    await stream.send_all(_STATUS_LINE + _UPGRADE % (ours, _proof(key, b"welcome", theirs, ours)))
    return Tunnel(stream, _derive(key, _SESSION, theirs, ours), calling=False)


def _nonce() -> bytes:
    return os.urandom(16).hex().encode()


def _derive(key: bytes, *words: bytes) -> bytes:
    return hmac.digest(key, b" ".join(words), "sha256")


def _proof(key: bytes, *words: bytes) -> bytes:
    return _derive(key, *words).hex().encode()


def _proven(head: bytes, key: bytes, *words: bytes) -> bytes | None:
    found = _PROOF.search(head)
    genuine = found and hmac.compare_digest(found[2], _proof(key, *words, found[1]))
    return found[1] if found and genuine else None
