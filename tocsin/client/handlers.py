"""Calling a listener's functions, and what happens when they raise."""

from collections.abc import Callable
from dataclasses import dataclass

from tocsin.client.runtime import NeverAwaited, Runtime
from tocsin.client.session import log, pauses
from tocsin.wire.notifications import Notification

OnEvent = Callable[[Notification], object]
OnError = Callable[[Notification, Exception], object]
Reconcile = Callable[[], object]


class StopListening(Exception):
    """Raise it in `on_event` to acknowledge that event and make `listen` return."""


@dataclass(frozen=True)
class Handlers:
    runtime: Runtime
    on_event: OnEvent
    on_error: OnError | None
    attempts: int

    async def handle(self, event: Notification) -> None:
        """Returns if the event may be acknowledged."""
        try:
            await self.persist_with(self.on_event, event)
        except (StopListening, NeverAwaited):
            raise
        except Exception as error:
            if self.on_error is None:
                raise
            await self.runtime.call(self.on_error, event, error)

    async def persist_with(self, callback: Callable[..., object], *arguments: object) -> None:
        backoff = pauses()
        for _ in range(self.attempts - 1):
            try:
                return await self.runtime.call(callback, *arguments)
            except (StopListening, NeverAwaited):
                raise
            except Exception as error:
                name = getattr(callback, "__name__", "a callback")
                log.warning("%s raised %s, and will be called again", name, type(error).__name__)
            await self.runtime.sleep(next(backoff))
        return await self.runtime.call(callback, *arguments)
