"""The driver of `AsyncClient`: asyncio or Trio, through AnyIO."""

import inspect
import ssl
from collections.abc import Callable
from contextlib import aclosing

import anyio
import httpx

from tocsin.client.calls.driver import Flag, Join, OutOfTime, Pieces, Work, stays_open
from tocsin.client.settings import transport


class AsyncDriver:
    def __init__(self, url: httpx.URL, tls: ssl.SSLContext | None) -> None:
        self._transport = transport(httpx.AsyncHTTPTransport, url, tls)

    async def send(self, request: httpx.Request) -> httpx.Response:
        response = await self._transport.handle_async_request(request)
        if not stays_open(request, response):
            async with aclosing(response):
                await response.aread()
        return response

    def pieces(self, response: httpx.Response) -> Pieces:
        return _AsyncPieces(response)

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
            # Without the user's exception, which the group would wrap in an ExceptionGroup.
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


class _AsyncPieces:
    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self._pieces = response.aiter_bytes()

    async def read(self) -> bytes:
        try:
            return await anext(self._pieces, b"")
        except httpx.TransportError:
            return b""

    async def close(self) -> None:
        # Only a read can end httpx's nested generators, so make one that is already cancelled.
        with anyio.CancelScope() as scope:
            scope.cancel()
            while await self.read():
                pass
        with anyio.CancelScope(shield=True):
            await self._response.aclose()


class _TaskFlag:
    def __init__(self) -> None:
        self._event = anyio.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, seconds: float) -> bool:
        with anyio.move_on_after(seconds):
            await self._event.wait()
        return self._event.is_set()
