"""Keeping subscriptions' backlogs empty while their listener is busy rebuilding."""

import heapq
import itertools
import threading
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from tocsin.client import subscriptions
from tocsin.client.calls.caller import Caller, log
from tocsin.client.listening.feed import Feed
from tocsin.wire.fleets import Polled
from tocsin.wire.notifications import MOST_BATCH_ITEMS, Notification

MOST_HELD_CHANGES = 250_000

IDLE_SECONDS = 0.05
_AFTER_ERROR_SECONDS = 1.0
_LEASE_SECONDS = 10


class Changes:
    """The newest event of each type for each resource of each scope, in order of arrival."""

    def __init__(self) -> None:
        self._events: OrderedDict[tuple[str, ...], Notification] = OrderedDict()
        self._failed: list[tuple[float, int, int, Notification]] = []  # a heap, by when each is due
        self._order = itertools.count()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._events) + len(self._failed)

    def add(self, event: Notification) -> None:
        subject = event.source, event.ownerorg, event.subject, event.data.resource, event.type
        with self._lock:
            held = self._events.get(subject)
            if held is None or int(event.data.revision) >= int(held.data.revision):
                self._events[subject] = event
                self._events.move_to_end(subject)

    def take(self) -> tuple[int, Notification] | None:
        """An event that is due, after the number of this attempt."""
        if self._failed and self._failed[0][0] <= time.monotonic():
            return heapq.heappop(self._failed)[2:]
        with self._lock:
            return (1, self._events.popitem(last=False)[1]) if self._events else None

    def give_back(self, event: Notification, attempt: int, delay: float) -> None:
        due = time.monotonic() + delay
        heapq.heappush(self._failed, (due, next(self._order), attempt + 1, event))


@asynccontextmanager
async def draining(caller: Caller, feeds: list[Feed], changes: Changes) -> AsyncIterator[None]:
    """Move events from the server to `changes` while the block runs.

    They are acknowledged before they are handled. That loses nothing: if the listener dies before
    it has replayed them, the debt has another replica reconcile, or this one when it is back.
    """
    once = replace(caller, retry_for=0)
    stopped = caller.driver.flag()

    async def drain() -> None:
        pause = IDLE_SECONDS
        while not await stopped.wait(pause):
            try:
                for feed in feeds:
                    await feed.debt.renew()
                free = [feed for feed in feeds if await feed.debt.may_add()]
                pause = 0 if await _move(once, free, changes) else IDLE_SECONDS
            except Exception as error:
                # If it lasts, the listener meets it too when the rebuild ends.
                log.debug("could not drain during a reconcile: %s", error)
                pause = _AFTER_ERROR_SECONDS

    join = await caller.driver.spawn(drain)
    try:
        yield
    finally:
        stopped.set()
        await join()


async def _move(caller: Caller, feeds: list[Feed], changes: Changes) -> bool:
    """Whether more events may be waiting."""
    room = min(MOST_HELD_CHANGES - len(changes), MOST_BATCH_ITEMS)
    if room <= 0 or not feeds:
        return False
    by_id = {feed.subscription.id: feed for feed in feeds}
    # It never parks, so it takes only the events that no other replica is waiting for.
    parts, acks = [feed.part() for feed in feeds], []
    for result in await subscriptions.poll(caller, parts, most=room, lease=_LEASE_SECONDS):
        if result.deliveries:
            for delivery in result.deliveries:
                changes.add(delivery.event)
            await by_id[result.id].debt.add()
            receipts = tuple(delivery.receipt for delivery in result.deliveries)
            acks.append(Polled(result.id, by_id[result.id].subscription.epoch, receipts))
    if acks:
        await subscriptions.poll(caller, acks)
    return bool(acks)
