"""A subscription's life: create, read, reset, reconcile, delete."""

import re
from typing import Any

from tocsin.actors.notifications import messages
from tocsin.actors.notifications.names import digest, random_digits
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.refusals import Invalid, Unavailable
from tocsin.http.access.gate import Member
from tocsin.http.api.notifications.events import idempotency_key
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import Api, Request, Route
from tocsin.http.replies import JSON_CREATED, JSON_OK, NO_CONTENT, Response, encode_json
from tocsin.wire import notifications as wire

_ID = re.compile(wire.SUBSCRIPTION_ID_FORM.encode()).fullmatch
_SUBSCRIBE = JsonBody(wire.Subscribe)
_EPOCH = JsonBody(wire.Epoch)


def addressed(api: Api, request: Request) -> tuple[Member, bytes]:
    """The caller, and the id of the subscription in the path."""
    member = api.gate.admit(request.headers, "subscribe")
    if not _ID(request.values[0]):
        raise Invalid("id_invalid", "a subscription's id is esub_ and thirty digits")
    return member, request.values[0][5:]


async def subscribe(api: Api, request: Request) -> Response:
    member = api.gate.admit(request.headers, "subscribe")
    scope = _SUBSCRIBE.of(request).scope
    key = digest(member.owner, idempotency_key(request))
    member.check_scope(scope, "subscribe")
    new_id = random_digits()
    message = messages.Subscribe(member.owner, key, scope, await _start(api))
    id, state = await _ask(api, new_id, message)
    return JSON_CREATED if id == new_id else JSON_OK, _encode(id, state)


async def describe(api: Api, request: Request) -> Response:
    member, id = addressed(api, request)
    return JSON_OK, _encode(id, await _ask(api, id, messages.Describe(member)))


async def reset(api: Api, request: Request) -> Response:
    member, id = addressed(api, request)
    message = messages.Reset(member, _EPOCH.of(request).epoch, await _start(api))
    return JSON_OK, _encode(id, await _ask(api, id, message))


async def reconciled(api: Api, request: Request) -> Response:
    member, id = addressed(api, request)
    message = messages.Reconcile(member, _EPOCH.of(request).epoch)
    return JSON_OK, _encode(id, await _ask(api, id, message))


async def unsubscribe(api: Api, request: Request) -> Response:
    member, id = addressed(api, request)
    await _ask(api, id, messages.Unsubscribe(member))
    return NO_CONTENT


async def _start(api: Api) -> messages.NewEpoch:
    """An outage goes to the actor, whose 404, 403 and 409 come before a 503."""
    try:
        await api.actors.log.catch_up()
    except Unavailable as outage:
        return messages.NewEpoch.random(Unavailable(outage.code, outage.advice))
    return messages.NewEpoch.random()


async def _ask(api: Api, id: bytes, message: Any) -> Any:
    return await api.actors.runtime.ask(api.actors.subscriptions, id, message)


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


ROUTES = (
    Route("POST", "/v1/subscriptions", subscribe),
    Route("GET", "/v1/subscriptions/<id>", describe),
    Route("DELETE", "/v1/subscriptions/<id>", unsubscribe),
    Route("POST", "/v1/subscriptions/<id>/reset", reset),
    Route("POST", "/v1/subscriptions/<id>/reconciled", reconciled),
)
