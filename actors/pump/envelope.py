"""A message in the stream: the CBOR array `["tocsin", format, nonce, era, entries]`."""

import os
from collections.abc import Sequence
from hashlib import blake2b
from typing import Annotated, Literal

import cbor2
import msgspec

from tocsin.actors.notifications.names import RESERVED_SOURCE
from tocsin.actors.notifications.publications import Publication
from tocsin.actors.runtime.kind import from_plain, to_plain

_NAME, _FORMAT = "tocsin", 1
_PREFIX = b"\x85" + cbor2.dumps(_NAME)
_Envelope = tuple[
    str, Literal[1], bytes, Annotated[int, msgspec.Meta(ge=0, le=2**62)], list[Publication]
]

# The most that an envelope, and an entry beside its event and scope, add to a message.
ENVELOPE_BYTES = 48
_ENTRY_BYTES = 160


class Unreadable(Exception):
    """A message says that it is ours, and may hold events, but cannot be understood."""


def pack(era: int, entries: Sequence[Publication] = ()) -> bytes:
    return cbor2.dumps((_NAME, _FORMAT, os.urandom(8), era, to_plain(entries)))


def unpack(payload: bytes) -> tuple[int, list[Publication]] | None:
    """The era and the entries, or None for a message that is somebody else's."""
    if not payload.startswith(_PREFIX):
        return None
    try:
        *_, era, entries = from_plain(cbor2.loads(payload), _Envelope)
    except (cbor2.CBORError, msgspec.ValidationError, ValueError, RecursionError):
        raise Unreadable from None
    if not all(map(_is_sound, entries)):
        raise Unreadable
    return era, entries


def size_bound(entry: Publication) -> int:
    """The event's JSON spells out the scope too, so the scope is no larger than it."""
    return 2 * len(entry.event) + _ENTRY_BYTES


def digest(payload: bytes) -> bytes:
    return blake2b(payload, digest_size=8).digest()


def _is_sound(entry: Publication) -> bool:
    sizes = len(entry.organization), len(entry.key), len(entry.fingerprint), len(entry.id)
    return (
        sizes == (16, 16, 8, 30)
        and entry.id.isdigit()
        and entry.checked >= 0
        and 0 <= entry.at < 2**47
        and entry.scope.source != RESERVED_SOURCE
    )
