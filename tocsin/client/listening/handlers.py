"""Calling a listener's functions, and what happens when they raise."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from tocsin.client.calls.caller import log, pauses
from tocsin.client.calls.driver import Driver, NeverAwaited
from tocsin.wire.notifications import Notification, Scope

OnEvent = Callable[[Notification], object]
OnError = Callable[[Notification, Exception], object]
Reconcile = Callable[[], object] | Callable[[Scope], object]

# Long enough for a source to restart. A bug in a callback still comes to light in the end.
PATIENCE_SECONDS = 300
_ATTEMPTS_BEFORE_ON_ERROR = 3
FIRST_DELAY_SECONDS = 0.25
_LONGEST_DELAY_SECONDS = 30
_UNRELATED_SECONDS = 120  # a failure this long after the last begins a new run of them


class StopListening(Exception):
    """Raise it in `on_event` to acknowledge that event and make `listen` return."""


class Stopped(Exception):
    """`stop` was set. Unlike `StopListening`, it leaves the event in hand unacknowledged."""


_NOT_FAILURES = (StopListening, Stopped, NeverAwaited)


@dataclass
class Handlers:
    driver: Driver
    on_event: OnEvent
    reconcile: Callable[[Scope], object] | None
    on_error: OnError | None
    attempts: int | None
    stopping: Callable[[], bool]
    # The first and the last of the failures since an event last succeeded.
    _failing_since: float = 0
    _failed_at: float = -math.inf

    async def handle(self, event: Notification, attempt: int, last: bool = False) -> float | None:
        """None if the event may be acknowledged; else the seconds before its next attempt."""
        began = time.monotonic()
        try:
            await self.driver.call(self.on_event, event)
        except _NOT_FAILURES:
            raise
        except Exception as error:
            if began - self._failed_at > _UNRELATED_SECONDS:
                self._failing_since = began
            self._failed_at = time.monotonic()
            if not self._gives_up(attempt, last):
                _warn(self.on_event, error, f"{event.id} will come again")
                return min(
                    FIRST_DELAY_SECONDS * 2.0 ** min(attempt - 1, 20), _LONGEST_DELAY_SECONDS
                )
            if self.on_error is None:
                raise
            await self.driver.call(self.on_error, event, error)
        self._failed_at = -math.inf
        return None

    def _gives_up(self, attempt: int, last: bool) -> bool:
        if self.attempts or self.on_error:
            return attempt >= (self.attempts or _ATTEMPTS_BEFORE_ON_ERROR)
        return last or self._failed_at - self._failing_since >= PATIENCE_SECONDS

    async def rebuild(self, scope: Scope) -> None:
        if self.reconcile is None:
            return
        for attempt, pause in enumerate(pauses(), 1):
            try:
                await self.driver.call(self.reconcile, scope)
                return
            except _NOT_FAILURES:
                raise
            except Exception as error:
                if attempt == 1:
                    give_up_at = time.monotonic() + PATIENCE_SECONDS
                if attempt >= self.attempts if self.attempts else time.monotonic() >= give_up_at:
                    raise
                _warn(self.reconcile, error, "will be called again")
            await self.driver.sleep(pause)
            if self.stopping():
                raise Stopped


def _warn(callback: Callable[..., object], error: Exception, consequence: str) -> None:
    """Without the error's text, which may hold the source's credentials."""
    name = getattr(callback, "__name__", "a callback")
    log.warning("%s raised %s, and %s", name, type(error).__name__, consequence)
