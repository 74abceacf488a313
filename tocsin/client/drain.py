"""Keeping a subscription's backlog empty while its listener is busy rebuilding."""

import threading
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from tocsin.client import subscriptions
from tocsin.client.caller import Caller, log
from tocsin.client.debt import Debt
from tocsin.wire.notifications import MOST_BATCH_ITEMS, Notification, Subscription

MOST_HELD_CHANGES = 250_000

_IDLE_SECONDS = 0.05
_AFTER_ERROR_SECONDS = 1.0
_LEASE_SECONDS = 10


class Changes:
    """The newest event of each type for each resource, in order of arrival."""

    def __init__(self) -> None:
        self._events: OrderedDict[tuple[str, str], Notification] = OrderedDict()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._events)

    def add(self, event: Notification) -> None:
        subject = (event.data.resource, event.type)
        with self._lock:
            held = self._events.get(subject)
            if held is None or int(event.data.revision) >= int(held.data.revision):
                self._events[subject] = event
                self._events.move_to_end(subject)

    def take(self) -> Notification:
        with self._lock:
            return self._events.popitem(last=False)[1]


@asynccontextmanager
async def draining(
    caller: Caller, subscription: Subscription, changes: Changes, debt: Debt
) -> AsyncIterator[None]:
    """Move events from the server to `changes` while the block runs.

    They are acknowledged before they are handled. That loses nothing: if the listener dies before
    it has replayed them, the debt has another replica reconcile, or this one when it is back.
    """
    once = replace(caller, retry_for=0)
    stopped = caller.driver.flag()

    async def drain() -> None:
        pause = _IDLE_SECONDS
        while not await stopped.wait(pause):
            try:
                await debt.renew()
                moved = await debt.may_add() and await _move(once, subscription, changes, debt)
                pause = 0 if moved else _IDLE_SECONDS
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


async def _move(caller: Caller, subscription: Subscription, changes: Changes, debt: Debt) -> bool:
    """Whether more events may be waiting."""
    room = min(MOST_HELD_CHANGES - len(changes), MOST_BATCH_ITEMS)
    if room <= 0:
        return False
    # It never parks, so it takes only the events that no other replica is waiting for.
    batch = await subscriptions.poll(caller, subscription, most=room, wait=0, lease=_LEASE_SECONDS)
    if not batch.deliveries:
        return False
    for delivery in batch.deliveries:
        changes.add(delivery.event)
    await debt.add()
    await subscriptions.acknowledge(
        caller, subscriptions.following(subscription, batch), batch.deliveries
    )
    return True
