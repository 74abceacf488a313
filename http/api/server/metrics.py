"""The route that Prometheus scrapes."""

from tocsin.http.exchange import Api, Request, Route
from tocsin.http.replies import Head, Response

_EXPOSITION = Head(200, "text/plain; version=0.0.4; charset=utf-8")


async def scrape(api: Api, request: Request) -> Response:
    api.gate.admit_anywhere(request.headers, "metrics")
    return _EXPOSITION, api.metrics()


ROUTES = (Route("GET", "/metrics", scrape),)
