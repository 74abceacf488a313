"""The key API."""

import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

import httpx
import msgspec

from tocsin.client.calls import replies
from tocsin.client.calls.batches import send_all
from tocsin.client.calls.caller import Caller
from tocsin.client.calls.endpoint import Query, Request
from tocsin.client.masking import output_to_send
from tocsin.client.settings import KEY_FORM, Duration, whole_seconds
from tocsin.wire.fleets import Checks
from tocsin.wire.notifications import MOST_BATCH_ITEMS, Results

Key = str | uuid.UUID


class KeyStatus(msgspec.Struct, frozen=True):
    """A missing key has no times. An expired one has them only from `check_many`, which also sets
    `doubtful` if an outage of the server may be why the key expired.
    """

    state: Literal["normal", "retirable", "expired", "missing"]
    reset: datetime | None = None
    refresh: datetime | None = None
    doubtful: bool = False


class KeyStatuses(msgspec.Struct, frozen=True):
    """A result for each key, in order, and the time since which the server has been listening."""

    results: list[KeyStatus]
    listening_since: datetime


class _Times(msgspec.Struct):
    reset: datetime
    refresh: datetime


def new_key() -> str:
    """A random key. The server learns of it with its first beat."""
    return str(uuid.uuid4())


def checked_key(key: Key) -> str:
    text = str(key).strip().lower()
    if not KEY_FORM.fullmatch(text):
        raise ValueError("a key is a UUID, 8-4-4-4-12 hex digits: make one with `tocsin key new`")
    return text


async def beat(caller: Caller, key: Key) -> None:
    """Create or refresh a key."""
    await signal(caller, "POST", key, {})


async def beat_many(caller: Caller, keys: Iterable[Key]) -> None:
    """Create or refresh any number of keys, 1,000 to a request. Needs a token."""
    await send_all(caller, "/v1/batch/beats", "keys", list(map(checked_key, keys)), Results)


async def start(caller: Caller, key: Key, at: datetime | None = None) -> None:
    """Begin a run: beat, and set the key's reset time to `at` or the server's present."""
    await signal(caller, "POST", key, {"reset": reset_value(at)})


async def finish(caller: Caller, key: Key, exit_code: int = 0, output: str = "") -> None:
    """End a run and delete the key. A watch keeps the output; any code but 0 is a failure."""
    content = output_to_send(output, checked_key(key)) if output else b""
    await signal(caller, "DELETE", key, {"exit": int(exit_code) or None}, content)


async def log(caller: Caller, key: Key, text: str) -> None:
    """Add text to the history of the key's watch. It is no sign of life, and changes no state."""
    key = checked_key(key)
    await caller.send(
        Request("POST", f"/ping/{key}/log", _read_ping_receipt, None, output_to_send(text, key))
    )


async def check(
    caller: Caller, key: Key, *, expire: Duration | None = None, retire: Duration | None = None
) -> KeyStatus:
    """Expired: no beat for `expire` seconds. Retirable: started `retire` seconds ago."""
    # No state maps to 404, so that a wrong URL is an error and not a missing key.
    statuses = {"missing-status": 204, "expire-status": 409}
    query = {"expire": whole_seconds(expire), "retire": whole_seconds(retire), **statuses}
    return await caller.send(Request("GET", f"/{checked_key(key)}", _read_status, query))


async def check_many(
    caller: Caller,
    keys: Iterable[Key],
    *,
    expire: Duration | None = None,
    retire: Duration | None = None,
) -> KeyStatuses:
    """Check any number of keys, 1,000 to a request. Needs a token."""
    texts, timeouts = list(map(checked_key, keys)), (whole_seconds(expire), whole_seconds(retire))
    results: list[KeyStatus] = []
    since = datetime.now(UTC)
    for start in range(0, len(texts), MOST_BATCH_ITEMS):
        body = Checks(texts[start : start + MOST_BATCH_ITEMS], *timeouts)
        reply = await caller.call("POST", "/v1/batch/checks", KeyStatuses, body)
        results += reply.results
        since = reply.listening_since
    return KeyStatuses(results, since)


async def signal(
    caller: Caller, method: str, key: Key, query: Query, output: bytes = b""
) -> httpx.Headers:
    """A start, a beat or a finish. Returns the headers of its reply."""
    return await caller.send(Request(method, f"/{checked_key(key)}", _read_receipt, query, output))


def reset_value(at: datetime | None) -> str:
    return "now" if at is None else at.astimezone(UTC).isoformat(timespec="milliseconds")


def _read_receipt(response: httpx.Response) -> httpx.Headers:
    if response.status_code != 200 or response.content:
        raise replies.refusal(response)
    return response.headers


def _read_ping_receipt(response: httpx.Response) -> None:
    if response.status_code != 200 or not response.content.startswith(b"OK"):
        raise replies.refusal(response)


def _read_status(response: httpx.Response) -> KeyStatus:
    status = response.status_code
    if status == 204:
        return KeyStatus("missing")
    if status not in (200, 409):
        raise replies.refusal(response)
    if status == 409 and replies.speaks_of_the_key(response):
        return KeyStatus("expired")
    times = msgspec.json.decode(response.content, type=_Times)
    return KeyStatus("retirable" if status == 409 else "normal", times.reset, times.refresh)
