"""Ids and receipts. Ids are hashes of users' text, which therefore never needs escaping."""

import os
from collections.abc import Iterator
from functools import lru_cache
from hashlib import blake2b, blake2s

import msgspec

from tocsin.actors.runtime.kind import Value
from tocsin.wire.notifications import Scope
from tocsin.wire.watches import WATCH_SOURCE

# Its events are made by this process, and never pass through the broker.
RESERVED_SOURCE = WATCH_SOURCE
# Owns the subscriptions of alert targets, which no limit refuses and no sweep removes.
OWN_ISSUER = "(server)"

_encode = msgspec.json.Encoder().encode
_SEALS = 10**16


class Owner(Value, frozen=True):
    """Who is calling, and as which organization."""

    issuer: str
    subject: str
    organization: str


class StoredScope(msgspec.Struct, frozen=True, gc=False):
    """A scope without the API's patterns, so that a stricter API still reads what was stored."""

    source: str
    owner_organization: str
    resource: str

    @staticmethod
    def of(scope: "AnyScope") -> "StoredScope":
        return StoredScope(scope.source, scope.owner_organization, scope.resource)

    def shown(self) -> Scope:
        return Scope(self.source, self.owner_organization, self.resource)


AnyScope = Scope | StoredScope


def digest(*parts: object, size: int = 16) -> bytes:
    return blake2b(_encode(parts)).digest()[:size]


@lru_cache(maxsize=16_384)
def channel_id(scope: AnyScope) -> bytes:
    return digest(scope.source, scope.owner_organization, scope.resource)


@lru_cache(maxsize=4_096)
def organization_id(organization: str) -> bytes:
    return digest(organization)


def _random_ids() -> Iterator[bytes]:
    as_digit, uneven = bytes(ord("0") + byte % 10 for byte in range(256)), bytes(range(250, 256))
    while True:
        digits = os.urandom(4096).translate(as_digit, uneven)
        for start in range(0, len(digits) - 30, 30):
            yield digits[start : start + 30]


# The thirty digits of an id that cannot be guessed.
random_digits = _random_ids().__next__


def receipt_digits(secret: bytes, position: int) -> bytes:
    """A position in a channel, sealed with the secret of one epoch of one subscription."""
    return b"%014d%016d" % (position, _seal(secret, position))


def receipt_position(secret: bytes, digits: bytes) -> int | None:
    """The position, if these thirty digits were made with this secret."""
    position, seal = divmod(int(digits), _SEALS)
    return position if seal == _seal(secret, position) else None


def _seal(secret: bytes, position: int) -> int:
    return int.from_bytes(blake2s(secret + position.to_bytes(6)).digest()[:7]) % _SEALS
