"""What each organization uses, and the limits that it has in place of the server's."""

import heapq
from collections import Counter
from collections.abc import Collection

from tocsin.actors.access.audit import Author
from tocsin.actors.access.organizations import SetLimits
from tocsin.actors.assembly import Actors
from tocsin.actors.runtime.kind import Addressed
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.admin.operator import ADMIN, PAGING, page, page_size
from tocsin.http.decoding import JsonBody, path_text, query_of
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import admin as wire

ROUTES = Routes()

_NAME = doc.Parameter("organization", "path", wire.Name, "Its name. It need not be in use.")
_LIMITS = JsonBody(wire.OrganizationLimits)
_LIMIT_NAMES = wire.OrganizationLimits.__struct_fields__


@ROUTES.add(
    "GET /v1/admin/organizations",
    "listOrganizations",
    ADMIN,
    parameters=PAGING,
    replies={200: doc.json(wire.Organizations, "By name. `next` is null on the last page.")},
)
async def list_organizations(api: Api, request: Request, operator: Principal) -> Response:
    """List the organizations that use anything, or have limits of their own."""
    actors, query = api.actors, query_of(request)
    size, after = page_size(query), query.get("after", "")

    def look() -> list[wire.Organization]:
        usage = _Usage(actors)
        names = heapq.nsmallest(size + 1, filter(after.__lt__, usage.names()))
        return [usage.of(name) for name in names]

    found = await actors.runtime.read(look)
    return JSON_OK, encode_json(wire.Organizations(*page(found, size, lambda it: it.name)))


@ROUTES.add(
    "GET /v1/admin/organizations/<organization>",
    "getOrganization",
    ADMIN,
    parameters=[_NAME],
    replies={200: doc.json(wire.Organization, "Its usage and limits.")},
)
async def describe(api: Api, request: Request, operator: Principal) -> Response:
    """Show an organization's usage and limits."""
    return await _shown(api.actors, _name(request))


@ROUTES.add(
    "PUT /v1/admin/organizations/<organization>",
    "setLimits",
    ADMIN,
    parameters=[_NAME],
    body=_LIMITS,
    replies={
        200: doc.json(wire.Organization, "Its usage and new limits."),
        429: doc.error("Too many organizations have limits of their own."),
    },
)
async def set_limits(api: Api, request: Request, operator: Principal) -> Response:
    """Set an organization's own limits.

    Any that is left out is the server's again, so `{}` removes them all.
    """
    name, actors = _name(request), api.actors
    await actors.runtime.ask(*limits_message(actors, operator.author, name, _LIMITS.of(request)))
    return await _shown(actors, name)


async def _shown(actors: Actors, name: str) -> Response:
    return JSON_OK, encode_json(await actors.runtime.read(lambda: _Usage(actors).of(name)))


def limits_message(
    actors: Actors, by: Author, organization: str, body: wire.OrganizationLimits
) -> Addressed:
    given = {name: value for name in _LIMIT_NAMES if (value := getattr(body, name)) is not None}
    return actors.organizations, organization.encode(), SetLimits(by, given)


def _name(request: Request) -> str:
    return path_text(request, wire.Name, "organization_invalid", wire.NAME_FORM)


class _Usage:
    def __init__(self, actors: Actors) -> None:
        self._actors = actors
        self._watches = actors.watches.directories
        self._subscriptions = actors.subscriptions.by_organization
        self._tokens = Counter(token.terms.organization for _, token in actors.tokens.all())
        self._targets = Counter(target.organization for target in actors.targets.all())

    def names(self) -> Collection[str]:
        limited = self._actors.limits.by_organization
        return {*self._watches, *self._subscriptions, *self._tokens, *self._targets, *limited}

    def of(self, name: str) -> wire.Organization:
        actors = self._actors
        watches, subscriptions = self._watches.get(name, ()), self._subscriptions.get(name, ())
        in_force = {each: getattr(actors.limits.of(name), each) for each in _LIMIT_NAMES}
        return wire.Organization(
            name,
            wire.Usage(len(watches), len(subscriptions), self._tokens[name], self._targets[name]),
            wire.OrganizationLimits(**actors.organizations.get(name.encode()) or {}),
            wire.OrganizationLimits(**in_force),
        )
