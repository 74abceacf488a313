"""The driver of `Client`: blocking calls, and threads for background work."""

import inspect
import os
import ssl
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent import futures
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

import httpx

from tocsin.client.calls.driver import Flag, Join, NeverAwaited, OutOfTime, Pieces, Work, stays_open
from tocsin.client.settings import transport

_Result = TypeVar("_Result")


def complete(coroutine: Coroutine[Any, Any, _Result]) -> _Result:
    """Run a coroutine that waits only through a `BlockingDriver`."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: _Result = end.value
        return result
    raise AssertionError("the protocol waited on something other than its driver")


class BlockingDriver:
    def __init__(self, url: httpx.URL, tls: ssl.SSLContext | None) -> None:
        self._new_transport = partial(transport, httpx.HTTPTransport, url, tls)
        self._transport, self._pid = self._new_transport(), os.getpid()

    async def send(self, request: httpx.Request) -> httpx.Response:
        if self._pid != os.getpid():
            # After a fork, two processes on one connection would read each other's replies.
            self._transport, self._pid = self._new_transport(), os.getpid()
        response = self._transport.handle_request(request)
        if not stays_open(request, response):
            with closing(response):
                response.read()
        return response

    def pieces(self, response: httpx.Response) -> Pieces:
        return _BlockingPieces(response)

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

    async def within(self, seconds: float, work: Work) -> None:
        """A thread cannot be stopped, so one that is late is left behind."""
        outcome: futures.Future[None] = futures.Future()

        async def record() -> None:
            try:
                await work()
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)

        await self.spawn(record)
        if not futures.wait([outcome], min(seconds, threading.TIMEOUT_MAX)).done:
            raise OutOfTime(seconds)
        outcome.result()

    async def close(self) -> None:
        self._transport.close()


class _BlockingPieces:
    def __init__(self, response: httpx.Response) -> None:
        self._response, self._pieces = response, response.iter_bytes()

    async def read(self) -> bytes:
        try:
            return next(self._pieces, b"")
        except httpx.TransportError:
            return b""

    async def close(self) -> None:
        self._response.close()


class _ThreadFlag:
    def __init__(self) -> None:
        self._event = threading.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, seconds: float) -> bool:
        return self._event.wait(seconds)
