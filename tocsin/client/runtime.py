"""All that differs between blocking and async use.

The protocol is written once, as coroutines that wait only through a `Runtime`. The blocking
runtime's methods block instead of suspending, so its coroutines finish in one step.
"""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager
from typing import Any, Protocol

import httpx

Work = Callable[[], Coroutine[Any, Any, None]]
Join = Callable[[], Awaitable[None]]


class Flag(Protocol):
    """Starts clear, and is set once."""

    def set(self) -> None: ...

    async def wait(self, seconds: float) -> bool:
        """Whether the flag is set within that time."""


class Runtime(Protocol):
    async def send(self, request: httpx.Request) -> httpx.Response:
        """The reply, read in full."""

    async def sleep(self, seconds: float) -> None: ...

    async def call(self, callback: Callable[..., object], *arguments: object) -> None:
        """Run the user's function to its end."""

    async def spawn(self, work: Work) -> Join:
        """Start work that never raises. The same task must await the result, to join it."""

    def flag(self) -> Flag: ...

    def shield(self) -> AbstractContextManager[object]:
        """A block that cancellation does not interrupt."""

    async def close(self) -> None: ...


class NeverAwaited(TypeError):
    """An async callback was given to the blocking client."""
