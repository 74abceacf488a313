"""Adding, listing, replacing, removing and testing alert targets."""

import trio
from msgspec.structs import asdict

from tocsin.actors.alerts.targets import Remove, Target, put_target
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.admin.operator import ADMIN, ID, ORGANIZATION
from tocsin.http.decoding import JsonBody, query_of
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_CREATED, JSON_OK, NO_CONTENT, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.senders.notices import WEBHOOK, NotDelivered
from tocsin.senders.service_urls import native_scheme
from tocsin.wire import alerts as wire
from tocsin.wire.times import format_time

ROUTES = Routes()

_NEW, _REPLACEMENT = JsonBody(wire.NewTarget), JsonBody(wire.TargetUrl)
_UNKNOWN = doc.error("No target has this id.")


@ROUTES.add(
    "POST /v1/admin/targets",
    "createTarget",
    ADMIN,
    body=_NEW,
    replies={
        201: doc.json(wire.SavedTarget, "Created."),
        200: doc.json(wire.SavedTarget, "It existed with this URL, or `replace` was given."),
        409: doc.error("It exists with another URL."),
        429: doc.error("The server has as many targets as it can have."),
    },
)
async def create(api: Api, request: Request, operator: Principal) -> Response:
    """Add an alert target."""
    body = _NEW.of(request)
    return await _save(api, operator, body.organization, body.name, body, replace=body.replace)


@ROUTES.add(
    "PUT /v1/admin/targets/<id>",
    "replaceTarget",
    ADMIN,
    parameters=[ID],
    body=_REPLACEMENT,
    replies={200: doc.json(wire.SavedTarget, "Replaced."), 404: _UNKNOWN},
)
async def replace_url(api: Api, request: Request, operator: Principal) -> Response:
    """Give a target a new URL.

    It keeps its secret, unless one is given, and the alerts that wait, which are tried at once.
    """
    body, old = _REPLACEMENT.of(request), await _addressed(api, request)
    return await _save(api, operator, old.organization, old.name, body, replace=True)


async def _save(
    api: Api, by: Principal, organization: str, name: str, to: wire.TargetUrl, *, replace: bool
) -> Response:
    actors = api.actors
    put = await put_target(actors.targets, organization, name, to, by.author, replace=replace)
    created, target = await actors.runtime.ask(*put)
    saved = wire.SavedTarget(
        **asdict(_shown(target)), secret=target.secret, warnings=await _doubts(api, target)
    )
    return JSON_CREATED if created else JSON_OK, encode_json(saved)


async def _doubts(api: Api, target: Target) -> list[str]:
    """Warnings of likely mistakes. An unknown organization may yet be one of OIDC's."""
    doubts = []
    if target.kind == WEBHOOK and (own := await trio.to_thread.run_sync(native_scheme, target.url)):
        doubts.append(f"this service is unlikely to take Tocsin's JSON; use its {own}:// URL")
    tokens = await api.actors.runtime.read(api.actors.tokens.all)
    if tokens and all(token.terms.organization != target.organization for _, token in tokens):
        doubts.append(f"no token here is for {target.organization!r}; check its spelling")
    return doubts


@ROUTES.add(
    "GET /v1/admin/targets",
    "listTargets",
    ADMIN,
    parameters=[ORGANIZATION],
    replies={200: doc.json(wire.ListedTargets, "By organization and name.")},
)
async def list_targets(api: Api, request: Request, operator: Principal) -> Response:
    """List the alert targets, without their URLs and secrets."""
    wanted = query_of(request).get("organization")
    targets = await api.actors.runtime.read(api.actors.targets.all)
    shown = [_shown(it) for it in targets if wanted in (None, it.organization)]
    return JSON_OK, encode_json(wire.ListedTargets(shown))


@ROUTES.add(
    "DELETE /v1/admin/targets/<id>",
    "removeTarget",
    ADMIN,
    parameters=[ID],
    replies={204: doc.Reply("Removed."), 404: _UNKNOWN},
)
async def remove(api: Api, request: Request, operator: Principal) -> Response:
    """Remove a target and the alerts that wait for it. Its open incidents stay open."""
    target, actors = await _addressed(api, request), api.actors
    await actors.runtime.ask(actors.targets, target.id.encode(), Remove(operator.author))
    return NO_CONTENT


@ROUTES.add(
    "POST /v1/admin/targets/<id>/test",
    "testTarget",
    ADMIN,
    parameters=[ID],
    replies={200: doc.json(wire.TestResult, "Whether it was taken."), 404: _UNKNOWN},
)
async def send_test(api: Api, request: Request, operator: Principal) -> Response:
    """Send a test message. At a service that pages, an incident is opened and resolved."""
    try:
        await api.actors.alerts.test(await _addressed(api, request))
    except NotDelivered as error:
        return JSON_OK, encode_json(wire.TestResult(False, str(error)))
    return JSON_OK, encode_json(wire.TestResult(True, None))


async def _addressed(api: Api, request: Request) -> Target:
    return await api.actors.runtime.read(lambda: api.actors.targets.existing(request.values[0]))


def _shown(it: Target) -> wire.ListedTarget:
    created_at = format_time(it.created_at)
    return wire.ListedTarget(
        it.id, it.organization, it.name, it.kind, created_at, it.tags, it.report
    )
