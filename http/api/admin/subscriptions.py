"""Anybody's subscriptions: listing them, requiring a reset, deleting them."""

import heapq
from itertools import chain

from tocsin.actors.access.together import tell_together
from tocsin.actors.assembly import Actors
from tocsin.actors.notifications.messages import ForceDelete, ForceReset
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.refusals import NotFound
from tocsin.actors.runtime.kind import Addressed
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.admin.operator import ADMIN, ORGANIZATION, PAGING, page, page_size
from tocsin.http.api.notifications.subscriptions import subscription_id
from tocsin.http.decoding import query_of
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, NO_CONTENT, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import admin as wire
from tocsin.wire.notifications import SubscriptionId
from tocsin.wire.times import format_time

ROUTES = Routes()

_ID = doc.Parameter("id", "path", SubscriptionId, "The subscription.")
_NOT_FOUND = doc.error("There is no such subscription.")


@ROUTES.add(
    "GET /v1/admin/subscriptions",
    "listAllSubscriptions",
    ADMIN,
    parameters=[ORGANIZATION, *PAGING],
    replies={200: doc.json(wire.OwnedSubscriptions, "By id. `next` is null on the last page.")},
)
async def list_subscriptions(api: Api, request: Request, operator: Principal) -> Response:
    """List everybody's subscriptions."""
    actors, query = api.actors, query_of(request)
    subscriptions, size = actors.subscriptions, page_size(query)
    after = query.get("after", "").removeprefix("esub_").encode()

    def look() -> list[wire.OwnedSubscription]:
        ids = (
            subscriptions.by_organization.get(query["organization"], ())
            if "organization" in query
            else chain(*subscriptions.tables)
        )
        first = heapq.nsmallest(size + 1, filter(after.__lt__, ids))
        return [_view(actors, id, _existing(actors, id)) for id in first]

    found = await actors.runtime.read(look)
    return JSON_OK, encode_json(wire.OwnedSubscriptions(*page(found, size, lambda it: it.id)))


@ROUTES.add(
    "POST /v1/admin/subscriptions/<id>/reset",
    "requireReset",
    ADMIN,
    parameters=[_ID],
    replies={200: doc.json(wire.OwnedSubscription, "It requires a reset."), 404: _NOT_FOUND},
)
async def reset(api: Api, request: Request, operator: Principal) -> Response:
    """Drop a subscription's backlog.

    Its subscriber is told `reset_required`, as after any loss.
    """
    actors = api.actors
    id = await _force(actors, request, operator, ForceReset(), "subscription.reset")
    shown = await actors.runtime.read(lambda: _view(actors, id, _existing(actors, id)))
    return JSON_OK, encode_json(shown)


@ROUTES.add(
    "DELETE /v1/admin/subscriptions/<id>",
    "deleteAnySubscription",
    ADMIN,
    parameters=[_ID],
    replies={
        204: doc.Reply("Deleted."),
        404: _NOT_FOUND,
        409: doc.error("It is an alert target's, and goes when the target does."),
    },
)
async def delete(api: Api, request: Request, operator: Principal) -> Response:
    """Delete a subscription."""
    await _force(api.actors, request, operator, ForceDelete(), "subscription.deleted")
    return NO_CONTENT


async def _force(
    actors: Actors,
    request: Request,
    operator: Principal,
    message: ForceReset | ForceDelete,
    action: str,
) -> bytes:
    id, name = subscription_id(request), request.values[0].decode()
    owner = await actors.runtime.read(lambda: _existing(actors, id).owner)
    noted = actors.audit.entry(
        operator.author, action, owner.organization, name, f"of {owner.subject}"
    )
    steps: list[tuple[str, Addressed]] = [("", (actors.subscriptions, id, message)), ("", noted)]
    await tell_together(actors.runtime, actors.audit, steps)
    return id


def _existing(actors: Actors, id: bytes) -> Subscription:
    if (state := actors.subscriptions.get(id)) is None:
        raise NotFound("subscription_not_found", "there is no such subscription; list them")
    return state


def _view(actors: Actors, id: bytes, state: Subscription) -> wire.OwnedSubscription:
    owner = state.owner
    return wire.OwnedSubscription(
        f"esub_{id.decode()}",
        owner.issuer,
        owner.subject,
        owner.organization,
        state.scope.shown(),
        bool(state.lost),
        state.backlog(actors.channels.end(state.channel)),
        format_time(actors.runtime.clock.to_wall(state.active_at)),
    )
