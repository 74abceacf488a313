"""The route that Prometheus scrapes."""

from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.server.listener_metrics import ListenerMetrics
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import Head, Response
from tocsin.http.routing import Routes, server_wide

ROUTES = Routes()

_EXPOSITION = Head(200, "text/plain; version=0.0.4; charset=utf-8")


@ROUTES.add(
    "GET /metrics",
    "getMetrics",
    server_wide("metrics"),
    replies={200: doc.text("Those of the whole process, in the text exposition format.")},
)
async def scrape(api: Api, request: Request, holder: Principal) -> Response:
    """Metrics for Prometheus."""
    listeners = await ListenerMetrics(api, holder).exposition()
    return _EXPOSITION, api.metrics() + listeners
