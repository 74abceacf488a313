"""TLS on a socket that never blocks, and the choice between HTTP/1.1 and HTTP/2.

OpenSSL works on buffers in memory here. On the socket itself it would make two system calls to
read each record, and could hold input of which the selector knows nothing.
"""

import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import suppress

from tocsin.http.front.sockets import DONT_WAIT, Socket

# OpenSSL's buffers never shrink, so this bounds what an idle connection holds.
_PIECE_BYTES = 32 * 1024
_HANDSHAKE_RECORD = 22
_ALPN, _ENCRYPTED_HELLO = 16, 0xFE0D
_STOCK_OFFER = b"\x00\x0c\x02h2\x08http/1.1"
_GREASE = range(0x0A0A, 0x10000, 0x1010)  # meaningless extensions, from RFC 8701


class Certificate:
    def __init__(self, certfile: str, keyfile: str) -> None:
        self._for_http1 = _context(certfile, keyfile, ["http/1.1"])
        self._for_http2 = _context(certfile, keyfile, ["h2", "http/1.1"])

    def context_for(self, hello: bytes) -> ssl.SSLContext:
        """HTTP/1.1 is many times faster here, so HTTP/2 is for clients that have a use for it.

        curl and Go offer "h2, http/1.1" unasked, and do as well with either. So do browsers, but
        on HTTP/1.1 six streams would use up their connections; two extensions give them away.
        Any other offer of h2 is somebody's choice. A wrong guess costs only speed or connections.
        """
        extensions = dict(_extensions(hello))
        is_browser = any(kind == _ENCRYPTED_HELLO or kind in _GREASE for kind in extensions)
        takes_either = extensions.get(_ALPN) == _STOCK_OFFER and not is_browser
        return self._for_http1 if takes_either else self._for_http2


def _context(certfile: str, keyfile: str, protocols: list[str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("ECDHE+AESGCM")  # for TLS 1.2, of which HTTP/2 forbids most others
    context.options |= ssl.OP_NO_RENEGOTIATION
    # Few clients resume, and one that hangs up on a ticket unread resets the connection.
    context.num_tickets = 0
    context.set_alpn_protocols(protocols)
    # Without a password, an encrypted key would have OpenSSL wait at the terminal for one.
    context.load_cert_chain(certfile, keyfile, password="")
    return context


def is_whole(hello: bytes) -> bool:
    """Whether a client's first record has arrived, or else is no part of a handshake."""
    return hello[0] != _HANDSHAKE_RECORD or len(hello) >= 5 + int.from_bytes(hello[3:5])


def _extensions(hello: bytes) -> Iterator[tuple[int, bytes]]:
    """Of a ClientHello. Nonsense gives nonsense, which OpenSSL then refuses."""
    at = 43  # past the headers, the version and the random bytes
    for width in (1, 2, 1):  # past the session id, the ciphers and the compression methods
        at += width + int.from_bytes(hello[at : at + width])
    at += 2
    for _ in range(64):
        if at >= len(hello):
            return
        kind, size = divmod(int.from_bytes(hello[at : at + 4]), 0x10000)
        at += 4 + size
        yield kind, hello[at - size : at]


class TlsSocket:
    """A `Socket`, once `shake_hands` has returned True."""

    __slots__ = (
        "_incoming",
        "_open",
        "_outgoing",
        "_read",
        "_sealed",
        "_tls",
        "fileno",
        "plain",
        "unsent",
    )

    def __init__(self, plain: Socket, context: ssl.SSLContext) -> None:
        self.plain, self.fileno = plain, plain.fileno
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._read: Callable[..., int] = self._tls.read  # type: ignore[assignment]
        self.unsent = b""  # encrypted, and not yet taken by the kernel
        self._sealed = 0  # how many of the caller's bytes are in `unsent`
        self._open = False  # the handshake is done, and neither side has said goodbye

    @property
    def protocol(self) -> str | None:
        return self._tls.selected_alpn_protocol()

    def shake_hands(self, received: bytes) -> bool:
        """Take the handshake as far as these bytes allow, and say whether it is done."""
        self._incoming.write(received)
        try:
            self._tls.do_handshake()
            self._open = True
        except ssl.SSLWantReadError:
            pass
        finally:  # a refusal is sent too, so that the client can name the cause
            self._flush()
        return self._open

    def recv_into(self, buffer: memoryview, size: int, flags: int, /) -> int:
        """Gives every whole record, which can be more than `size`; `buffer` must hold 128 KiB."""
        incoming, filled = self._incoming, 0
        if not incoming.pending:  # it is, when a request came with the end of the handshake
            wanted = size if 0 < size < _PIECE_BYTES else _PIECE_BYTES
            if not (size := self.plain.recv_into(buffer, wanted, flags)):
                self._open = False
                return 0
            incoming.write(buffer[:size])
        try:
            while size := self._read(0, buffer[filled:] if filled else buffer):
                filled += size
                if not incoming.pending:
                    return filled
        except ssl.SSLWantReadError:
            if filled:
                return filled
            raise BlockingIOError from None
        # The client has said goodbye. From here on the selector and `recv_into` say so too.
        incoming.read()
        with suppress(OSError):
            self.plain.shutdown(socket.SHUT_RD)
        return filled

    def send(self, data: bytes | memoryview, flags: int, /) -> int:
        """Bytes count as sent only once the kernel has all of their records."""
        sent, size = 0, len(data)
        while sent < size:
            if not self._sealed:
                self._sealed = self._tls.write(data[sent : sent + _PIECE_BYTES])
            if not self._flush():
                break
            sent, self._sealed = sent + self._sealed, 0
        return sent

    def _flush(self) -> bool:
        unsent = self.unsent + self._outgoing.read()
        try:
            self.unsent = unsent and unsent[self.plain.send(unsent, DONT_WAIT) :]
        except BlockingIOError:
            self.unsent = unsent
        return not self.unsent

    def _say_goodbye(self) -> None:
        """Without it, a client takes the end of a stream for a cut."""
        if self._open and not self.unsent:
            self._open = False
            with suppress(OSError):  # it would wait for the client's goodbye
                self._tls.unwrap()
            with suppress(OSError):
                self._flush()

    def shutdown(self, how: int, /) -> None:
        self._say_goodbye()
        self.plain.shutdown(how)

    def close(self) -> None:
        self._say_goodbye()
        self.plain.close()

    def getpeername(self) -> object:
        return self.plain.getpeername()

    def setsockopt(self, level: int, option: int, value: int, /) -> None:
        self.plain.setsockopt(level, option, value)
