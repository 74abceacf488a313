"""What a token allows, told to its holder, so that signing in takes nothing else."""

import math

from tocsin.http.exchange import Api, Request, Route
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.wire import notifications as wire
from tocsin.wire.times import format_time


class Membership(wire.Body, frozen=True):
    name: str
    permissions: list[str]


class Identity(wire.Body, frozen=True):
    """The holder of a token. With no `sources`, it may use any."""

    subject: str
    organizations: list[Membership]
    sources: list[str]
    expires_at: wire.Time | None


async def identify(api: Api, request: Request) -> Response:
    holder = api.gate.identify(request.headers)
    memberships = [
        Membership(name, sorted(holder.permissions[name])) for name in sorted(holder.permissions)
    ]
    expires_at = None if math.isinf(holder.expires_at) else format_time(int(holder.expires_at))
    identity = Identity(holder.subject, memberships, sorted(holder.sources), expires_at)
    return JSON_OK, encode_json(identity)


ROUTES = (Route("GET", "/v1/whoami", identify),)
