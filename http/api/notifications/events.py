"""Publishing, one event or many."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Raw

from tocsin.actors.notifications.publications import Publication, new_publication
from tocsin.actors.refusals import Invalid, Refusal, TooMany
from tocsin.http.access.gate import Member
from tocsin.http.api.batches import send_batch
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import BATCH_BYTES, Api, Request, Route
from tocsin.http.replies import JSON_CREATED, Response, Unprocessable
from tocsin.wire.notifications import (
    IDEMPOTENCY_KEY_FORM,
    EventBatch,
    KeyedPublish,
    Publish,
    Result,
    UnreadEventBatch,
)

_IDEMPOTENCY_KEY = re.compile(IDEMPOTENCY_KEY_FORM.encode()).fullmatch
_PUBLISH = JsonBody(Publish)
_EVENT = JsonBody(KeyedPublish)
_EVENTS = JsonBody(EventBatch)
_UNREAD_EVENTS = JsonBody(UnreadEventBatch)


def idempotency_key(request: Request) -> str:
    key = request.headers.get(b"idempotency-key", b"")
    if not _IDEMPOTENCY_KEY(key):
        raise Invalid(
            "idempotency_key_invalid",
            "send one Idempotency-Key header, of 1 to 200 ASCII characters without spaces",
        )
    return key.decode()


def publish(api: Api, request: Request) -> None:
    member = api.gate.admit(request.headers, "publish")
    body = _PUBLISH.of(request)
    entry = _entry(api, member, idempotency_key(request), body, api.actors.runtime.clock.now())
    request.render = _published
    api.actors.log.publish(entry, request)


def _published(id: bytes) -> Response:
    return JSON_CREATED, b'{"id":"evt_%b"}' % id


def publish_all(api: Api, request: Request) -> None:
    member = api.gate.admit(request.headers, "publish")
    now = api.actors.runtime.clock.now()
    items: list[Any] = []
    for item in _items(request):
        try:
            event = _EVENT.parse(bytes(item)) if isinstance(item, Raw) else item
            items.append(_entry(api, member, event.idempotency_key, event, now))
        except Refusal as refusal:
            items.append(refusal)
    send_batch(api.actors.log.publish_all, items, request, _accepted)


def _items(request: Request) -> Sequence[KeyedPublish | Raw]:
    """Read in one go; if that fails, left to be read one by one, so that each fails alone."""
    try:
        return _EVENTS.of(request).events
    except (Invalid, Unprocessable):
        return _UNREAD_EVENTS.of(request).events


def _accepted(id: bytes) -> Result:
    return Result(201, f"evt_{id.decode()}")


def _entry(api: Api, member: Member, key: str, body: Publish, now: int) -> Publication:
    if len(body.revision) == 20 and int(body.revision) >= 2**64:
        raise Invalid("value_invalid", f"revision must be {2**64 - 1} at most")
    member.check_scope(body.scope, "publish")
    entry = new_publication(member.owner, key, body, api.actors.issuer, now)
    rate = api.actors.limits.of(member.owner.organization).publish_rate
    # A retry adds no event, and its caller must be able to learn what became of the first try.
    if (
        rate
        and not api.actors.idempotency.knows(entry)
        and not api.publish_rate.take(member.owner.organization, rate)
    ):
        raise TooMany("rate_limit", f"publish {rate} events a second at most")
    return entry


ROUTES = (
    Route("POST", "/v1/events", publish, express=True),
    Route("POST", "/v1/batch/events", publish_all, BATCH_BYTES, express=True),
)
