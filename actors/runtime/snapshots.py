"""What a snapshot holds of the actors, and when one is taken."""

import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any

import trio

from tocsin.actors.runtime.journal import Undo
from tocsin.actors.runtime.kind import SHARDS, Kind, Overwrite, apply
from tocsin.persistence.store import Store

log = logging.getLogger(__name__)

_LEAST_LOG_BYTES = 16 * 1024 * 1024
_RETRY_SECONDS = 10

Tables = dict[Kind[Any], dict[bytes, Any]]  # of one shard


def capture(kinds: Sequence[Kind[Any]], shard: int, not_durable: Iterable[Undo]) -> Iterator[Any]:
    """A shard's durable state, copied now and turned into a snapshot's parts at leisure."""
    tables = {kind: kind.tables[shard].copy() for kind in kinds}
    for kind, id, old in not_durable:
        if id[-1] % SHARDS == shard:
            apply(kind, tables[kind], id, Overwrite(old))
    return snapshot_parts(tables)


def snapshot_parts(tables: Tables) -> Iterator[Any]:
    return ((kind.name, part) for kind, table in tables.items() for part in kind.dump(table))


def load_parts(tables: Tables, parts: Iterable[Any]) -> None:
    by_name = {kind.name: kind for kind in tables}
    for name, part in parts:
        by_name[name].load(tables[by_name[name]], part)


async def keep_the_log_short(
    store: Store, snapshot: Callable[[], Awaitable[None]], after_bytes: int | None
) -> None:
    while True:
        # In proportion to the state, so that a write pays a fixed share of a snapshot.
        state_bytes = sum(each.size_bytes for each in store.manifest.snapshots)
        await store.grown_to(after_bytes or max(_LEAST_LOG_BYTES, state_bytes))
        try:
            await snapshot()
        except OSError as error:
            log.warning("a snapshot failed and will be tried again: %s", error)
            await trio.sleep(_RETRY_SECONDS)
