"""Who is falling behind in an organization, and who outside it listens to its channels."""

import heapq
from collections import defaultdict
from typing import get_args

from tocsin.actors.notifications.names import StoredScope
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.refusals import Invalid
from tocsin.actors.runtime.clock import SECOND
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.notifications.survey import Figures, Lag, lag_of, may_read, read_each, turn_of
from tocsin.http.decoding import single_values, whole_number
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes, in_organization
from tocsin.wire import fleets as wire
from tocsin.wire.times import format_time

ROUTES = Routes()

_MOST_ROWS, _FURTHEST = 1_000, 2**31 - 1
_PAGING = (
    doc.query("limit", doc.number(1, _MOST_ROWS), "The most rows; 100 by default."),
    doc.query("offset", doc.number(0, _FURTHEST), "Rows to skip."),
)
_HEALTHS = get_args(wire.ListenerHealth)
_STOPPED = ("reset_required", "forbidden")  # these get no events at all


@ROUTES.add(
    "GET /v1/listeners",
    "listListeners",
    in_organization("inspect"),
    parameters=[
        *_PAGING,
        doc.query("health", wire.ListenerHealth, "Only listeners in this health."),
    ],
    replies={200: doc.json(wire.Listeners, "A summary of all, and a page of them.")},
)
async def list_listeners(api: Api, request: Request, member: Member) -> Response:
    """List the organization's listeners, those furthest behind first.

    At the top are those that get no events: they must reset, or have lost their grant.
    """
    page, health = _page(request), single_values(request.query, ["health"]).get("health")
    if health not in (None, *_HEALTHS):
        raise Invalid("parameter_invalid", f"health must be one of {', '.join(_HEALTHS)}")
    actors, organization = api.actors, member.owner.organization
    clock, max_backlog = actors.runtime.clock, actors.limits.of(organization).max_backlog
    figures = Figures()
    rows: list[tuple[bool, int, int, bytes, Subscription, Lag]] = []  # the worst sorts first

    def add(id: bytes, state: Subscription) -> None:
        if member.may_use(state.scope.source):
            lag = lag_of(actors, api.gate, state, now)
            figures.add(lag, max_backlog)
            if health in (None, lag.health):
                order = lag.health not in _STOPPED, -(lag.backlog or 0), -(lag.age or 0)
                rows.append((*order, id, state, lag))

    async with turn_of(organization):
        now = clock.now()
        ids = actors.subscriptions.by_organization.get(organization, ())
        await read_each(actors, actors.subscriptions, ids, add)
    summary = wire.ListenerSummary(
        figures.backlog,
        max_backlog,
        figures.age / SECOND,
        actors.limits.event_retention // SECOND,
        figures.health,
        dict(actors.subscriptions.losses_in.get(organization, {})),
    )
    shown = [_detail(api, *row[3:], max_backlog) for row in heapq.nsmallest(page.stop, rows)[page]]
    observed_at = format_time(clock.to_wall(now))
    return JSON_OK, encode_json(
        wire.Listeners(organization, observed_at, summary, len(rows), shown)
    )


def _detail(
    api: Api, id: bytes, state: Subscription, lag: Lag, max_backlog: int
) -> wire.ListenerDetail:
    runtime, counted = api.actors.runtime, lag.backlog is not None
    return wire.ListenerDetail(
        id=f"esub_{id.decode()}",
        subject=state.owner.subject,
        scope=state.scope.shown(),
        health=lag.health,
        reset_cause=state.lost or None,
        receiving=runtime.parked_at(id) > 0,
        last_activity=format_time(runtime.clock.to_wall(state.active_at)),
        ttl=state.ttl / SECOND or None,
        max_backlog=max_backlog,
        backlog=lag.backlog,
        unacknowledged=len(state.leases) if counted else None,
        redelivered=len(state.attempts) if counted else None,
        oldest_unacknowledged_seconds=None if lag.age is None else lag.age / SECOND,
    )


@ROUTES.add(
    "GET /v1/partners",
    "listPartners",
    in_organization("inspect"),
    parameters=_PAGING,
    replies={200: doc.json(wire.Partners, "By organization, source and resource.")},
)
async def list_partners(api: Api, request: Request, member: Member) -> Response:
    """List the other organizations that listen to this one's channels.

    Their subjects and subscriptions are their own business, and are only counted.
    """
    page, actors, owner = _page(request), api.actors, member.owner.organization
    runtime, subscriptions = actors.runtime, actors.subscriptions
    # For each of a partner's listeners on a channel: its last activity, and whether a poll waits.
    found: dict[tuple[str, str, str], list[tuple[int, bool]]] = defaultdict(list)

    def add(id: bytes, state: Subscription) -> None:
        scope = state.scope
        if scope.owner_organization == owner and member.may_use(scope.source):
            listener = state.active_at, runtime.parked_at(id) > 0
            found[state.owner.organization, scope.source, scope.resource].append(listener)

    def partner(organization: str, source: str, resource: str) -> wire.Partner:
        scope = StoredScope(source, owner, resource)
        listeners = found[organization, source, resource]
        return wire.Partner(
            organization,
            scope.shown(),
            may_read(api.gate, organization, scope),
            len(listeners),
            sum(receiving for _, receiving in listeners),
            format_time(runtime.clock.to_wall(max(listeners)[0])),
        )

    async with turn_of(owner):
        for organization, owners in list(subscriptions.owners_read.items()):
            if organization != owner and owner in owners:
                ids = subscriptions.by_organization.get(organization, ())
                await read_each(actors, subscriptions, ids, add)
    partners = [partner(*each) for each in heapq.nsmallest(page.stop, found)[page]]
    return JSON_OK, encode_json(wire.Partners(len(found), partners))


def _page(request: Request) -> slice:
    values = single_values(request.query, ("limit", "offset"))
    offset = whole_number("offset", values.get("offset", "0"), 0, _FURTHEST)
    return slice(offset, offset + whole_number("limit", values.get("limit", "100"), 1, _MOST_ROWS))
