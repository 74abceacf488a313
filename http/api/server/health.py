"""Whether the process lives, and whether it can do its work."""

from typing import Literal

from tocsin.actors.refusals import Invalid, Unavailable
from tocsin.actors.runtime.journal import storage_fault
from tocsin.http import description as doc
from tocsin.http.decoding import single_values
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import NO_CONTENT, Response
from tocsin.http.routing import PUBLIC, Routes

ROUTES = Routes()


@ROUTES.add("GET /health/live", "live", PUBLIC, replies={204: doc.Reply("It does.")})
async def live(api: Api, request: Request) -> Response:
    """Whether the process answers."""
    return NO_CONTENT


@ROUTES.add(
    "GET /health/ready",
    "ready",
    PUBLIC,
    parameters=[doc.query("for", Literal["keys"], "Leave the broker out of it.")],
    replies={204: doc.Reply("It can.")},
)
async def ready(api: Api, request: Request) -> Response:
    """Whether the server can do its work.

    503 while it is stopping, the disk does not take writes, or the broker takes no events.
    """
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
    if keys_only:
        return
    if outage := api.actors.subscriptions.outage:
        raise Unavailable("log_unavailable", outage)
    if api.actors.jetstream and api.actors.jetstream.refuses_writes:
        raise Unavailable("log_full", "the broker stores no events, and the server's log says why")
