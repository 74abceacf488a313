"""The runtime of `Client`: blocking calls, and threads for background work."""

import inspect
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any, TypeVar

import httpx

from tocsin.client.runtime import Flag, Join, NeverAwaited, Work

_Result = TypeVar("_Result")


def complete(coroutine: Coroutine[Any, Any, _Result]) -> _Result:
    """Run a coroutine that waits only through a `BlockingRuntime`."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: _Result = end.value
        return result
    raise AssertionError("the protocol waited on something other than its runtime")


class BlockingRuntime:
    def __init__(self, **transport_options: Any) -> None:
        self._transport = httpx.HTTPTransport(**transport_options)

    async def send(self, request: httpx.Request) -> httpx.Response:
        with closing(self._transport.handle_request(request)) as response:
            response.read()
        return response

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def call(self, callback: Callable[..., object], *arguments: object) -> None:
        result = callback(*arguments)
        if inspect.iscoroutine(result):
            # Carrying on would acknowledge an event that nothing has handled.
            result.close()
            raise NeverAwaited("Client cannot run an async callback: use AsyncClient")

    async def spawn(self, work: Work) -> Join:
        thread = threading.Thread(target=lambda: complete(work()), name="tocsin", daemon=True)
        thread.start()

        async def join() -> None:
            thread.join()

        return join

    def flag(self) -> Flag:
        return _ThreadFlag()

    def shield(self) -> AbstractContextManager[object]:
        return nullcontext()

    async def close(self) -> None:
        self._transport.close()


class _ThreadFlag:
    def __init__(self) -> None:
        self._event = threading.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, seconds: float) -> bool:
        return self._event.wait(seconds)
