"""The runtime of `AsyncClient`: asyncio or Trio, through AnyIO."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, aclosing
from typing import Any

import anyio
import httpx

from tocsin.client.runtime import Flag, Join, Work


class AsyncRuntime:
    def __init__(self, **transport_options: Any) -> None:
        self._transport = httpx.AsyncHTTPTransport(**transport_options)

    async def send(self, request: httpx.Request) -> httpx.Response:
        async with aclosing(await self._transport.handle_async_request(request)) as response:
            await response.aread()
        return response

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    async def call(self, callback: Callable[..., object], *arguments: object) -> None:
        result = callback(*arguments)
        if inspect.isawaitable(result):
            await result

    async def spawn(self, work: Work) -> Join:
        group = await anyio.create_task_group().__aenter__()
        group.start_soon(work)

        async def join() -> None:
            # The group is not shown the user's exception, which it would wrap in a group.
            await group.__aexit__(None, None, None)

        return join

    def flag(self) -> Flag:
        return _TaskFlag()

    def shield(self) -> AbstractContextManager[object]:
        return anyio.CancelScope(shield=True)

    async def close(self) -> None:
        await self._transport.aclose()


class _TaskFlag:
    def __init__(self) -> None:
        self._event = anyio.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, seconds: float) -> bool:
        with anyio.move_on_after(seconds):
            await self._event.wait()
        return self._event.is_set()
