"""Subscriptions, channels, idempotency keys and the pump's position, as format 1 stored them."""

from binascii import unhexlify
from collections.abc import Callable
from typing import Any

from tocsin.actors.notifications.key_records import RECORD

_POLLED_AT, _STRAGGLERS = 8, 5  # among the fields of a subscription, and of a channel


def _record(old: bytes) -> bytes:
    key, fingerprint, at, digits = old[:16], old[16:24], old[24:30], old[30:]
    return RECORD.pack(key, fingerprint, unhexlify(digits), int.from_bytes(at), 0)


def _ledger(part: Any) -> Any:
    id, records = part
    return [id, 0, [], b"".join(map(_record, records))]


def _subscriptions(part: Any) -> Any:
    """`polled_at` was a second copy of the last activity, and `attempts` an empty list."""
    return [
        (id, [*state[:_POLLED_AT], 0, state[_POLLED_AT + 1], {}, *state[_POLLED_AT + 3 :]])
        for id, state in part
    ]


def _channels(part: Any) -> Any:
    """Stragglers were in any order, and the two fields after them were always 0."""
    return [
        (id, head and [*head[:_STRAGGLERS], dict(sorted(head[_STRAGGLERS].items()))], events)
        for id, head, events in part
    ]


RECORDS: dict[str, Callable[[Any], Any]] = {
    "ledger.accepted": lambda event: ["idempotency.recorded", _record(event[1])],
}
PARTS: dict[str, Callable[[Any], Any]] = {
    "ledger": _ledger,
    "subscription": _subscriptions,
    "channel": _channels,
}
