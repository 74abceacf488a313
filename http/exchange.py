"""What an operation is given, whichever way the request came in."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tocsin.actors.assembly import Actors
from tocsin.actors.refusals import Failed, Refusal
from tocsin.http.access.gate import Gate
from tocsin.http.access.rate import RateLimit
from tocsin.http.replies import Head, Response, as_json

log = logging.getLogger(__name__)

HEAD_BYTES = 16 * 1024
JSON_BYTES = 64 * 1024
BATCH_BYTES = 1024 * 1024
SEND_SECONDS = 30  # for a client to send a request, and to read a reply
KEEP_ALIVE_SECONDS = 120  # longer than a proxy's, which then is the one to hang up


@dataclass
class Api:
    actors: Actors
    gate: Gate
    poll_wait: int
    ack_wait: int
    publish_rate: RateLimit = field(default_factory=RateLimit)
    stopping: bool = False
    metrics: Callable[[], bytes] = bytes  # set once the parts that it reads exist


@dataclass(frozen=True, eq=False, slots=True)
class Route:
    """An operation raises a Refusal, or else is one of two sorts.

    An async one returns its Response. A plain one sets `request.render` and has an actor answer
    the request: that takes no task, and only this sort can be `express`.
    """

    method: str
    path: str
    operation: Callable[[Api, "Request"], Awaitable[Response] | None]
    body_limit: int = JSON_BYTES
    # How much of the body's end the operation needs, if not all; the rest is read and dropped.
    body_kept: int | None = None
    explain: Callable[[Refusal], Response] = as_json
    express: bool = False
    parks: bool = False  # so it matters at once when its client leaves
    answered: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))  # by status


class Request:
    """One request, and the caller to which its actor replies."""

    __slots__ = ("body", "gone", "headers", "method", "query", "render", "route", "values")

    route: Route
    method: str
    values: Sequence[bytes]  # the path's variable parts
    query: bytes
    headers: Mapping[bytes, bytes]  # names in lower case; a repeat is joined on by a newline
    body: bytes | None  # None if it is over the route's limit
    render: Callable[[Any], Response]
    gone: bool

    def answer(self, reply: Any) -> None:
        try:
            head, body = (self.route.explain if isinstance(reply, Refusal) else self.render)(reply)
        except Exception:
            head, body = self.route.explain(self.failure())
        self.route.answered[head.status] += 1
        self.respond(head, body)

    def failure(self) -> Failed:
        """Log the exception being handled, by route: the path itself may be a secret."""
        log.exception("%s %s failed", self.route.method, self.route.path)
        return Failed()

    def respond(self, head: Head, body: bytes) -> None:
        raise NotImplementedError


class Postponed(Exception):
    """Raised, before anything has changed, by an operation that must first wait for something.

    It is called again once `wait` has returned.
    """

    def __init__(self, wait: Callable[[], Awaitable[None]]) -> None:
        self.wait = wait
