"""Creates a stream as large and as replicated as the broker and the account allow."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from tocsin.persistence.jetstream.errors import Code, Refused

Json = dict[str, Any]

_TOO_MANY_REPLICAS = (Code.NO_PEERS, Code.SERVER_FULL, Code.NOT_CLUSTERED, Code.NO_TIER)


async def create_stream(
    ask: Callable[[str, Json], Awaitable[Json]],
    config: Json,
    replicas: Sequence[int],
    sizes: Sequence[int],
) -> Json:
    """Try the choices in order, giving up size before replicas. The result is the stream's info."""
    config = config | {"retention": "limits", "storage": "file"}
    for count in replicas:
        for size in sizes:
            try:
                return await ask("CREATE", config | {"num_replicas": count, "max_bytes": size})
            except Refused as refusal:
                last = refusal
            if not _is_too_large(last):
                break
        if not (last.code in _TOO_MANY_REPLICAS or _is_too_large(last)):
            break
    raise last


def halvings(most: int, least: int) -> list[int]:
    """Sizes to try. The broker reserves all of one, which a small disk or account does not have."""
    return [most >> times for times in range((most // least).bit_length())]


def _is_too_large(refusal: Refused) -> bool:
    # A cluster has one code for every failure to place a stream, so only the words tell.
    by_code = refusal.code in (Code.NEEDS_MAX_BYTES, Code.OVER_MAX_BYTES)
    return by_code or "insufficient storage" in str(refusal)
