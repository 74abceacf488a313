"""The key API."""

import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

import msgspec

from tocsin.client.batches import send_all
from tocsin.client.session import Session, decode
from tocsin.client.settings import KEY_FORM
from tocsin.wire.notifications import Results
from tocsin.wire.watches import OUTPUT_BYTES_KEPT

Key = str | uuid.UUID


class KeyStatus(msgspec.Struct, frozen=True):
    """A missing or expired key has no times."""

    state: Literal["normal", "retirable", "expired", "missing"]
    reset: datetime | None = None
    refresh: datetime | None = None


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


async def beat(session: Session, key: Key) -> None:
    """Create or refresh a key."""
    await session.request("POST", f"/{checked_key(key)}")


async def beat_in_run(session: Session, key: Key, seconds: float) -> None:
    """A beat from a run of that age. A watch never takes it for a success."""
    await session.request("POST", f"/{checked_key(key)}", {"running": int(seconds)})


async def beat_many(session: Session, keys: Iterable[Key]) -> None:
    """Create or refresh any number of keys, 1,000 to a request. Needs a token."""
    await send_all(session, "/v1/batch/beats", "keys", list(map(checked_key, keys)), Results)


async def start(session: Session, key: Key, at: datetime | None = None) -> None:
    """Begin a run: beat, and set the key's reset time to `at` or the server's present."""
    reset = "now" if at is None else at.astimezone(UTC).isoformat(timespec="milliseconds")
    await session.request("POST", f"/{checked_key(key)}", {"reset": reset})


async def finish(session: Session, key: Key, exit_code: int = 0, output: str = "") -> None:
    """End a run and delete the key. A watch takes any code but 0 as a failure, with its output."""
    tail = output.encode(errors="replace")[-OUTPUT_BYTES_KEPT:] if exit_code else b""
    await session.request("DELETE", f"/{checked_key(key)}", {"exit": exit_code or None}, tail)


async def check(
    session: Session, key: Key, *, expire: int | None = None, retire: int | None = None
) -> KeyStatus:
    """Expired: no beat for `expire` seconds. Retirable: started `retire` seconds ago."""
    # No state maps to 404, so that a wrong URL is an error and not a missing key.
    query = {"expire": expire, "retire": retire, "missing-status": 204, "expire-status": 409}
    response = await session.request("GET", f"/{checked_key(key)}", query, also_accept=409)
    if response.status_code == 204:
        return KeyStatus("missing")
    late = response.status_code == 409
    if late and response.headers.get("Content-Type", "").startswith("text/plain"):
        return KeyStatus("expired")
    times = decode(response, _Times)
    return KeyStatus("retirable" if late else "normal", times.reset, times.refresh)
