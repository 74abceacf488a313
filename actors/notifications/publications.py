"""A published event as both logs carry it."""

from hashlib import blake2b
from typing import final

import msgspec

from tocsin.actors.notifications.names import Owner, organization_id, random_digits
from tocsin.actors.refusals import Conflict
from tocsin.actors.runtime.kind import Value
from tocsin.wire.notifications import Notification, NotificationData, Publish, Scope
from tocsin.wire.times import format_time

_encode = msgspec.json.Encoder().encode


@final
class Publication(Value, frozen=True):
    """The event, and what every process needs to recognise a retry of its publish."""

    organization: bytes  # a digest of the publisher's organization
    key: bytes  # 16 bytes: the caller and its idempotency key
    fingerprint: bytes  # 8 bytes: the parsed body
    id: bytes  # the event id's thirty digits
    at: int  # by the sender's system clock
    scope: Scope
    event: bytes
    # The stream's last sequence that the sender had read when it found the key unused.
    # A publication without one repeats no other.
    checked: int = 2**62


def key_reused() -> Conflict:
    return Conflict(
        "idempotency_conflict", "this idempotency key was used with another body; use a new key"
    )


def new_publication(
    owner: Owner, key: str, publish: Publish, issuer: str, wall: int
) -> Publication:
    id, scope = random_digits(), publish.scope
    body = scope, publish.event_type, publish.affected_resource, publish.revision
    return Publication(
        organization_id(owner.organization),
        blake2b(_encode((owner, key))).digest()[:16],  # `digest`, without the cost of the call
        blake2b(_encode(body)).digest()[:8],
        id,
        wall,
        scope,
        cloud_event(id, publish, owner, issuer, wall),
    )


def cloud_event(id: bytes, publish: Publish, publisher: Owner, issuer: str, wall: int) -> bytes:
    """The JSON that subscribers get. It is made once, however many of them there are."""
    scope = publish.scope
    # A copy, since the encoder's own result keeps up to half as much again unused.
    return b"%b" % _encode(
        Notification(
            "1.0",
            f"evt_{id.decode()}",
            scope.source,
            publish.event_type,
            scope.resource,
            format_time(wall),
            "application/json",
            issuer,
            scope.owner_organization,
            publisher.organization,
            NotificationData(publish.affected_resource, publish.revision, publisher.subject),
        )
    )
