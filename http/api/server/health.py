"""Whether the process lives, and whether it can do its work."""

from typing import Literal

from tocsin.actors.refusals import Invalid, Unavailable
from tocsin.actors.runtime.journal import storage_fault
from tocsin.http import description as doc
from tocsin.http.decoding import query_of
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import NO_CONTENT, Response
from tocsin.http.routing import PUBLIC, Routes

ROUTES = Routes()


@ROUTES.add("GET /health/live", "live", PUBLIC, replies={204: doc.Reply("It does.")}, own=True)
async def live(api: Api, request: Request) -> Response:
    """Whether the process answers."""
    return NO_CONTENT


@ROUTES.add(
    "GET /health/ready",
    "ready",
    PUBLIC,
    parameters=[
        doc.query(
            "for",
            Literal["keys", "leader"],
            "`keys` leaves the broker of `--nats` out of it. `leader` does too, and has a cluster's"
            " standbys answer 503.",
        )
    ],
    replies={204: doc.Reply("It can.")},
    own=True,
)
async def ready(api: Api, request: Request) -> Response:
    """Whether the server can do its work.

    503 while it is stopping, the disk does not take writes, or the broker takes no events. In a
    cluster, also while this member is catching up, or has reached no leader for three seconds.
    """
    purpose = query_of(request).get("for")
    if purpose not in (None, "keys", "leader"):
        raise Invalid("parameter_invalid", "for must be keys or leader, or left out")
    if purpose == "leader" and api.cluster and not api.cluster.leading:
        raise Unavailable("not_leader", "this member does not lead")
    check_ready(api, keys_only=purpose is not None)
    return NO_CONTENT


def check_ready(api: Api, *, keys_only: bool) -> None:
    if api.stopping:
        raise Unavailable("stopping", "the server is shutting down")
    if api.relay and not api.relay.is_current:
        api.relay.check_ready(keys_only=keys_only)
    elif api.actors.runtime.writable_since is None:
        raise storage_fault()
    elif not keys_only and (trouble := broker_trouble(api)):
        raise Unavailable(*trouble)


def broker_trouble(api: Api) -> tuple[str, str] | None:
    """The code and advice of a refusal, if the broker of --nats takes no events."""
    if outage := api.actors.subscriptions.outage:
        return "log_unavailable", outage
    if api.actors.jetstream and api.actors.jetstream.refuses_writes:
        return "log_full", "the broker stores no events, and the server's log says why"
    return None
