"""Resources' names, and publishing with retries that cannot make a second event."""

import hashlib
import re
import uuid
from collections.abc import Iterable

from tocsin.client.calls.batches import send_all
from tocsin.client.calls.caller import Caller
from tocsin.client.errors import TocsinError
from tocsin.wire.notifications import KeyedPublish, Publish, Published, Results, Scope


def resource(kind: str, own_id: int | str | uuid.UUID = 0) -> str:
    """A kind and 30 digits. A number is padded, and can be read back; any other id is hashed."""
    if not re.fullmatch("[a-z]{1,12}", kind):
        raise ValueError(f"{kind!r} is not a kind of resource: it takes 1 to 12 letters, a to z")
    text = str(own_id)
    if re.fullmatch("0|[1-9][0-9]{0,29}", text):
        number = int(text)
    else:
        number = int.from_bytes(hashlib.sha256(text.encode()).digest()) % 10**30
    return f"{kind}_{number:030}"


def resource_number(resource: str) -> int:
    """The number that `resource` was given."""
    return int(resource.partition("_")[2])


def change(
    scope: Scope, event_type: str, resource: str, revision: int, idempotency_key: str | None = None
) -> KeyedPublish:
    """An event for `publish_many`. It keeps its idempotency key, so it may be sent again."""
    key = _given_or_new(idempotency_key)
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
    key = _given_or_new(idempotency_key)
    body = Publish(scope, event_type, resource, str(revision))
    headers = {"Idempotency-Key": key}
    try:
        return (await caller.call("POST", "/v1/events", Published, body, headers=headers)).id
    except TocsinError as error:
        error.idempotency_key = key
        raise


async def publish_many(caller: Caller, changes: Iterable[KeyedPublish]) -> list[str]:
    """Publish any number of `change(...)`, 1,000 to a request. Returns their ids, in order."""
    results = await send_all(caller, "/v1/batch/events", "events", changes, Results)
    return [str(result.id) for result in results]


def _given_or_new(key: str | None) -> str:
    if key is None:
        return uuid.uuid4().hex
    if not re.fullmatch("[!-~]{1,200}", key):
        raise ValueError(
            "an idempotency key is 1 to 200 printable ASCII characters, without spaces"
        )
    return key
