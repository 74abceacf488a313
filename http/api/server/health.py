"""Whether the process lives, and whether it can do its work."""

from tocsin.actors.refusals import Invalid, Unavailable
from tocsin.actors.runtime.journal import storage_fault
from tocsin.http.decoding import single_values
from tocsin.http.exchange import Api, Request, Route
from tocsin.http.replies import NO_CONTENT, Response


async def live(api: Api, request: Request) -> Response:
    return NO_CONTENT


async def ready(api: Api, request: Request) -> Response:
    purpose = single_values(request.query, ("for",)).get("for")
    if purpose not in (None, "keys"):
        raise Invalid("parameter_invalid", "for must be keys, or left out")
    check_ready(api, keys_only=purpose == "keys")
    return NO_CONTENT


def check_ready(api: Api, *, keys_only: bool) -> None:
    if api.stopping:
        raise Unavailable("stopping", "the server is shutting down")
    if api.actors.runtime.writable_since is None:
        raise storage_fault()
    if not keys_only and (outage := api.actors.subscriptions.outage):
        raise Unavailable("log_unavailable", outage)


ROUTES = (Route("GET", "/health/live", live), Route("GET", "/health/ready", ready))
