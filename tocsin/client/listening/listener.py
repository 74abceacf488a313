"""The subscriber's side of the protocol: subscribe, reconcile, poll, handle, acknowledge."""

import functools
import math
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from tocsin.client import subscriptions
from tocsin.client.calls.caller import Caller, log
from tocsin.client.errors import Refused, TocsinError, Unreachable
from tocsin.client.listening.debt import Debt
from tocsin.client.listening.drain import IDLE_SECONDS, Changes, draining
from tocsin.client.listening.feed import Feed, Pace
from tocsin.client.listening.handlers import (
    Handlers,
    OnError,
    OnEvent,
    Reconcile,
    StopListening,
    Stopped,
)
from tocsin.client.settings import Duration, checked_token
from tocsin.wire.durations import to_seconds
from tocsin.wire.fleets import MOST_POLLED, CountedDelivery, Nack
from tocsin.wire.notifications import MOST_BATCH_ITEMS, Scope

_Reply = TypeVar("_Reply")

_POLL_WAIT_SECONDS = 20
_STOPPABLE_POLL_WAIT_SECONDS = 1
_ACKNOWLEDGE_AFTER_SECONDS = 0.5
_ACKNOWLEDGE_ON_EXIT_SECONDS = 2
# The server's usual retention: after that, a listener that has missed anything rebuilds anyway.
_USUAL_TTL_SECONDS = 86_400
# Five minutes' worth. A rebuild cannot end while one of its changes keeps failing.
_ATTEMPTS_IN_A_REPLAY = 17


class Stop(Protocol):
    """An event of `threading`, asyncio or Trio."""

    def is_set(self) -> bool: ...


async def listen(
    caller: Caller,
    scope: Scope | Iterable[Scope],
    *,
    name: str,
    on_event: OnEvent,
    reconcile: Reconcile | None,
    on_error: OnError | None = None,
    reconcile_on_start: bool = True,
    attempts: int | None = None,
    lease: Duration = 30,
    at_once: int = MOST_BATCH_ITEMS,
    ttl: Duration | None = None,
    stop: Stop | None = None,
) -> None:
    """Pass the events of up to 100 scopes to `on_event`, at least once each, until stopped.

    `reconcile` rebuilds from the source: at the start, and whenever events may have been lost.
    It has no default, since with `None` a loss is only logged. With a list of scopes, it gets the
    scope to rebuild. Listeners with the same `name` share a scope's subscription, which the server
    removes once unused for `ttl`: by default a day, if there is a `reconcile` to make up for that.

    An event for which `on_event` raises is given back, to come again after later ones. `listen`
    raises the error after `attempts`, or else once nothing has succeeded for five minutes. With
    `on_error`, that gets the event and the error instead, after three attempts by default.
    """
    scopes = [scope] if isinstance(scope, Scope) else list(dict.fromkeys(scope))
    if not 1 <= len(scopes) <= MOST_POLLED:
        raise ValueError(f"give from 1 to {MOST_POLLED} scopes")
    if attempts is not None and attempts < 1:
        raise ValueError("`attempts` must be 1 or more")
    if ttl is None and reconcile is not None:
        ttl = _USUAL_TTL_SECONDS
    seconds = None if ttl is None else to_seconds(ttl)
    if seconds is not None and seconds < 0:
        raise ValueError("`ttl` must not be negative")
    rebuild: Any = _without_its_scope(reconcile) if isinstance(scope, Scope) else reconcile
    stopping = (lambda: False) if stop is None else stop.is_set
    handlers = Handlers(caller.driver, on_event, rebuild, on_error, attempts, stopping)
    wait = _POLL_WAIT_SECONDS if stop is None else _STOPPABLE_POLL_WAIT_SECONDS
    if seconds:  # a debt's record has the same ttl, and is touched only between polls
        wait = min(wait, math.ceil(seconds / 3))
    listener = _Listener(caller, name, handlers, Pace(to_seconds(lease), at_once), wait, seconds)
    with suppress(StopListening, Stopped):
        await listener.run(scopes, reconcile_on_start)


def _without_its_scope(reconcile: Any) -> Callable[[Scope], object] | None:
    return reconcile and functools.wraps(reconcile)(lambda _: reconcile())


class _SetBack(Exception):
    """The server has refused one feed: 403, 404 or 409."""

    def __init__(self, feed: Feed, refusal: Refused) -> None:
        self.feed, self.refusal = feed, refusal


class _Listener:
    def __init__(
        self,
        caller: Caller,
        name: str,
        handlers: Handlers,
        pace: Pace,
        wait: int,
        ttl: float | None,
    ) -> None:
        token = caller.token if isinstance(caller.token, str) else _forgiving(caller.token)
        self._caller = replace(caller, token=token, retry_for=math.inf, on_retry=self._on_retry)
        self._name, self._handlers = name, handlers
        self._rebuilds = handlers.reconcile is not None
        self._pace, self._wait, self._ttl = pace, wait, ttl
        self._feeds: list[Feed] = []

    async def run(self, scopes: list[Scope], owes_reconcile: bool) -> None:
        self._feeds = [
            Feed(scope, Debt(self._caller, scope, self._name, self._ttl), owes_reconcile)
            for scope in scopes
        ]
        try:
            while True:
                self._stop_if_asked()
                try:
                    await self._step()
                except _SetBack as setback:
                    self._set_back(setback.feed, setback.refusal)
        finally:
            await self._acknowledge_on_exit()

    async def _step(self) -> None:
        """Every feed has its subscription before any is rebuilt, and is rebuilt before a poll."""
        now = time.monotonic()
        awake = [feed for feed in self._feeds if feed.rests_until <= now]
        rest = min((it.rests_until - now for it in self._feeds if it.rests_until > now), default=60)
        for feed in awake:
            if not feed.current:
                return await self._refresh(feed)
        for feed in awake:
            if feed.needs_rebuild:
                return await self._rebuild(feed)
        for feed in awake if self._rebuilds else ():
            await feed.debt.renew()
            if await feed.debt.is_abandoned():
                self._warn("a rebuild was left unfinished, and is being done again", feed)
                feed.owes_reconcile = True
                return None
        if not awake:
            return await self._caller.driver.sleep(min(rest, 1))
        return await self._receive(awake, min(self._wait, math.ceil(rest)))

    def _set_back(self, feed: Feed, refusal: Refused) -> None:
        is_new = refusal.status != feed.trouble
        feed.rest(refusal.status)
        if not refusal.transient:
            feed.current = False
        if all(each.trouble == 403 for each in self._feeds):
            raise refusal from None
        if is_new and refusal.status not in (404, 409):
            self._warn(f"{refusal}; trying again until it works", feed)

    async def _refresh(self, feed: Feed) -> None:
        """Subscribing again gives the subscription as it stands, or a new one if it is gone."""
        caller = self._caller
        found = await _for_feed(
            feed, subscriptions.subscribe(caller, feed.scope, self._name, ttl=self._ttl)
        )
        if feed.opened and found.id != feed.subscription.id:
            self._warn("the subscription was gone, and has been made again", feed)
        if not feed.opened and self._rebuilds and not feed.owes_reconcile:
            await feed.debt.read(rebuilding=False)
        feed.subscription, feed.opened, feed.acks, feed.nacks = found, True, [], []
        if found.reset_required:
            for result in await subscriptions.poll(caller, [feed.part()]):
                why = result.error.partition(": ")[2].partition(";")[0]
                self._warn(f"{why}, so the subscription is being reset", feed)
            feed.subscription = await _for_feed(feed, subscriptions.reset(caller, found))
        feed.current = True

    async def _rebuild(self, feed: Feed) -> None:
        # If a reset interrupts this rebuild, do it again, even if another replica has reconciled.
        feed.owes_reconcile = True
        if self._rebuilds:
            await self._acknowledge(self._caller)
            await self._reconcile_and_replay(feed)
        reconciled = subscriptions.reconciled(self._caller, feed.subscription)
        feed.subscription, feed.owes_reconcile = await _for_feed(feed, reconciled), False

    async def _reconcile_and_replay(self, feed: Feed) -> None:
        """The other feeds are drained too, or two busy ones could make each other overflow."""
        changes = Changes()
        others = [each for each in self._feeds if each.current and not each.needs_rebuild]
        await feed.debt.read()
        try:
            async with draining(self._caller, [feed, *others], changes):
                await self._handlers.rebuild(feed.scope)
                while changes and not self._handlers.stopping():
                    await self._replay_one(changes)
            # These are acknowledged already, so even a stop waits for them.
            while changes:
                await self._replay_one(changes)
        finally:
            if changes:
                self._warn(f"ended before replaying {len(changes)} changes: they await a reconcile")
        for each in (feed, *(each for each in others if each.debt.added_to)):
            await each.debt.settle()

    async def _replay_one(self, changes: Changes) -> None:
        if (due := changes.take()) is None:
            self._stop_if_asked()
            return await self._caller.driver.sleep(IDLE_SECONDS)
        attempt, event = due
        delay = await self._handlers.handle(event, attempt, attempt >= _ATTEMPTS_IN_A_REPLAY)
        return None if delay is None else changes.give_back(event, attempt, delay)

    async def _receive(self, feeds: list[Feed], wait: int) -> None:
        """Handle what the lease leaves time for; the server hands the rest out again."""
        lease = self._pace.lease
        taken = await self._poll(self._caller, feeds, most=self._pace.most, wait=wait, lease=lease)
        began = acknowledged_at = time.monotonic()
        handled = 0
        for feed, delivery in taken:
            if time.monotonic() - acknowledged_at >= _ACKNOWLEDGE_AFTER_SECONDS:
                await self._acknowledge(self._caller)
                acknowledged_at = time.monotonic()
            if feed.current:
                await self._handle(feed, delivery)
                handled += 1
            if time.monotonic() - began >= lease or self._handlers.stopping():
                break
        if handled:
            self._pace.record(handled, time.monotonic() - began)

    async def _handle(self, feed: Feed, delivery: CountedDelivery) -> None:
        try:
            delay = await self._handlers.handle(delivery.event, delivery.attempt)
        except StopListening:
            feed.acks.append(delivery.receipt)
            raise
        if delay is None:
            feed.acks.append(delivery.receipt)
        else:
            feed.nacks.append(Nack(delivery.receipt, delay))

    async def _poll(
        self, caller: Caller, feeds: list[Feed], **options: int
    ) -> list[tuple[Feed, CountedDelivery]]:
        """Also sends the feeds' acks and nacks. If those are refused, the events come again."""
        results = await subscriptions.poll(caller, [feed.part() for feed in feeds], **options)
        by_id = {result.id: result for result in results}
        taken: list[tuple[Feed, CountedDelivery]] = []
        for feed in feeds:
            feed.acks, feed.nacks = [], []
        for feed in feeds:
            result = by_id.get(feed.subscription.id)
            if result and result.error:
                self._set_back(feed, Refused(result.status, result.error))
            else:
                feed.trouble = 0
                taken += [(feed, each) for each in result.deliveries] if result else ()
        return taken

    async def _acknowledge(self, caller: Caller) -> None:
        """Send the acks and nacks now, and not with the next poll."""
        if feeds := [feed for feed in self._feeds if feed.acks or feed.nacks]:
            await self._poll(caller, feeds)

    async def _acknowledge_on_exit(self) -> None:
        """One quick try: failing only means that these events come again."""
        once = functools.partial(self._acknowledge, replace(self._caller, retry_for=0))
        if any(feed.acks or feed.nacks for feed in self._feeds):
            with suppress(TocsinError):
                await self._caller.driver.within(_ACKNOWLEDGE_ON_EXIT_SECONDS, once)

    def _on_retry(self, error: TocsinError, failures: int) -> None:
        self._stop_if_asked()
        if failures == 1:
            self._warn(f"{error}; trying again until it works")

    def _stop_if_asked(self) -> None:
        if self._handlers.stopping():
            raise Stopped

    def _warn(self, message: str, feed: Feed | None = None) -> None:
        where = f" of {feed.scope.source} {feed.scope.resource}" if feed else ""
        log.warning("listener %r%s: %s", self._name, where if self._feeds[1:] else "", message)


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


async def _for_feed(feed: Feed, call: Awaitable[_Reply]) -> _Reply:
    """Await a call, and mark a refusal that concerns this feed's subscription alone.

    A user's callback may raise `Refused` too, and that must not set the feed back.
    """
    try:
        return await call
    except Refused as error:
        lasting = error.code in ("no_such_route", "permission_missing", "organization_forbidden")
        if error.status in (403, 404, 409) and not lasting:
            raise _SetBack(feed, error) from None
        raise
