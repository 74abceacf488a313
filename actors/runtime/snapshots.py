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
_WORTH_FREEING = 1024 * 1024
_SHRINK_CHECK_SECONDS = 60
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


class SnapshotPolicy:
    """A snapshot is taken when the log has grown, or when much of what is stored has gone."""

    def __init__(
        self,
        store: Store,
        kinds: Sequence[Kind[Any]],
        snapshot: Callable[[], Awaitable[None]],
        after_bytes: int | None,
    ) -> None:
        self._store, self._kinds, self._snapshot = store, kinds, snapshot
        self._after_bytes = after_bytes
        # Each kind's largest size since the last snapshot. None at a start, when that is unknown.
        self._peaks: list[int] | None = None

    async def run(self) -> None:
        while True:
            await self._until_due()
            sizes = [kind.size() for kind in self._kinds]
            try:
                await self._snapshot()
                self._peaks = sizes
            except OSError as error:
                log.warning("a snapshot failed and will be tried again: %s", error)
                await trio.sleep(_RETRY_SECONDS)

    async def _until_due(self) -> None:
        # In proportion to the state, so that a write pays a fixed share of a snapshot.
        state_bytes = sum(each.size_bytes for each in self._store.manifest.snapshots)
        while True:
            with trio.move_on_after(_SHRINK_CHECK_SECONDS):
                await self._store.grown_to(self._after_bytes or max(_LEAST_LOG_BYTES, state_bytes))
                return
            if self._has_shrunk() and self._store.bytes_before_this_segment() > _WORTH_FREEING:
                return

    def _has_shrunk(self) -> bool:
        if self._peaks is None:
            return True
        sizes = [kind.size() for kind in self._kinds]
        self._peaks = list(map(max, self._peaks, sizes))
        return any(2 * size < peak for size, peak in zip(sizes, self._peaks, strict=True))
