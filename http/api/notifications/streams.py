"""Streams of events, and the tickets with which a browser opens one."""

from typing import Annotated

import msgspec

from tocsin.actors.access.tokens import hash_token
from tocsin.actors.notifications.names import StoredScope
from tocsin.actors.refusals import Invalid, Refusal, Unauthenticated, Unavailable
from tocsin.actors.runtime.clock import DAY, SECOND
from tocsin.actors.streams.hub import GREETING, Stream, farewell
from tocsin.actors.streams.tickets import Ticket, new_ticket
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.access.permits import Permit
from tocsin.http.api.durations import milliseconds
from tocsin.http.api.notifications.subscriptions import SUBSCRIBER
from tocsin.http.decoding import JsonBody, parameters, single_values
from tocsin.http.exchange import BATCH_BYTES, Api, Request
from tocsin.http.replies import EVENTS, JSON_CREATED, Live, Response, encode_json
from tocsin.http.routing import PUBLIC, Routes
from tocsin.wire import streams as wire
from tocsin.wire.notifications import Organization, Scope

ROUTES = Routes()

_TICKET_REQUEST = JsonBody(wire.TicketRequest)
_SCOPES = Annotated[list[str], msgspec.Meta(max_length=wire.MOST_SCOPES)]


@ROUTES.add(
    "POST /v1/tickets",
    "createTicket",
    SUBSCRIBER,
    body=_TICKET_REQUEST,
    body_limit=BATCH_BYTES // 4,
    replies={
        201: doc.json(wire.Ticket, "It is shown only this once."),
        429: doc.error("The organization is at its limit of tickets."),
    },
)
async def create_ticket(api: Api, request: Request, member: Member) -> Response:
    """Let a browser stream some scopes that you may read.

    The ticket ends after `expires`, a day at most, or with your token or a grant that it needs.
    """
    body = _TICKET_REQUEST.of(request)
    runtime, principal = api.actors.runtime, member.principal
    lifetime = milliseconds("expires", body.expires, 1, DAY // SECOND)
    expires_at = int(min(runtime.clock.wall() + lifetime, principal.expires_at))
    scopes = tuple(map(StoredScope.of, dict.fromkeys(body.scopes)))
    for scope in scopes:
        member.check_scope(scope, "subscribe")
    text, ticket = new_ticket(), Ticket(member.owner, principal.credential, scopes, expires_at)
    await runtime.ask(api.actors.tickets, hash_token(text.encode()), ticket)
    return JSON_CREATED, encode_json(wire.Ticket(text))


def _come_back(refusal: Refusal) -> Response:
    """A refusal as a stream that ends at once: an EventSource reconnects only after a 200."""
    return EVENTS, GREETING + farewell(refusal.code)


def _without_leader(request: Request, refusal: Refusal) -> Response:
    by_ticket = b"ticket=" in request.query
    return _come_back(refusal) if by_ticket else request.route.explain(refusal)


@ROUTES.add(
    "GET /v1/stream",
    "stream",
    PUBLIC,
    parameters=[
        doc.query("ticket", str, "From `POST /v1/tickets`."),
        doc.query(
            "scope",
            _SCOPES,
            "With a bearer token in place of a ticket: `source/resource`, or"
            " `source/resource/owner_organization`.",
        ),
        doc.query("last_event_id", str, "For a new EventSource, which cannot set the header."),
        doc.Parameter("Last-Event-ID", "header", str, "The last id received.", required=False),
        doc.Parameter(
            "X-EventCanon-Organization", "header", Organization, "With a token.", required=False
        ),
    ],
    replies={
        200: doc.Reply("Server-Sent Events.", {wire.EVENT_STREAM: str}),
        401: doc.error("The ticket or token is missing, unknown, revoked or expired."),
        403: doc.error("It does not allow one of the scopes."),
        429: doc.error("The organization has too many streams open, or on too many scopes."),
    },
    express=True,
    parks=True,
    without_leader=_without_leader,
)
def stream(api: Api, request: Request) -> None:
    """Receive events as they happen.

    Each message is a CloudEvent with an id, or `event: reset`, which means: read the source now.
    Come back with the last id within two minutes, and you get all that you missed, or a reset.
    It needs a ticket, or a bearer token with the permission `subscribe`.
    """
    values = single_values(request.query, ("ticket", "last_event_id"))
    ticket = values.get("ticket")
    last_id = request.headers.get(b"last-event-id") or values.get("last_event_id", "").encode()
    opening = _Opening(request, by_ticket=ticket is not None)
    try:
        permit = _permit(api, request, ticket)
        if request.method == "HEAD":
            return request.answer((EVENTS, b""))
        capacity, organization = api.capacity, permit.member.owner.organization
        if not request.take_seat(capacity, organization):
            raise capacity.refusal()
        opening.stream = Stream(api.actors.streams, permit.scopes, permit, last_id.strip())
        return api.actors.streams.prepare(permit.scopes, organization, opening)
    except Unavailable as refusal:
        return opening.answer(refusal)


class _Opening:
    """The caller that hears whether the channels are ready, and answers the request."""

    gone = False
    stream: Stream

    def __init__(self, request: Request, *, by_ticket: bool) -> None:
        self._request, self._by_ticket = request, by_ticket
        request.render = lambda response: response

    def answer(self, reply: Refusal | list[Refusal | None]) -> None:
        refusal = reply if isinstance(reply, Refusal) else next(filter(None, reply), None)
        if refusal is None:
            self._request.answer((Live(self.stream), GREETING))
        elif self._by_ticket and isinstance(refusal, Unavailable):
            self._request.answer(_come_back(refusal))
        else:
            self._request.answer(refusal)


def _permit(api: Api, request: Request, ticket: str | None) -> Permit:
    scopes = [value for name, value in parameters(request.query) if name == "scope"]
    if ticket is not None:
        if scopes:
            raise Invalid("parameter_invalid", "a ticket names its own scopes; leave scope out")
        return Permit.of_ticket(api.gate, api.actors.tickets, ticket.strip())
    if b"authorization" not in request.headers:
        raise Unauthenticated("token_missing", "send ?ticket=, or Authorization: Bearer TOKEN")
    member = api.gate.admit(request.headers, "subscribe")
    if not 1 <= len(scopes) <= wire.MOST_SCOPES:
        raise Invalid("parameter_invalid", f"give scope from 1 to {wire.MOST_SCOPES} times")
    return Permit(member, [_scope(text, member.owner.organization) for text in scopes])


def _scope(text: str, own: str) -> Scope:
    """The owner comes last, since only its name may have slashes."""
    parts = zip(("source", "resource", "owner_organization"), text.split("/", 2), strict=False)
    try:
        return msgspec.convert({"owner_organization": own, **dict(parts)}, Scope)
    except msgspec.ValidationError:
        raise Invalid(
            "parameter_invalid",
            "a scope is source/resource, as in orders/ord_ and thirty digits; add /organization"
            " for another's",
        ) from None
