"""Any number of items, sent as batches that fit the server's limits."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Protocol, TypeVar

import msgspec

from tocsin.client.calls.caller import Caller
from tocsin.client.errors import BatchRefused, TocsinError, is_transient
from tocsin.wire.notifications import MOST_BATCH_ITEMS

_MOST_BATCH_BYTES = 1_000_000


class _Outcome(Protocol):
    @property
    def status(self) -> int: ...


_Result = TypeVar("_Result", bound=_Outcome)


class _Results(Protocol[_Result]):
    @property
    def results(self) -> list[_Result]: ...


class _ItemsToRetry(TocsinError):
    transient = True


async def send_all(
    caller: Caller,
    path: str,
    field: str,
    items: Iterable[object],
    reply: type[_Results[_Result]],
    method: str = "POST",
) -> list[_Result]:
    """One result for each item, or `BatchRefused` with them all."""
    results: list[_Result] = []
    for batch in _split(items):
        results += await _send(caller, method, path, field, batch, reply)
    if any(result.status >= 300 for result in results):
        raise BatchRefused(results)
    return results


async def _send(
    caller: Caller,
    method: str,
    path: str,
    field: str,
    batch: list[msgspec.Raw],
    reply: type[_Results[_Result]],
) -> list[_Result]:
    """Send the batch, then again those of its items that may yet succeed."""
    results: dict[int, _Result] = {}
    open_items = list(range(len(batch)))

    async def attempt() -> None:
        answer = await caller.call(method, path, reply, {field: [batch[at] for at in open_items]})
        results.update(zip(open_items, answer.results, strict=True))
        open_items[:] = [index for index in open_items if is_transient(results[index].status)]
        if open_items:
            raise _ItemsToRetry

    with suppress(_ItemsToRetry):
        await caller.retrying(attempt)
    return list(results.values())


def _split(items: Iterable[object]) -> Iterator[list[msgspec.Raw]]:
    batch: list[msgspec.Raw] = []
    size = 0
    for item in map(msgspec.json.encode, items):
        if batch and (len(batch) == MOST_BATCH_ITEMS or size + len(item) > _MOST_BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(msgspec.Raw(item))
        size += len(item)
    if batch:
        yield batch
