"""Ids and receipts. Users' text is hashed, and so never has to be escaped or kept apart."""

import hmac
import os
from functools import lru_cache
from hashlib import blake2b

import msgspec

from tocsin.actors.runtime.kind import Value
from tocsin.wire import Scope

# Its events are made by this process, and never pass through the broker.
RESERVED_SOURCE = "tocsin"

_encode = msgspec.json.Encoder().encode
_POSITION_DIGITS, _SEAL_DIGITS = 14, 16


class Owner(Value, frozen=True):
    """Who is calling, and as which organization."""

    issuer: str
    subject: str
    organization: str


def digest(*parts: object, size: int = 16) -> bytes:
    return blake2b(_encode(parts), digest_size=size).digest()


@lru_cache(maxsize=16_384)
def channel_id(scope: Scope) -> bytes:
    return digest(scope.source, scope.owner_organization, scope.resource)


@lru_cache(maxsize=4_096)
def organization_id(organization: str) -> bytes:
    return digest(organization)


def random_digits() -> bytes:
    """The thirty digits of an id that cannot be guessed."""
    return b"%030d" % (int.from_bytes(os.urandom(16)) % 10**30)


def receipt_digits(secret: bytes, position: int) -> bytes:
    """A position in a channel, sealed with the secret of one epoch of one subscription."""
    digits = b"%014d" % position
    seal = int.from_bytes(blake2b(secret + digits, digest_size=8).digest())
    return b"%b%016d" % (digits, seal % 10**_SEAL_DIGITS)


def receipt_position(secret: bytes, digits: bytes) -> int | None:
    """The position, if these thirty digits were made with this secret."""
    position = int(digits[:_POSITION_DIGITS])
    return position if hmac.compare_digest(receipt_digits(secret, position), digits) else None
