"""Responses, and how a Refusal becomes one."""

from collections.abc import AsyncGenerator
from functools import lru_cache
from http import HTTPStatus
from typing import Protocol

import msgspec

from tocsin import __version__
from tocsin.actors import refusals
from tocsin.actors.refusals import Refusal
from tocsin.actors.streams.hub import Outlet
from tocsin.wire.notifications import Error
from tocsin.wire.streams import EVENT_STREAM

JSON = "application/json"
TEXT = "text/plain; charset=utf-8"
# Both ways in add it to every reply, so that a client can tell ours from a proxy's.
VERSION_FIELD = b"tocsin-version", __version__.encode()

Field = tuple[str, str]
encode_json = msgspec.json.Encoder().encode


class Head:
    """A status and header fields. Never cached by anyone, unless the fields say otherwise."""

    __slots__ = ("fields", "has_length", "status", "wire")

    def __init__(self, status: int, media_type: str | None = None, *fields: Field) -> None:
        self.status, self.has_length = status, status not in (204, 304)
        self.fields = {"cache-control": "no-store", **dict(fields)}
        if media_type and self.has_length:
            self.fields["content-type"] = media_type
        lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}"]
        lines += [f"{name}: {value}" for name, value in self.fields.items()]
        self.wire = "".join(f"{line}\r\n" for line in lines).encode()


class CutShort(Exception):
    """Raised by a download's pieces when the rest cannot be had."""


class Download(Head):
    """Stands for a body too large to hold, which is made as it is sent. Never `express`."""

    __slots__ = ("pieces",)

    def __init__(self, media_type: str, pieces: AsyncGenerator[bytes]) -> None:
        super().__init__(200, media_type)
        self.pieces, self.has_length = pieces, False


# The second field has nginx, and proxies that follow it, pass each event on at once.
EVENTS = Head(200, EVENT_STREAM, ("x-accel-buffering", "no"))


class LiveBody(Protocol):
    """A stream, as its outlet knows it."""

    def start(self, outlet: Outlet) -> None: ...
    def drained(self) -> None: ...
    def stop(self) -> None: ...


class Live(Head):
    """The response's body is only its beginning: the front starts the stream for the rest."""

    __slots__ = ("stream",)

    def __init__(self, stream: LiveBody) -> None:
        self.status, self.fields, self.wire = EVENTS.status, EVENTS.fields, EVENTS.wire
        self.stream, self.has_length = stream, False


Response = tuple[Head, bytes]

JSON_OK, JSON_CREATED = Head(200, JSON), Head(201, JSON)
NO_CONTENT: Response = Head(204), b""


class NotAllowed(Refusal):
    """The path exists, but not with this method."""


class TooSlow(Refusal):
    pass


class LengthRequired(Refusal):
    pass


class TooLarge(Refusal):
    pass


class NotJson(Refusal):
    pass


class Unprocessable(Refusal):
    """A field is missing, unknown or of the wrong type."""


class HeadTooLarge(Refusal):
    pass


class NotCaughtUp(refusals.Unavailable):
    def __init__(self) -> None:
        super().__init__("catching_up", "this member is behind the cluster; try again")


STATUS_OF: dict[type[Refusal], int] = {
    refusals.Invalid: 400,
    refusals.Unauthenticated: 401,
    refusals.Forbidden: 403,
    refusals.NotFound: 404,
    NotAllowed: 405,
    TooSlow: 408,
    refusals.Conflict: 409,
    LengthRequired: 411,
    refusals.Outdated: 412,
    TooLarge: 413,
    NotJson: 415,
    Unprocessable: 422,
    refusals.TooMany: 429,
    HeadTooLarge: 431,
    refusals.Failed: 500,
    refusals.Unavailable: 503,
    NotCaughtUp: 503,
    refusals.NotLeader: 503,
    refusals.LeaderLost: 503,
}
_FIELD_OF = {
    401: ("www-authenticate", "Bearer"),
    429: ("retry-after", "1"),
    503: ("retry-after", "1"),
}


@lru_cache
def _refusal_head(status: int, media_type: str) -> Head:
    fields = [_FIELD_OF[status]] if status in _FIELD_OF else []
    return Head(status, media_type, ("x-content-type-options", "nosniff"), *fields)


def as_json(refusal: Refusal) -> Response:
    return _refusal_head(STATUS_OF[type(refusal)], JSON), encode_json(Error(str(refusal)))


def as_text(refusal: Refusal) -> Response:
    return _refusal_head(STATUS_OF[type(refusal)], TEXT), f"{refusal.advice}\n".encode()
