"""What an operation is given, whichever way the request came in."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

import trio

from tocsin.actors.assembly import Actors
from tocsin.actors.refusals import Failed, Refusal
from tocsin.http.access.gate import Gate, Headers, Member, Principal
from tocsin.http.access.rate import RateLimit
from tocsin.http.capacity import Capacity, Seat
from tocsin.http.cors import Cors
from tocsin.http.description import Description
from tocsin.http.replies import Head, Response
from tocsin.persistence.cluster.standing import Standing
from tocsin.wire.output import OutputTail

if TYPE_CHECKING:
    from tocsin.http.access.oidc.sign_in import SignIn

log = logging.getLogger(__name__)

HEAD_BYTES = 16 * 1024
JSON_BYTES = 64 * 1024
BATCH_BYTES = 1024 * 1024
SEND_SECONDS = 30  # for a client to send a request, and to read a reply
KEEP_ALIVE_SECONDS = 120  # longer than a proxy's, which then is the one to hang up


class Forwarding(Protocol):
    """Takes a member's requests to its cluster's leader: see `cluster/relay.py`."""

    @property
    def is_current(self) -> bool:
        """Whether this member leads, so that what it knows is all there is to know."""

    @property
    def reaches_leader(self) -> bool: ...

    def routed(self, route: "Route") -> "Route":
        """The route as a member serves it."""

    def abandon(self, request: "Request") -> None: ...

    def check_ready(self, *, keys_only: bool) -> None:
        """For a member that does not lead."""

    async def catch_up(self) -> None:
        """Wait until this member knows all that the leader knew at the call. May refuse."""

    def settled(self) -> AbstractAsyncContextManager[None]:
        """For a handover: new requests wait, and those under way are first answered."""


@dataclass
class Api:
    actors: Actors
    gate: Gate
    poll_wait: int
    ack_wait: int
    capacity: Capacity = field(default_factory=Capacity)
    cors: Cors | None = None
    sign_in: "SignIn | None" = None
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    publish_rate: RateLimit = field(default_factory=RateLimit)
    names_organizations: bool = False  # in metrics, to a token of any
    stopping: bool = False
    cluster: Standing | None = None  # None for a server that runs alone
    relay: Forwarding | None = None  # likewise
    metrics: Callable[[], bytes] = bytes  # set once the parts that it reads exist
    hand_over: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint  # to another member

    def abandon(self, request: "Request") -> None:
        """Its client has stopped sending. A poll ends, and any other request runs its course."""
        self.actors.runtime.abandon(request)
        if self.relay:
            self.relay.abandon(request)

    async def admit_here(self, route: "Route", headers: Headers) -> None:
        """Check a caller without the leader. A standby may have yet to hear of a new token."""
        try:
            route.access.admit(self.gate, headers)
        except Refusal:
            if self.relay is None:
                raise
            await self.relay.catch_up()
            route.access.admit(self.gate, headers)


Outcome = Awaitable[Response] | None
MakeTail = Callable[[Api, "Request"], OutputTail | None]
Operation = Callable[[Api, "Request"], Outcome]
_Operation = TypeVar("_Operation")


@dataclass(frozen=True, slots=True)
class Access(Generic[_Operation]):
    """Who may call a route. Its type says which caller the route's operation is handed."""

    needs_token: bool = True
    permissions: tuple[str, ...] = ()  # any one of them will do
    in_organization: bool = False
    source: str | None = None
    takes_api_key: bool = False  # see `by_api_key`

    def admit(self, gate: Gate, headers: Headers) -> Member | Principal:
        """Checks the token, the organization, the permission and the source, in that order."""
        if self.in_organization:
            member = gate.admit(headers, *self.permissions)
            if self.source:
                member.check_source(self.source)
            return member
        if self.permissions:
            return gate.admit_anywhere(headers, *self.permissions)
        return gate.identify(headers)


@dataclass(frozen=True, eq=False, slots=True)
class Route:
    """An operation raises a Refusal, or else is one of two sorts.

    An async one returns its Response. A plain one sets `request.render` and has an actor answer
    the request: that takes no task, and only this sort can be `express`.
    """

    method: str
    path: str
    access: Access[Any]
    operation: Operation  # begins with the checks of `access`
    description: Description
    body_limit: int
    drops_body: bool  # the operation has no use for it
    # For a body that is a job's output: the operation gets that tail's text, in UTF-8.
    output_tail: MakeTail | None
    explain: Callable[[Refusal], Response]
    express: bool  # the lane may serve it
    names_in_path: bool  # so the lane takes any short name for a value, and not only an id
    parks: bool  # so it matters at once when its client leaves
    # The rest is for a cluster.
    own: bool  # each member answers for itself
    repeatable: bool  # to carry a request out twice does no harm
    recalls: bool  # the operation heeds `Request.carried_out`
    without_leader: Callable[["Request", Refusal], Response] | None  # in place of `explain`
    # Is offered each refusal first, and says whether it has taken the request elsewhere.
    rescue: Callable[["Request", Refusal], bool] | None = None
    answered: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))  # by status

    @property
    def name(self) -> str:
        return f"{self.method} {self.path}"


class Request:
    """One request, and the caller to which its actor replies."""

    __slots__ = (
        "body",
        "gone",
        "headers",
        "method",
        "query",
        "render",
        "route",
        "seat",
        "trace",
        "values",
    )

    route: Route
    method: str
    values: Sequence[bytes]  # the path's variable parts
    query: bytes
    headers: Mapping[bytes, bytes]  # names in lower case; a repeat is joined on by a newline
    body: bytes | None  # None if it is over the route's limit
    render: Callable[[Any], Response]
    gone: bool
    seat: Seat | None
    trace: tuple[float | None, Sequence[tuple[bytes, int]]]  # a leader's, for `Route.rescue`
    waited = 0  # milliseconds, at other members or for a leader
    carried_out = False  # by a leader that was then lost: give the answer, and change nothing

    def take_seat(self, capacity: Capacity, organization: str) -> bool:
        """Whether the organization's share has room for it. The front gives the seat back."""
        if len(capacity.clients) <= capacity.few:
            return True
        seat = Seat(organization, self.route.parks, self.connection())
        self.seat = seat if capacity.take(seat) else None
        return self.seat is not None

    @property
    def has_length(self) -> bool:
        """Whether a Content-Length header says where its body ends."""
        return b"content-length" in self.headers and b"transfer-encoding" not in self.headers

    @property
    def address(self) -> str:
        """Of the connection's other end; empty if it has none, or has gone."""
        return ""

    @property
    def scheme(self) -> str:
        return "http"

    def connection(self) -> Hashable:
        return self

    def answer(self, reply: Any) -> None:
        try:
            if not isinstance(reply, Refusal):
                head, body = self.render(reply)
            elif self.route.rescue and self.route.rescue(self, reply):
                return
            else:
                head, body = self.route.explain(reply)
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
