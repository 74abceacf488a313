"""All that differs between blocking and async use.

The protocol is written once, as coroutines that wait only through a `Driver`. The blocking
driver's methods block instead of suspending, so its coroutines finish in one step.
"""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Protocol

import httpx

from tocsin.client.errors import Unreachable
from tocsin.wire.streams import EVENT_STREAM

Work = Callable[[], Coroutine[Any, Any, None]]
Join = Callable[[], Awaitable[None]]


class Flag(Protocol):
    """Starts clear, and is set once."""

    def set(self) -> None: ...

    async def wait(self, seconds: float) -> bool:
        """Whether the flag is set within that time."""


class Pieces(Protocol):
    """The body of a stream."""

    async def read(self) -> bytes:
        """What has come next; nothing once the connection has ended, broken or fallen silent."""

    async def close(self) -> None: ...


def is_stream(response: httpx.Response) -> bool:
    media_type = response.headers.get("Content-Type", "")
    return response.status_code == 200 and media_type.startswith(EVENT_STREAM)


def stays_open(request: httpx.Request, response: httpx.Response) -> bool:
    return request.headers.get("Accept") == EVENT_STREAM and is_stream(response)


class Driver(Protocol):
    async def send(self, request: httpx.Request) -> httpx.Response:
        """The reply, read in full unless it `stays_open`."""

    def pieces(self, response: httpx.Response) -> Pieces: ...

    async def sleep(self, seconds: float) -> None: ...

    async def call(self, callback: Callable[..., object], *arguments: object) -> None:
        """Run the user's function to its end."""

    async def spawn(self, work: Work) -> Join:
        """Start work that never raises. Returns its join, which the same task must await."""

    def flag(self) -> Flag: ...

    async def within(self, seconds: float, work: Work) -> None:
        """Run work that cancellation does not interrupt, and raise `OutOfTime` if it takes longer.

        A request's own timeout covers neither a name lookup nor a reply that trickles in.
        """

    async def close(self) -> None: ...


class OutOfTime(Unreachable):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"no reply from the server within {seconds:.3g} s")


class NeverAwaited(TypeError):
    """An async callback was given to the blocking client."""
