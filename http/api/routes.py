"""Every route, in the groups that /openapi.json shows."""

from functools import cache
from typing import Any

from tocsin.http import description as doc
from tocsin.http.api.admin import routes as admin
from tocsin.http.api.healthchecks import routes as healthchecks
from tocsin.http.api.keys import checks, signals
from tocsin.http.api.notifications import (
    delivery,
    events,
    inspection,
    listeners,
    polls,
    streams,
    subscriptions,
)
from tocsin.http.api.server import health, identity, metrics, watch_metrics
from tocsin.http.api.watches import alerts, bulk, listing, public, schedules, silences, single
from tocsin.http.dashboard import files, sign_in
from tocsin.http.exchange import Api, Request
from tocsin.http.openapi.document import Group, document
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import PUBLIC, Routes

_OWN = Routes()


@_OWN.add(
    "GET /openapi.json",
    "getOpenApi",
    PUBLIC,
    replies={200: doc.json(dict[str, Any], "In OpenAPI 3.1.")},
)
async def describe(api: Api, request: Request) -> Response:
    """This document."""
    return JSON_OK, _document()


@cache
def _document() -> bytes:
    return encode_json(document(GROUPS))


# The lane tries its routes in this order, so the busiest come first.
GROUPS = (
    Group(
        "keys",
        "Job heartbeats. They need no token: the key is the secret.",
        signals.ROUTES + checks.ROUTES,
    ),
    Group(
        "notifications",
        "Small events, delivered at least once by long poll.",
        events.ROUTES
        + polls.ROUTES
        + delivery.ROUTES
        + subscriptions.ROUTES
        + inspection.ROUTES
        + listeners.ROUTES,
    ),
    Group("streams", "The same events as Server-Sent Events, for browsers.", streams.ROUTES),
    Group(
        "watches",
        "Rules that turn a key's silence or failure into events and alerts.",
        single.ROUTES + listing.ROUTES + schedules.ROUTES + bulk.ROUTES + public.ROUTES,
    ),
    Group("alerts", "Who is told of trouble, and when.", alerts.ROUTES + silences.ROUTES),
    Group("pings", "A watch's signals, in Healthchecks' form.", healthchecks.PINGS),
    Group("checks", "Watches, through Healthchecks' management API.", healthchecks.MANAGEMENT),
    Group(
        "dashboard",
        "The pages for people, and what they need to sign in.",
        files.ROUTES + sign_in.ROUTES + identity.ROUTES,
    ),
    Group("admin", "The operator's, for the whole server.", admin.ROUTES),
    Group(
        "server",
        "Health, metrics and this document.",
        health.ROUTES + metrics.ROUTES + watch_metrics.ROUTES + _OWN,
    ),
)
ROUTES = tuple(route for group in GROUPS for route in group.routes)
