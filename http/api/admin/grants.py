"""Giving, listing and revoking grants."""

from msgspec.structs import astuple

from tocsin.actors.access.credentials import Revoke
from tocsin.actors.access.grants import Give, Grant, new_grant_id
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.admin.operator import ADMIN, ID, ORGANIZATION
from tocsin.http.decoding import JsonBody, query_of
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_CREATED, JSON_OK, NO_CONTENT, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import admin as wire

ROUTES = Routes()

_TERMS = JsonBody(wire.GrantTerms)


@ROUTES.add(
    "POST /v1/admin/grants",
    "createGrant",
    ADMIN,
    body=_TERMS,
    replies={
        200: doc.json(wire.Grant, "One like it exists already, and this is it."),
        201: doc.json(wire.Grant, "Given."),
        429: doc.error("The server has as many grants as it can have."),
    },
)
async def create(api: Api, request: Request, operator: Principal) -> Response:
    """Open one organization's source to another."""
    grant, new_id = grant_of(_TERMS.of(request)), new_grant_id()
    id = await api.actors.runtime.ask(api.actors.grants, new_id, Give(operator.author, grant))
    return JSON_CREATED if id == new_id else JSON_OK, encode_json(_view(id, grant))


def grant_of(body: wire.GrantTerms) -> Grant:
    return Grant(body.owner, body.to, body.source, body.resource, wire.in_order(body.permissions))


@ROUTES.add(
    "GET /v1/admin/grants",
    "listGrants",
    ADMIN,
    parameters=[ORGANIZATION],
    replies={200: doc.json(wire.Grants, "By owner. An organization's are those from it or to it.")},
)
async def list_grants(api: Api, request: Request, operator: Principal) -> Response:
    """List the grants."""
    wanted = query_of(request).get("organization")
    grants = await api.actors.runtime.read(api.actors.grants.all)
    shown = [_view(id, it) for id, it in grants if wanted in (None, it.owner, it.to)]
    shown.sort(key=lambda it: (it.owner, it.to, it.source, it.id))
    return JSON_OK, encode_json(wire.Grants(shown))


def _view(id: bytes, grant: Grant) -> wire.Grant:
    return wire.Grant(id.decode(), *astuple(grant))


@ROUTES.add(
    "DELETE /v1/admin/grants/<id>",
    "revokeGrant",
    ADMIN,
    parameters=[ID],
    replies={204: doc.Reply("Revoked."), 404: doc.error("No grant has this id.")},
)
async def revoke(api: Api, request: Request, operator: Principal) -> Response:
    """Revoke a grant.

    Delivery stops at once. Backlogs go on growing, so a grant given back leaves no gap.
    """
    await api.actors.runtime.ask(api.actors.grants, request.values[0], Revoke(operator.author))
    return NO_CONTENT
