"""The driver of `AsyncClient`: asyncio or Trio, through AnyIO."""

import inspect
import ssl
from collections.abc import Callable
from contextlib import aclosing

import anyio
import httpx

from tocsin.client.driver import Flag, Join, OutOfTime, Work
from tocsin.client.settings import transport


class AsyncDriver:
    def __init__(self, url: httpx.URL, tls: ssl.SSLContext | None) -> None:
        self._transport = transport(httpx.AsyncHTTPTransport, url, tls)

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

    async def within(self, seconds: float, work: Work) -> None:
        with anyio.move_on_after(seconds, shield=True):
            return await work()
        raise OutOfTime(seconds)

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
