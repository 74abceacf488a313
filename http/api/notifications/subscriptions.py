"""A subscription's life: create, read, reset, reconcile, delete."""

import re
from typing import Any

from tocsin.actors.notifications import messages
from tocsin.actors.notifications.names import digest, random_digits
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.refusals import Invalid, Unavailable
from tocsin.actors.runtime.clock import SECOND
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.notifications.events import IDEMPOTENCY_KEY, KEY_REUSED, idempotency_key
from tocsin.http.decoding import JsonBody, single_values
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON, JSON_CREATED, JSON_OK, NO_CONTENT, Head, Response, encode_json
from tocsin.http.routing import Routes, in_organization
from tocsin.wire import notifications as wire
from tocsin.wire.durations import parse_duration
from tocsin.wire.fleets import RESET_CAUSE_HEADER

ROUTES = Routes()

SUBSCRIBER = in_organization("subscribe")
ID = doc.Parameter("id", "path", wire.SubscriptionId, "From subscribing.")
MISSING = doc.error("The caller has no such subscription in this organization.")
STALE = doc.error("The epoch is not the current one, or the subscription requires a reset.")
_ID = re.compile(wire.SUBSCRIPTION_ID_FORM.encode()).fullmatch
_SUBSCRIBE = JsonBody(wire.Subscribe)
_EPOCH = JsonBody(wire.Epoch)


def subscription_id(request: Request) -> bytes:
    if not _ID(request.values[0]):
        raise Invalid("id_invalid", "a subscription's id is esub_ and thirty digits")
    return request.values[0][5:]


@ROUTES.add(
    "POST /v1/subscriptions",
    "subscribe",
    SUBSCRIBER,
    parameters=[
        IDEMPOTENCY_KEY,
        doc.query(
            "ttl",
            str,
            "Remove the subscription once it has been unused this long: seconds, or text such as"
            " `1h30m`. A repeat sets it anew, and 0 takes it away.",
        ),
    ],
    body=_SUBSCRIBE,
    replies={
        200: doc.json(wire.Subscription, "The one that this idempotency key made, as it is now."),
        201: doc.json(wire.Subscription, "A new one."),
        409: KEY_REUSED,
        429: doc.error("The organization is at its limit of subscriptions."),
    },
    repeatable=True,
)
async def subscribe(api: Api, request: Request, member: Member) -> Response:
    """Subscribe to a scope's future events.

    Each is delivered at least once, or else the subscription says `reset_required`. Rebuild your
    state from its source, then report that you have reconciled.
    """
    scope = _SUBSCRIBE.of(request).scope
    key, ttl = digest(member.owner, idempotency_key(request)), _ttl(request)
    member.check_scope(scope, "subscribe")
    new_id = random_digits()
    message = messages.Subscribe(member.owner, key, scope, await _start(api), ttl)
    id, state = await _ask(api, new_id, message)
    return JSON_CREATED if id == new_id else _head(state), _encode(id, state)


def _ttl(request: Request) -> int | None:
    text = single_values(request.query, ("ttl",)).get("ttl")
    if text is None:
        return None
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise Invalid("parameter_invalid", f"ttl: {error}") from None
    if seconds and not 1 <= seconds < 2**31:
        raise Invalid("parameter_invalid", f"ttl must be 0, or from 1 to {2**31 - 1} seconds")
    return round(seconds * SECOND)


@ROUTES.add(
    "GET /v1/subscriptions/<id>",
    "getSubscription",
    SUBSCRIBER,
    parameters=[ID],
    replies={200: doc.json(wire.Subscription, "Its epoch, and what it requires."), 404: MISSING},
)
async def describe(api: Api, request: Request, member: Member) -> Response:
    """Read a subscription.

    If it requires a reset, the header `Tocsin-Reset-Cause` says why.
    """
    id = subscription_id(request)
    state = await _ask(api, id, messages.Describe(member))
    return _head(state), _encode(id, state)


@ROUTES.add(
    "POST /v1/subscriptions/<id>/reset",
    "reset",
    SUBSCRIBER,
    parameters=[ID],
    body=_EPOCH,
    replies={
        200: doc.json(wire.Subscription, "It now requires reconciliation."),
        404: MISSING,
        409: doc.error("The epoch is not the current one."),
    },
)
async def reset(api: Api, request: Request, member: Member) -> Response:
    """Drop the backlog and begin a new epoch."""
    id = subscription_id(request)
    message = messages.Reset(member, _EPOCH.of(request).epoch, await _start(api))
    return JSON_OK, _encode(id, await _ask(api, id, message))


@ROUTES.add(
    "POST /v1/subscriptions/<id>/reconciled",
    "reconciled",
    SUBSCRIBER,
    parameters=[ID],
    body=_EPOCH,
    replies={
        200: doc.json(wire.Subscription, "It requires nothing more."),
        404: MISSING,
        409: STALE,
    },
    repeatable=True,
)
async def reconciled(api: Api, request: Request, member: Member) -> Response:
    """Report that your state is rebuilt."""
    id = subscription_id(request)
    message = messages.Reconcile(member, _EPOCH.of(request).epoch)
    return JSON_OK, _encode(id, await _ask(api, id, message))


@ROUTES.add(
    "DELETE /v1/subscriptions/<id>",
    "unsubscribe",
    SUBSCRIBER,
    parameters=[ID],
    replies={204: doc.Reply("It is gone."), 404: MISSING},
)
async def unsubscribe(api: Api, request: Request, member: Member) -> Response:
    """Delete a subscription."""
    id = subscription_id(request)
    await _ask(api, id, messages.Unsubscribe(member))
    return NO_CONTENT


async def _start(api: Api) -> messages.NewEpoch:
    """An outage goes to the actor, whose 404, 403 and 409 come before a 503."""
    try:
        await api.actors.log.catch_up()
    except Unavailable as outage:
        return messages.NewEpoch.random(Unavailable(outage.code, outage.advice))
    return messages.NewEpoch.random()


async def _ask(api: Api, id: bytes, message: messages.Message) -> Any:
    return await api.actors.runtime.ask(api.actors.subscriptions, id, message)


def _head(state: Subscription) -> Head:
    return Head(200, JSON, (RESET_CAUSE_HEADER.lower(), state.lost)) if state.lost else JSON_OK


def _encode(id: bytes, state: Subscription) -> bytes:
    return encode_json(
        wire.Subscription(
            f"esub_{id.decode()}",
            state.epoch,
            state.reconciling,
            bool(state.lost),
            state.scope.shown(),
        )
    )
