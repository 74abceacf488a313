"""The organization's ping key, with which jobs reach watches by slug."""

from tocsin.client.caller import Caller
from tocsin.client.errors import Refused
from tocsin.wire.ping_keys import NewPingKey, PingKey


async def set_ping_key(caller: Caller, key: str | None = None) -> str:
    """Put this key in force, or a new random one, and return it. The old one stops working."""
    return (await caller.call("PUT", "/v1/ping-key", PingKey, NewPingKey(key))).key


async def get_ping_key(caller: Caller) -> str | None:
    """The key in force, if one has been set."""
    try:
        return (await caller.call("GET", "/v1/ping-key", PingKey)).key
    except Refused as error:
        if error.code != "ping_key_not_set":
            raise
        return None
