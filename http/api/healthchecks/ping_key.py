"""Reading and setting an organization's ping key."""

import secrets
import string

from tocsin.actors.ping_keys import SetPingKey
from tocsin.actors.refusals import NotFound
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.watches.inputs import WRITER
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire.ping_keys import NewPingKey, PingKey

ROUTES = Routes()

_NEW = JsonBody(NewPingKey, required=False)
_LENGTH = 22


@ROUTES.add(
    "PUT /v1/ping-key",
    "putPingKey",
    WRITER,
    body=_NEW,
    replies={
        200: doc.json(PingKey, "The key in force."),
        409: doc.error("Another organization has the key, or had it."),
    },
)
async def put(api: Api, request: Request, member: Member) -> Response:
    """Set the ping key, or rotate it.

    Without `key` a random one is made. The one before it stops working at once.
    """
    key = _NEW.of(request).key or _random_key()
    id = member.owner.organization.encode()
    await api.actors.runtime.ask(api.actors.ping_keys, id, SetPingKey(key, member.author))
    return JSON_OK, encode_json(PingKey(key))


@ROUTES.add(
    "GET /v1/ping-key",
    "getPingKey",
    WRITER,
    replies={200: doc.json(PingKey, "The key in force."), 404: doc.error("None has been set.")},
)
async def get(api: Api, request: Request, member: Member) -> Response:
    """Read the ping key."""
    held = await api.actors.runtime.read(lambda: api.actors.ping_keys.of(member.owner.organization))
    if not held.ping_keys:
        raise NotFound("ping_key_not_set", "the organization has no ping key; set one")
    return JSON_OK, encode_json(PingKey(held.ping_keys[0]))


def _random_key() -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(_LENGTH))
