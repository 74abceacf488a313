"""Calling a listener's functions, and what happens when they raise."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass

from tocsin.client.caller import log, pauses
from tocsin.client.driver import Driver, NeverAwaited
from tocsin.wire.notifications import Notification

OnEvent = Callable[[Notification], object]
OnError = Callable[[Notification, Exception], object]
Reconcile = Callable[[], object]

# Long enough for a source to restart. A bug in a callback still comes to light in the end.
PATIENCE_SECONDS = 300
_ATTEMPTS_BEFORE_ON_ERROR = 3


class StopListening(Exception):
    """Raise it in `on_event` to acknowledge that event and make `listen` return."""


class Stopped(Exception):
    """`stop` was set. Unlike `StopListening`, it leaves the event in hand unacknowledged."""


_NOT_FAILURES = (StopListening, Stopped, NeverAwaited)


@dataclass(frozen=True)
class Handlers:
    driver: Driver
    on_event: OnEvent
    reconcile: Reconcile | None
    on_error: OnError | None
    attempts: int | None
    stopping: Callable[[], bool]

    async def handle(self, event: Notification) -> None:
        """Returns if the event may be acknowledged."""
        if self.on_error is None:
            return await self._persist(self.attempts, self.on_event, event)
        try:
            return await self._persist(
                self.attempts or _ATTEMPTS_BEFORE_ON_ERROR, self.on_event, event
            )
        except _NOT_FAILURES:
            raise
        except Exception as error:
            return await self.driver.call(self.on_error, event, error)

    async def rebuild(self) -> None:
        if self.reconcile is not None:
            await self._persist(self.attempts, self.reconcile)

    async def _persist(
        self, attempts: int | None, callback: Callable[..., object], *arguments: object
    ) -> None:
        backoff = pauses()
        for attempt in itertools.count(1):
            try:
                return await self.driver.call(callback, *arguments)
            except _NOT_FAILURES:
                raise
            except Exception as error:
                if attempt == 1:
                    give_up_at = time.monotonic() + PATIENCE_SECONDS
                if attempt >= attempts if attempts else time.monotonic() >= give_up_at:
                    raise
                # Not the error's text, which may hold the source's credentials.
                name = getattr(callback, "__name__", "a callback")
                log.warning("%s raised %s, and will be called again", name, type(error).__name__)
            await self.driver.sleep(next(backoff))
            if self.stopping():
                raise Stopped
        return None
