"""A TLS connection in the lane, until it is ready for its first request."""

from typing import Protocol

from tocsin.http.capacity import Wait
from tocsin.http.front.outlets import Selecting
from tocsin.http.front.poller import READABLE, WRITABLE
from tocsin.http.front.sockets import BUFFER, DONT_WAIT, Socket
from tocsin.http.front.tls import Certificate, TlsSocket, is_whole


class Host(Selecting, Protocol):
    """What a handshake needs of the lane."""

    def take_turn(self, handshake: "Handshake") -> None: ...
    def welcome(self, sock: Socket, waiting: Wait) -> None: ...


class Handshake:
    __slots__ = ("_certificate", "_hello", "_lane", "_tls", "busy", "sock", "waiting", "watched")

    def __init__(self, lane: Host, sock: Socket, certificate: Certificate, waiting: Wait) -> None:
        self._lane, self.sock, self._certificate, self.waiting = lane, sock, certificate, waiting
        self._hello = b""
        self._tls: TlsSocket | None = None
        self.busy, self.watched = False, 0

    def wait(self) -> Wait | None:
        return self.waiting if self.watched else None  # else it is waiting for its turn

    def on_ready(self) -> None:
        self._lane.take_turn(self)

    def step(self) -> None:
        """Its turn: a step may take a millisecond, or several with a large RSA key."""
        try:
            done = self._advance()
        except BlockingIOError:
            done = None
        except OSError:
            self.close()
            return
        if self._tls and self._tls.unsent:
            self._lane.watch(self, WRITABLE)
        elif done:
            self._lane.forget(self)
            self._lane.welcome(done, self.waiting)
        else:
            self._lane.watch(self, READABLE)

    def _advance(self) -> TlsSocket | None:
        received = b""
        if not (self._tls and self._tls.unsent):
            received = BUFFER[: self.sock.recv_into(BUFFER, 16_384, DONT_WAIT)].tobytes()
            if not received:
                raise ConnectionAbortedError
        if self._tls is None:
            self._hello = received = self._hello + received
            if not is_whole(received):
                return None
            self._tls = TlsSocket(self.sock, self._certificate.context_for(received))
        return self._tls if self._tls.shake_hands(received) else None

    def close(self) -> None:
        self._lane.forget(self)
        self.sock.close()

    time_out = close
