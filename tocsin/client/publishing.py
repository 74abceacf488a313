"""Publishing, with retries that cannot make a second event."""

import re
import uuid
from collections.abc import Iterable

from tocsin.client.batches import send_all
from tocsin.client.caller import Caller
from tocsin.client.errors import TocsinError
from tocsin.wire.notifications import KeyedPublish, Publish, Published, Results, Scope


def change(
    scope: Scope, event_type: str, resource: str, revision: int, idempotency_key: str | None = None
) -> KeyedPublish:
    """An event for `publish_many`. It keeps its idempotency key, so it may be sent again."""
    key = _checked_idempotency_key(idempotency_key)
    return KeyedPublish(scope, event_type, resource, str(revision), key)


async def publish(
    caller: Caller,
    scope: Scope,
    event_type: str,
    resource: str,
    revision: int,
    idempotency_key: str | None = None,
) -> str:
    """Say that a resource has changed. Returns the event's id once the event is durable."""
    key = _checked_idempotency_key(idempotency_key)
    body = Publish(scope, event_type, resource, str(revision))
    try:
        published = await caller.call("POST", "/v1/events", Published, body, idempotency_key=key)
    except TocsinError as error:
        error.idempotency_key = key
        raise
    return published.id


async def publish_many(caller: Caller, changes: Iterable[KeyedPublish]) -> list[str]:
    """Publish any number of `change(...)`, 1,000 to a request. Returns their ids, in order."""
    results = await send_all(caller, "/v1/batch/events", "events", changes, Results)
    return [str(result.id) for result in results]


def _checked_idempotency_key(key: str | None) -> str:
    if key is None:
        return uuid.uuid4().hex
    if not re.fullmatch("[!-~]{1,200}", key):
        raise ValueError(
            "an idempotency key is 1 to 200 printable ASCII characters, without spaces"
        )
    return key
