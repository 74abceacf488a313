"""One connection in the express lane: bytes in, an operation called, bytes out. No task."""

import socket
from typing import Literal, Protocol

from tocsin.actors.refusals import Refusal
from tocsin.http.capacity import Wait
from tocsin.http.exchange import JSON_BYTES, Api, Postponed, Request, Route
from tocsin.http.front.heads import LANE_HEAD_BYTES, HeaderLines, RequestLines
from tocsin.http.front.outlets import Selecting, SocketOutlet
from tocsin.http.front.poller import READABLE, WRITABLE
from tocsin.http.front.sockets import BUFFER, DONT_WAIT, Socket, address_of
from tocsin.http.front.tls import TlsSocket
from tocsin.http.replies import Head, Live
from tocsin.wire.output import GZIP_MAGIC, OutputTail

_CLOSED = socket.SocketType()  # for a connection whose socket has gone elsewhere
_CLOSED.close()
# Work on more input than this waits its turn, so that it cannot hold up small requests.
_LARGE_BYTES = 8 * 1024
_MOST_OUTPUT_BYTES = 32 * 1024  # more of a job's output is better read as it arrives
_PLAIN_TEXT = b"\t\n" + bytes(range(32, 127))


class Home(Selecting, Protocol):
    """What a connection needs of the lane."""

    api: Api
    request_lines: RequestLines
    arrivals: list[tuple["Connection", bytes]]  # read, and to be taken before the round's turns
    # For whatever begins now: a wait within a request, a wait between two, and a reply's head.
    midway: Wait
    idle: Wait
    usual_fields: bytes
    closing_fields: bytes

    def queue(self, connection: "Connection") -> None: ...
    def has_room_for_upload(self, connection: "Connection") -> bool: ...
    def hand_over(self, connection: "Connection", data: bytes) -> None: ...


class Connection(Request):
    """It has one request under way at most, and is that request's caller."""

    __slots__ = (
        "_address",
        "busy",
        "closing",
        "has_length",
        "lane",
        "needed",
        "sock",
        "unread",
        "unsent",
        "waiting",
        "watched",
    )

    headers: HeaderLines
    has_length: bool  # noted while the head is read, which spares a beat two searches of it

    def __init__(self, lane: Home, sock: Socket, waiting: Wait) -> None:
        self.lane, self.sock, self.waiting = lane, sock, waiting
        self.unread = b""
        self.unsent: bytes | memoryview = b""
        self.needed = 0  # the size of a request whose body is still arriving
        self.watched = 0
        self.busy = self.closing = self.gone = False
        self.seat, self.headers = None, HeaderLines()
        self._address: str | None = None

    @property
    def address(self) -> str:
        if self._address is None:
            self._address = address_of(self.sock)
        return self._address

    @property
    def scheme(self) -> str:
        return "https" if type(self.sock) is TlsSocket else "http"

    def wait(self) -> Wait | None:
        return self.waiting if self.unsent or not self.busy else None

    def begin(self) -> None:
        """Take a request that came with the connection. One that ends it needs no selector."""
        self.on_ready(at_once=True)
        ending = self.busy and self.closing and not self.route.parks
        if not (ending or self.watched or self.sock.fileno() < 0):
            self.lane.watch(self, READABLE)

    def on_ready(self, at_once: bool = False) -> None:
        if self.unsent:
            self._flush()
            return
        try:
            size = self.sock.recv_into(BUFFER, 0 if self.needed else 16_384, DONT_WAIT)
        except BlockingIOError:
            return
        except OSError:
            self.close()
            return
        data = BUFFER[:size].tobytes()
        if not size:
            self._on_end_of_input()
        elif not (self.busy or self.unread or size > _LARGE_BYTES):
            if at_once:
                self._take(data)
            else:
                self.lane.arrivals.append((self, data))
        else:
            self.unread += data
            if self.busy:
                if len(self.unread) > JSON_BYTES:
                    self.lane.watch(self, 0)
            elif len(self.unread) >= self.needed:
                self.go_on()

    def _on_end_of_input(self) -> None:
        """A client may shut its sending side and still read the reply; a poll ends at once."""
        self.lane.api.abandon(self)
        if self.busy:
            self.lane.watch(self, 0)
        elif self.unread:
            self.lane.hand_over(self, self.unread)
        else:
            self.close()

    def go_on(self) -> None:
        """Queue up to take the next request from what has been read."""
        self.busy = True
        self.lane.queue(self)

    def resume(self) -> None:
        if self.sock.fileno() >= 0:
            data, self.unread, self.busy = self.unread, b"", False
            self.lane.watch(self, READABLE)
            self._take(data)

    def _take(self, data: bytes, is_all: bool = False) -> None:
        if self.parse(data, is_all):
            self.operate(data)

    def parse(self, data: bytes, is_all: bool = False) -> bool:
        """Whether a request is ready to operate on. If not, it is unfinished or handed over."""
        lane = self.lane
        for match, match_fields, route, method in lane.request_lines.get(data[0], ()):  # noqa: B007
            if line := match(data):
                break
        else:
            return self._hand_over(data)
        if not (fields := match_fields(data, line.end(), LANE_HEAD_BYTES)):
            return self._hand_over(data)
        *self.values, self.query, is_old = line.groups(b"")
        start = end = fields.end()
        headers, groups = self.headers, fields.groups()
        headers.head, headers.groups, declared, close = data[:start], groups, groups[1], groups[2]
        self.route, self.method = route, method
        self.has_length = declared is not None
        if declared is not None and declared != b"0":
            end += (length := int(declared))
            is_usual = length <= JSON_BYTES and not route.output_tail
            if not (is_usual or self._may_send(route, length, data[start : start + 2])):
                return self._hand_over(data)
            if end > len(data) and not is_all:
                self.unread, self.needed, self.waiting = data, end, lane.midway
                return False
        self.body, self.unread, self.needed = data[start:end], data[end:], 0
        self.busy, self.closing = True, is_all or close is not None or is_old != b""
        return True

    def operate(self, data: bytes) -> None:
        api, route = self.lane.api, self.route
        try:
            if route.output_tail and self.body and self.body.translate(None, _PLAIN_TEXT):
                if api.relay and not api.relay.is_current:
                    self._hand_over(data)  # the watch may be too new to be known here
                    return
                self.body = _as_text(route.output_tail(api, self), self.body)
            route.operation(api, self)
        except Refusal as refusal:
            self.answer(refusal)
        except Postponed:
            self._hand_over(data)
        except Exception:
            self.answer(self.failure())

    def _hand_over(self, data: bytes) -> Literal[False]:
        self.lane.hand_over(self, data)
        return False

    def time_out(self) -> None:
        """A job's signal counts, however slowly its output comes."""
        if self.needed and self.route.output_tail and not self.busy:
            self._take(self.unread, is_all=True)
        else:
            self.close()

    def _may_send(self, route: Route, length: int, beginning: bytes) -> bool:
        """Whether to hold the body in memory: Hypercorn can drop or inflate one as it arrives."""
        if route.output_tail:
            is_compressed = beginning == GZIP_MAGIC or b"content-encoding" in self.headers
            return length <= _MOST_OUTPUT_BYTES and not is_compressed
        try:
            self.lane.api.gate.identify(self.headers)
        except (Refusal, Postponed):
            return False
        wanted = length <= route.body_limit and not route.drops_body
        return wanted and self.lane.has_room_for_upload(self)

    def respond(self, head: Head, body: bytes) -> None:
        lane = self.lane
        capacity, self.body = lane.capacity, None
        if type(head) is Live:
            return self._become_stream(head, body)
        if self.seat:
            capacity.release(self.seat)
            self.seat = None
        closing = self.closing = (
            self.closing or lane.api.stopping or len(capacity.clients) > capacity.many
        )
        ending = lane.closing_fields if closing else lane.usual_fields
        if lane.api.cors:
            ending = self._cors_lines() + ending
        if head.has_length:
            sent_body = b"" if self.method == "HEAD" else body
            data = b"%bcontent-length: %d\r\n%b%b" % (head.wire, len(body), ending, sent_body)
        else:
            data = head.wire + ending
        try:
            sent = self.sock.send(data, DONT_WAIT)
        except BlockingIOError:
            sent = 0
        except OSError:
            return self.close()
        if sent < len(data):
            self.unsent, self.waiting = memoryview(data)[sent:], lane.midway
            lane.watch(self, WRITABLE)
        elif closing or self.unread or self.gone:
            self._after_reply()
        else:
            self.busy, self.waiting = False, lane.idle
        return None

    def _cors_lines(self) -> bytes:
        cors = self.lane.api.cors
        return cors.lines(self.route.path, self.headers.get(b"origin")) if cors else b""

    def _become_stream(self, head: Live, body: bytes) -> None:
        """An outlet takes over the socket and the seat."""
        lane = self.lane
        outlet = SocketOutlet(lane, self.release(), self.seat, head.stream)
        if self.gone:
            outlet.close()
        else:
            outlet.begin(head.wire + self._cors_lines() + lane.closing_fields + body)

    def release(self) -> Socket:
        """Leave the lane, and give up the socket."""
        self.lane.forget(self)
        sock, self.sock, self.unread = self.sock, _CLOSED, b""
        return sock

    def _flush(self) -> None:
        try:
            self.unsent = self.unsent[self.sock.send(self.unsent, DONT_WAIT) :] or b""
        except BlockingIOError:
            return
        except OSError:
            self.close()
            return
        if not self.unsent:
            self._after_reply()

    def _after_reply(self) -> None:
        self.busy, self.waiting = False, self.lane.idle
        if self.closing or (self.gone and not self.unread):
            self.close()
        elif self.unread:
            self.lane.watch(self, 0)
            self.go_on()
        else:
            self.lane.watch(self, READABLE)

    def close(self) -> None:
        if self.busy:
            self.lane.api.abandon(self)
        self.unread = self.unsent = b""
        self.lane.forget(self)
        self.sock.close()


def _as_text(tail: OutputTail | None, body: bytes) -> bytes:
    if tail is None:
        return b""
    tail.feed(body)
    return tail.text().encode()
