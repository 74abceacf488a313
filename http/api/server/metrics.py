"""The route that Prometheus scrapes."""

from contextlib import suppress

from tocsin.actors.refusals import LeaderLost, NotLeader
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.server.listener_metrics import ListenerMetrics
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import Head, Response
from tocsin.http.routing import Routes, server_wide

ROUTES = Routes()

EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"


@ROUTES.add(
    "GET /metrics",
    "getMetrics",
    server_wide("metrics"),
    replies={200: doc.text("Those of the whole process, in the text exposition format.")},
    own=True,
)
async def scrape(api: Api, request: Request, holder: Principal) -> Response:
    """Metrics for Prometheus."""
    listeners = b""
    with suppress(NotLeader, LeaderLost):  # only the leader knows of leases and polls
        if api.relay is None or api.relay.is_current:
            listeners = await ListenerMetrics(api, holder).exposition()
    return Head(200, EXPOSITION), api.metrics() + listeners
