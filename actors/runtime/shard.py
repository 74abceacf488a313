"""A shard: a share of the actors, which is snapshotted and restarted as one, and its queues."""

from collections import deque
from collections.abc import Callable
from typing import Any

import trio

from tocsin.actors.runtime.kind import AnyKind, Caller
from tocsin.actors.runtime.stash import Parked
from tocsin.actors.runtime.timers import Timers


class Shard:
    def __init__(self, on_earlier_timer: Callable[[int], None]) -> None:
        self.mailbox: deque[tuple[AnyKind, bytes, Any, Caller]] = deque()
        self.woken: deque[Parked] = deque()
        self.timers = Timers(on_earlier_timer)
        # While there is one, its states are in doubt and it gets no turns. The queues are kept.
        self.failure: Exception | None = None
        self._failed = trio.Event()

    def fail(self, failure: Exception) -> None:
        self.failure = failure
        self._failed.set()

    async def raise_its_failure(self) -> None:
        """Stands for the shard under the supervisor."""
        await self._failed.wait()
        self._failed = trio.Event()
        assert self.failure is not None
        raise self.failure
