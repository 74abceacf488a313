"""The JSON bodies of the ping key's routes."""

from typing import Annotated

from msgspec import Meta

from tocsin.wire.notifications import Body, matching
from tocsin.wire.watches import HidesKey

PING_KEY_FORM = "[A-Za-z0-9_-]{16,64}"

# In a ping's path, what looks like a UUID is a watch's key.
_PingKey = Annotated[
    str,
    matching(rf"(?![0-9a-fA-F]{{8}}(-[0-9a-fA-F]{{4}}){{3}}-){PING_KEY_FORM}"),
    Meta(description="16 to 64 letters, digits, - and _, other than a UUID"),
]


class NewPingKey(HidesKey, Body, frozen=True, omit_defaults=True):
    key: _PingKey | None = None


class PingKey(HidesKey, Body, frozen=True):
    key: _PingKey
