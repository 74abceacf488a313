"""Publishing, one event or many."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec import Raw

from tocsin.actors.notifications.publications import Publication, new_publication
from tocsin.actors.refusals import Invalid, TooMany
from tocsin.actors.runtime.batch_queue import Slices
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.batches import prepared, send_batch
from tocsin.http.decoding import BatchBody, JsonBody
from tocsin.http.exchange import BATCH_BYTES, Api, Request
from tocsin.http.replies import JSON_CREATED, Response
from tocsin.http.routing import Routes, in_organization
from tocsin.wire import notifications as wire

ROUTES = Routes()

IDEMPOTENCY_KEY = doc.Parameter(
    "Idempotency-Key",
    "header",
    wire.IdempotencyKey,
    "Send the same one when retrying, and the request takes effect once.",
)
KEY_REUSED = doc.error("The idempotency key was used with another body.")
_PUBLISHER = in_organization("publish")
_IDEMPOTENCY_KEY = re.compile(wire.IDEMPOTENCY_KEY_FORM.encode()).fullmatch
_PUBLISH = JsonBody(wire.Publish)
_EVENTS_PER_SLICE = 50
_EVENTS = BatchBody(wire.EventBatch, "events", wire.KeyedPublish)


def idempotency_key(request: Request) -> str:
    key = request.headers.get(b"idempotency-key", b"")
    if not _IDEMPOTENCY_KEY(key):
        raise Invalid(
            "idempotency_key_invalid",
            "send one Idempotency-Key header, of 1 to 200 ASCII characters without spaces",
        )
    return key.decode()


@ROUTES.add(
    "POST /v1/events",
    "publish",
    _PUBLISHER,
    parameters=[IDEMPOTENCY_KEY],
    body=_PUBLISH,
    replies={
        201: doc.json(wire.Published, "The event is on disk. A retry gets the same id."),
        409: KEY_REUSED,
        429: doc.error("The organization is over its publish rate."),
    },
    express=True,
    repeatable=True,
)
def publish(api: Api, request: Request, member: Member) -> None:
    """Publish word that a resource has changed.

    The organization must own the scope or hold a grant. `revision` is at most 2^64-1. After a 503
    the outcome is unknown: a retry with the same key settles it.
    """
    body = _PUBLISH.of(request)
    entry = _entry(api, member, idempotency_key(request), body, api.actors.runtime.clock.wall())
    request.render = _published
    api.actors.log.publish(entry, request)


def _published(id: bytes) -> Response:
    return JSON_CREATED, b'{"id":"evt_%b"}' % id


@ROUTES.add(
    "POST /v1/batch/events",
    "publishBatch",
    _PUBLISHER,
    body=_EVENTS,
    body_limit=BATCH_BYTES,
    replies={200: doc.json(wire.Results, "For each, what a publish of its own would have got.")},
    express=True,
    repeatable=True,
)
def publish_all(api: Api, request: Request, member: Member) -> None:
    """Publish many events."""

    def entries(items: Sequence[Raw]) -> list[Any]:
        wall = api.actors.runtime.clock.wall()
        events = _EVENTS.read(items)
        return prepared(events, lambda it: _entry(api, member, it.idempotency_key, it, wall))

    slices = Slices(_EVENTS.unread_items(request), _EVENTS_PER_SLICE, entries)
    send = partial(api.actors.log.publish_all, sender=member.owner.organization)
    send_batch(send, slices, request, _accepted)


def _accepted(id: bytes) -> wire.Result:
    return wire.Result(201, f"evt_{id.decode()}")


def _entry(api: Api, member: Member, key: str, body: wire.Publish, wall: int) -> Publication:
    if len(body.revision) == 20 and int(body.revision) >= 2**64:
        raise Invalid("value_invalid", f"revision must be {2**64 - 1} at most")
    member.check_scope(body.scope, "publish")
    entry = new_publication(member.owner, key, body, api.actors.issuer, wall)
    rate = api.actors.limits.of(member.owner.organization).publish_rate
    # A retry adds no event, and its caller must be able to learn what became of the first try.
    if (
        rate
        and not api.actors.idempotency.knows(entry)
        and not api.publish_rate.take(member.owner.organization, rate)
    ):
        raise TooMany("rate_limit", f"publish {rate} events a second at most")
    return entry
