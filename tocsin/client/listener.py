"""The subscriber's side of the protocol: subscribe, reconcile, poll, handle, acknowledge."""

import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar

from tocsin.client import subscriptions
from tocsin.client.caller import Caller, log, pauses
from tocsin.client.debt import Debt
from tocsin.client.drain import Changes, draining
from tocsin.client.errors import Refused, TocsinError, Unreachable
from tocsin.client.handlers import Handlers, OnError, OnEvent, Reconcile, StopListening, Stopped
from tocsin.client.pace import Pace
from tocsin.client.settings import Duration, checked_token
from tocsin.wire.durations import to_seconds
from tocsin.wire.notifications import MOST_BATCH_ITEMS, Delivery, Scope, Subscription

_Reply = TypeVar("_Reply")

_POLL_WAIT_SECONDS = 20
_STOPPABLE_POLL_WAIT_SECONDS = 1
_ACKNOWLEDGE_AFTER_SECONDS = 0.5
_ACKNOWLEDGE_ON_EXIT_SECONDS = 2


class Stop(Protocol):
    """An event of `threading`, asyncio or Trio."""

    def is_set(self) -> bool: ...


async def listen(
    caller: Caller,
    scope: Scope,
    *,
    name: str,
    on_event: OnEvent,
    reconcile: Reconcile | None,
    on_error: OnError | None = None,
    reconcile_on_start: bool = True,
    attempts: int | None = None,
    lease: Duration = 30,
    at_once: int = MOST_BATCH_ITEMS,
    stop: Stop | None = None,
) -> None:
    """Pass the scope's events to `on_event`, at least once each, until stopped.

    `reconcile` rebuilds from the source: at the start, and whenever events may have been lost.
    It has no default, since with `None` a loss is only logged.
    Listeners with the same `name` share one subscription.

    A callback that raises is called again for five minutes, or up to `attempts` times, and then
    `listen` raises its error. With `on_error`, that gets the event and the error instead, after
    three attempts by default.
    """
    if attempts is not None and attempts < 1:
        raise ValueError("`attempts` must be 1 or more")
    stopping = (lambda: False) if stop is None else stop.is_set
    handlers = Handlers(caller.driver, on_event, reconcile, on_error, attempts, stopping)
    wait = _POLL_WAIT_SECONDS if stop is None else _STOPPABLE_POLL_WAIT_SECONDS
    listener = _Listener(caller, scope, name, handlers, Pace(to_seconds(lease), at_once), wait)
    with suppress(StopListening, Stopped):
        await listener.run(reconcile_on_start)


class _OutOfDate(Exception):
    """The subscription is gone (404), or has another epoch or needs a reset (409)."""

    def __init__(self, gone: bool) -> None:
        self.gone = gone


class _Listener:
    def __init__(
        self, caller: Caller, scope: Scope, name: str, handlers: Handlers, pace: Pace, wait: int
    ) -> None:
        token = caller.token if isinstance(caller.token, str) else _forgiving(caller.token)
        self._caller = replace(caller, token=token, retry_for=math.inf, on_retry=self._on_retry)
        self._scope = scope
        self._name = name
        self._handlers = handlers
        self._rebuilds = handlers.reconcile is not None
        self._debt = Debt(self._caller, scope, name)
        self._pace = pace
        self._wait = wait

    async def run(self, owes_reconcile: bool) -> None:
        subscription = await subscriptions.subscribe(self._caller, self._scope, self._name)
        if self._rebuilds and not owes_reconcile:
            await self._debt.read()
        problem: _OutOfDate | None = None
        backoff = pauses()
        while True:
            self._stop_if_asked()
            try:
                if problem is not None:
                    subscription = await self._refresh(subscription, problem)
                    problem = None
                elif subscription.reset_required:
                    self._warn("events were lost, so the subscription is being reset")
                    subscription = await _current(subscriptions.reset(self._caller, subscription))
                elif owes_reconcile or subscription.reconciliation_required:
                    # A rebuild that a reset cuts across is owed again, whatever a replica did.
                    owes_reconcile = True
                    subscription = await self._rebuild(subscription)
                    owes_reconcile = False
                elif self._rebuilds and await self._debt.is_abandoned():
                    self._warn("a rebuild was left unfinished, and is being done again")
                    owes_reconcile = True
                else:
                    subscription = await self._receive(subscription)
                    backoff = pauses()
            except _OutOfDate as error:
                problem = error
                await self._caller.driver.sleep(next(backoff) / 4)

    async def _refresh(self, subscription: Subscription, problem: _OutOfDate) -> Subscription:
        if not problem.gone:
            return await _current(subscriptions.read(self._caller, subscription))
        self._warn("the subscription is gone, and is being made again")
        return await subscriptions.subscribe(self._caller, self._scope, self._name)

    async def _rebuild(self, subscription: Subscription) -> Subscription:
        if self._rebuilds:
            await self._reconcile_and_replay(subscription)
        return await _current(subscriptions.reconciled(self._caller, subscription))

    async def _reconcile_and_replay(self, subscription: Subscription) -> None:
        changes = Changes()
        await self._debt.read()
        try:
            async with draining(self._caller, subscription, changes, self._debt):
                await self._handlers.rebuild()
                while changes and not self._handlers.stopping():
                    await self._handlers.handle(changes.take())
            # These are acknowledged already, so even a stop waits for them.
            while changes:
                await self._handlers.handle(changes.take())
        finally:
            if changes:
                self._warn(f"ended before replaying {len(changes)} changes: they await a reconcile")
        await self._debt.settle()

    async def _receive(self, subscription: Subscription) -> Subscription:
        most, lease = self._pace.most, self._pace.lease
        batch = await _current(
            subscriptions.poll(self._caller, subscription, most=most, wait=self._wait, lease=lease)
        )
        subscription = subscriptions.following(subscription, batch)
        if batch.deliveries:
            await self._handle(subscription, batch.deliveries, lease)
        return subscription

    async def _handle(
        self, subscription: Subscription, deliveries: list[Delivery], lease: int
    ) -> None:
        """Handle what the lease leaves time for; the server hands the rest out again."""
        began = acknowledged_at = time.monotonic()
        handled = acknowledged = 0
        try:
            for delivery in deliveries:
                try:
                    await self._handlers.handle(delivery.event)
                except StopListening:
                    handled += 1
                    raise
                handled += 1
                now = time.monotonic()
                if now - began >= lease or self._handlers.stopping():
                    break
                if now - acknowledged_at >= _ACKNOWLEDGE_AFTER_SECONDS:
                    await self._acknowledge(subscription, deliveries[acknowledged:handled])
                    acknowledged, acknowledged_at = handled, time.monotonic()
            self._pace.record(handled, time.monotonic() - began)
            await self._acknowledge(subscription, deliveries[acknowledged:handled])
        except _OutOfDate:
            raise
        except BaseException:
            await self._acknowledge_on_exit(subscription, deliveries[acknowledged:handled])
            raise

    async def _acknowledge(self, subscription: Subscription, deliveries: list[Delivery]) -> None:
        await _current(subscriptions.acknowledge(self._caller, subscription, deliveries))

    async def _acknowledge_on_exit(
        self, subscription: Subscription, deliveries: list[Delivery]
    ) -> None:
        """One quick try: failing only means that these events come again."""
        acknowledge = partial(
            subscriptions.acknowledge, replace(self._caller, retry_for=0), subscription, deliveries
        )
        if deliveries:
            with suppress(TocsinError):
                await self._caller.driver.within(_ACKNOWLEDGE_ON_EXIT_SECONDS, acknowledge)

    def _on_retry(self, error: TocsinError, failures: int) -> None:
        self._stop_if_asked()
        if failures == 1:
            self._warn(f"{error}; trying again until it works")

    def _stop_if_asked(self) -> None:
        if self._handlers.stopping():
            raise Stopped

    def _warn(self, message: str) -> None:
        log.warning("listener %r: %s", self._name, message)


def _forgiving(token: Callable[[], str]) -> Callable[[], str]:
    """Once the function has given a token, its failures are an outage like any other."""
    has_worked = False

    def ask() -> str:
        nonlocal has_worked
        try:
            text = checked_token(token())
        except Exception as error:
            if not has_worked:
                raise
            raise Unreachable(f"the token function failed with {type(error).__name__}") from error
        has_worked = True
        return text

    return ask


async def _current(call: Awaitable[_Reply]) -> _Reply:
    """Tells the subscription's own 404 and 409 from those that a callback might raise."""
    try:
        return await call
    except Refused as error:
        if error.status in (404, 409):
            raise _OutOfDate(gone=error.status == 404) from None
        raise
