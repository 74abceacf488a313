"""What a token allows, told to its holder, so that signing in takes nothing else."""

import math

from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import ANY_TOKEN, Routes
from tocsin.wire import notifications as wire
from tocsin.wire.times import format_time

ROUTES = Routes()


class Membership(wire.Body, frozen=True):
    name: str
    permissions: list[str]


class Identity(wire.Body, frozen=True):
    """The holder of a token. With no `sources`, it may use any."""

    subject: str
    organizations: list[Membership]
    sources: list[str]
    expires_at: wire.Time | None


@ROUTES.add(
    "GET /v1/whoami",
    "whoAmI",
    ANY_TOKEN,
    replies={200: doc.json(Identity, "Its subject, and its permissions in each organization.")},
)
async def identify(api: Api, request: Request, holder: Principal) -> Response:
    """Tell a token's holder what it allows."""
    memberships = [
        Membership(name, sorted(holder.permissions[name])) for name in sorted(holder.permissions)
    ]
    expires_at = None if math.isinf(holder.expires_at) else format_time(int(holder.expires_at))
    identity = Identity(holder.subject, memberships, sorted(holder.sources), expires_at)
    return JSON_OK, encode_json(identity)
