"""The keys and events that scenarios send, the same for every side."""

import random
from collections.abc import Iterator, Sequence
from typing import TypeVar

import msgspec

from tocsin.wire import notifications as wire

T = TypeVar("T")

SOURCE = "bench"
EVENT_TYPE = "bench.changed"
KEY_COUNT = 10_000
BATCH_ITEMS = 500


def make_keys(count: int = KEY_COUNT) -> list[str]:
    """Random version 4 UUIDs; a longer list starts with every shorter one."""
    digits = random.Random(0).randbytes(16 * count).hex()
    pieces = (digits[at : at + 32] for at in range(0, len(digits), 32))
    return [f"{h[:8]}-{h[8:12]}-4{h[13:16]}-8{h[17:20]}-{h[20:]}" for h in pieces]


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[at : at + size] for at in range(0, len(items), size))


def resource(channel: int) -> str:
    return f"res_{channel:030d}"


def peer_message(revision: int) -> bytes:
    """What a peer carries in place of an event: our publish body, which holds no slash."""
    scope = wire.Scope(SOURCE, "bench", resource(0))
    return msgspec.json.encode(wire.Publish(scope, EVENT_TYPE, scope.resource, str(revision)))


def revision_of(message: bytes | str) -> int:
    return int(msgspec.json.decode(message, type=wire.Publish).revision)
