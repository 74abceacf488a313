"""Restarts the long-lived tasks when they fail, within a budget."""

import logging
from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Child:
    """A task and its restart policy. Past the budget its error ends the process."""

    name: str
    run: Callable[[], Awaitable[None]]
    before_restart: Callable[[], Awaitable[None]] | None = None
    most_restarts: int = 10
    within_seconds: float = 60
    first_pause_seconds: float = 0.01
    longest_pause_seconds: float = 2


class Supervisor:
    def __init__(self) -> None:
        self.restarts: Counter[str] = Counter()

    @asynccontextmanager
    async def running(self, children: Sequence[Child]) -> AsyncIterator[None]:
        """Start the children in order, and stop them in reverse."""

        async def run(child: Child, scope: trio.CancelScope, ended: trio.Event) -> None:
            with scope:
                await self._keep_running(child)
            ended.set()

        # One nursery for all: tracebacks leave out an error that is more than ten groups deep.
        started = [(child, trio.CancelScope(), trio.Event()) for child in children]
        async with trio.open_nursery() as nursery:
            for child, scope, ended in started:
                nursery.start_soon(run, child, scope, ended, name=child.name)
            yield
            for _, scope, ended in reversed(started):
                scope.cancel()
                await ended.wait()

    async def _keep_running(self, child: Child) -> None:
        failures: deque[float] = deque()
        while True:
            try:
                if failures and child.before_restart:
                    await child.before_restart()
                return await child.run()
            except Exception:
                now = trio.current_time()
                while failures and failures[0] < now - child.within_seconds:
                    failures.popleft()
                if len(failures) >= child.most_restarts:
                    raise
                log.exception("%s failed and is restarted", child.name)
            pause = child.first_pause_seconds * 2 ** len(failures)
            failures.append(now)
            self.restarts[child.name] += 1
            await trio.sleep(min(pause, child.longest_pause_seconds))
