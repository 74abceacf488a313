"""A forwarded request at the member that has its client, and the rest of a reply in pieces."""

from collections import deque
from collections.abc import AsyncGenerator, Callable
from functools import lru_cache, partial

from tocsin.actors.refusals import Refusal
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.streams.hub import Outlet, farewell
from tocsin.http.cluster.messages import WINDOW_BYTES, Answer, Call, Credit, Rest, Stop
from tocsin.http.exchange import Request
from tocsin.http.replies import EVENTS, CutShort, Download, Head, Live


class Errand:
    __slots__ = ("arrived", "call", "deadline", "request", "rest")

    def __init__(self, request: Request, call: Call, arrived: float, deadline: float) -> None:
        self.request, self.call = request, call
        self.arrived, self.deadline = arrived, deadline  # by which a leader must be found
        self.rest: Pieces | None = None

    def answer(self, answer: Answer, tell: Callable[["Errand", Credit | Stop], None]) -> bool:
        """Pass it on to the client. Returns whether pieces are to follow."""
        request = self.request
        if isinstance(self.rest, StreamPieces):
            return self.rest.resume(answer)
        head = _head_of(answer.head)
        if answer.rest == Rest.DOWNLOAD:
            self.rest = download = DownloadPieces(self, tell)
            head = Download(head.fields["content-type"], download.read())
        elif answer.rest == Rest.STREAM and request.gone:
            tell(self, Stop(answer.number))
            head = EVENTS
        elif answer.rest == Rest.STREAM:
            self.rest = stream = StreamPieces(self, tell)
            head = Live(stream)
        request.route.answered[head.status] += 1
        request.respond(head, answer.body)
        return self.rest is not None

    def refuse(self, refusal: Refusal) -> None:
        if self.rest is not None:
            self.rest.end(farewell(refusal.code))
            return
        request, route = self.request, self.request.route
        explain = partial(route.without_leader, request) if route.without_leader else route.explain
        head, body = explain(refusal)
        route.answered[head.status] += 1
        request.respond(head, body)


@lru_cache(maxsize=256)
def _head_of(wire: bytes) -> Head:
    status_line, *lines = wire.decode().removesuffix("\r\n").split("\r\n")
    fields = [(name, value) for name, _, value in (line.partition(": ") for line in lines)]
    return Head(int(status_line.split()[1]), None, *fields)


class Pieces:
    """The rest of a reply. The leader sends only as much as it has been given credit for."""

    goes_on = False  # whether the next leader can continue it

    def __init__(self, errand: Errand, tell: Callable[[Errand, Credit | Stop], None]) -> None:
        self._errand, self._tell = errand, tell
        self._uncredited = WINDOW_BYTES

    def add(self, data: bytes) -> None:
        raise NotImplementedError

    def end(self, last: bytes | None) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        self.goes_on = False
        self._tell(self._errand, Stop(self._errand.call.number))

    def _give_credit(self) -> None:
        if self._uncredited >= WINDOW_BYTES // 4:
            self._tell(self._errand, Credit(self._errand.call.number, self._uncredited))
            self._uncredited = 0


class DownloadPieces(Pieces):
    def __init__(self, errand: Errand, tell: Callable[[Errand, Credit | Stop], None]) -> None:
        super().__init__(errand, tell)
        self._unread: deque[bytes] = deque()
        self._whole: bool | None = None
        self._bell = Doorbell()

    def add(self, data: bytes) -> None:
        self._unread.append(data)
        self._bell.ring()

    def end(self, last: bytes | None) -> None:
        self._whole = last is not None
        self._bell.ring()

    async def read(self) -> AsyncGenerator[bytes]:
        try:
            while self._unread or self._whole is None:
                self._give_credit()
                if self._unread:
                    self._uncredited += len(self._unread[0])
                    yield self._unread.popleft()
                else:
                    await self._bell.wait()
        finally:
            self.stop()
        if not self._whole:
            raise CutShort


class StreamPieces(Pieces):
    """Stands in for the leader's stream, and remembers where to take it up again."""

    _outlet: Outlet | None = None
    _full = False  # the outlet takes nothing until it has drained
    _held = b""

    def start(self, outlet: Outlet) -> None:
        self._outlet, self.goes_on = outlet, True
        if self._uncredited:
            self._give_credit()
        else:  # `end` was called before the client's side started
            outlet.finish(b"")

    def drained(self) -> None:
        self._full = False
        self._pass_on()

    def add(self, data: bytes) -> None:
        """A piece holds whole messages, so the last id in it is where to resume."""
        _, found, after = (b"\n" + data).rpartition(b"\nid: ")
        if found:
            call = self._errand.call
            call.headers = {**call.headers, b"last-event-id": after.partition(b"\n")[0]}
        self._uncredited += len(data)
        self._held += data
        self._pass_on()

    def _pass_on(self) -> None:
        if self._outlet and self._held and not self._full:
            data, self._held = self._held, b""
            self._full = not self._outlet.send(data)
        if not self._full:
            self._give_credit()

    def resume(self, answer: Answer) -> bool:
        if answer.rest != Rest.STREAM:
            self.end(farewell("try again"))  # the client will then be told the reason
            return False
        self._uncredited = WINDOW_BYTES
        if self.goes_on:
            self._pass_on()
        else:
            self.stop()
        return self.goes_on

    def end(self, last: bytes | None) -> None:
        self._uncredited, self.goes_on = 0, False
        if self._outlet and (last is None or self._full):
            self._outlet.close()
        elif self._outlet and last is not None:
            self._outlet.finish(last)
