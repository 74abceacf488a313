"""An asyncio loop that runs on Trio's thread, in turns that never block.

nats-py needs asyncio. A thread for it would put two switches of thread and of the GIL on the way
of every event; here its callbacks are plain calls, and nothing needs a lock.
"""

import asyncio
import math
import selectors
import socket
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

import trio

_Result = TypeVar("_Result")

_TIMER_SLACK_SECONDS = 0.01
_CLOSING_TURNS = 8


class _Selector(selectors.DefaultSelector):
    """Where the loop would sleep, this ends the turn instead."""

    readable = False
    on_idle: Callable[[float | None], None]

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if self.readable:  # once in a turn, so that a busy socket cannot keep Trio waiting
            self.readable = False
            return super().select(0)
        if timeout != 0:
            self.on_idle(timeout)
        return []


class _Loop(asyncio.SelectorEventLoop):
    """A loop that can be left at once, whatever its peers do."""

    def __init__(self, selector: _Selector) -> None:
        super().__init__(selector)
        # To abort them: a polite close waits for ever on a frozen peer.
        self.transports: list[asyncio.Transport] = []

    async def create_connection(self, *arguments: Any, **options: Any) -> Any:
        transport, protocol = await super().create_connection(*arguments, **options)
        self.transports.append(transport)
        return transport, protocol

    async def getaddrinfo(self, *arguments: Any, **options: Any) -> Any:
        """On one of Trio's threads, since a silent resolver on asyncio's would delay the exit."""
        found: Future[Any] = Future()
        found.set_running_or_notify_cancel()
        look_up = partial(socket.getaddrinfo, *arguments, **options)
        trio.lowlevel.start_thread_soon(look_up, found.set_result)
        return (await asyncio.wrap_future(found)).unwrap()


class Guest:
    def __init__(self) -> None:
        self._selector = _Selector()
        self._selector.on_idle = self._rest
        self._loop = _Loop(self._selector)
        self._alarm = trio.CancelScope()

    async def run(self) -> None:
        """Give the loop a turn whenever one of its sockets or timers is ready."""
        descriptor = self._selector.fileno()  # type: ignore[attr-defined,unused-ignore]
        while True:
            with trio.CancelScope() as self._alarm:
                self.turn()
                while True:
                    await trio.lowlevel.wait_readable(descriptor)
                    self._selector.readable = True
                    self.turn()

    def turn(self) -> None:
        """Run all that is ready. Call it after giving the loop work from outside."""
        if not self._loop.is_running():
            self._loop.run_forever()

    def _rest(self, seconds: float | None) -> None:
        self._loop.stop()
        due = math.inf if seconds is None else trio.current_time() + seconds
        if due < self._alarm.deadline - _TIMER_SLACK_SECONDS:
            self._alarm.deadline = due

    def start(self, coroutine: Coroutine[Any, Any, _Result]) -> asyncio.Task[_Result]:
        task = self._loop.create_task(coroutine)
        self.turn()
        return task

    async def call(self, coroutine: Coroutine[Any, Any, _Result]) -> _Result:
        """Await asyncio code from Trio."""
        task, done = self._loop.create_task(coroutine), trio.Event()
        task.add_done_callback(lambda _: done.set())
        try:
            self.turn()
            await done.wait()
        finally:
            if task.cancel():
                self.turn()
        if task.cancelled():
            raise ConnectionAbortedError("the call was cancelled")
        return task.result()

    def close(self) -> None:
        """Drop every connection with whatever it has not sent yet, and end every task."""
        # What fails on the way down is of no interest, whenever it is noticed.
        self._loop.set_exception_handler(lambda _loop, _context: None)
        for transport in self._loop.transports:
            transport.abort()
        for _ in range(_CLOSING_TURNS):  # nats-py swallows some cancellations
            for task in asyncio.all_tasks(self._loop):
                task.cancel()
            self.turn()
        self._loop.close()
