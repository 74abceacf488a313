"""Slow chores: following the wall clock, bounding memory, and sweeping out what is unused."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import trio

from tocsin.actors.notifications.pressure import Pressure
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.clock import HOUR, MINUTE, SECOND
from tocsin.actors.runtime.kind import Decision, Event, Kind, Sweep, Value
from tocsin.actors.runtime.system import Runtime

_ID = b"calendar"


class Settle(Value, frozen=True):
    """The reply is the latest time that is sure to have come."""

    running_since_last: int


class Settled(Event, frozen=True, tag="calendar.settled"):
    at: int


class Calendar(Kind[int]):
    """Time as far as deleting goes: it gains on the clock only while the server runs.

    So a start with the clock a year ahead deletes nothing before somebody has had time to notice.
    """

    name = "calendar"
    events = (Settled,)
    state_type = int

    def decide(self, id: bytes, state: int | None, message: Settle, now: int) -> Decision:
        settled = now if state is None else min(now, state + 2 * message.running_since_last)
        return ((Settled(settled),) if state is None or settled > state else ()), settled

    def evolve(self, state: int | None, change: Settled) -> int:
        return change.at


@dataclass(frozen=True)
class Retention:
    """Actors of this kind get a Sweep once unused for this long; again, while they reply True."""

    kind: Kind[Any]
    period: int
    last_used: Callable[[Any], int]


class Housekeeper:
    def __init__(
        self,
        runtime: Runtime,
        calendar: Calendar,
        pressure: Pressure,
        retentions: Sequence[Retention],
    ) -> None:
        self._runtime, self._calendar, self._pressure = runtime, calendar, pressure
        self._retentions = retentions
        self._settled_at = runtime.clock.now()

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            for retention in self._retentions:
                nursery.start_soon(self._sweep_now_and_then, retention)
            while True:
                await trio.sleep(1)
                self._runtime.clock.follow_the_wall()
                with suppress(Unavailable):  # chores wait while the disk takes no writes
                    await self._pressure.relieve()

    async def settle(self) -> int:
        now = self._runtime.clock.now()
        running, self._settled_at = now - self._settled_at, now
        settled: int = await self._runtime.ask(self._calendar, _ID, Settle(running))
        return settled

    async def _sweep_now_and_then(self, retention: Retention) -> None:
        interval = min(max(retention.period // 24, SECOND), HOUR)
        await trio.sleep(min(interval, MINUTE) / SECOND)
        while True:
            with suppress(Unavailable):
                await self._sweep(retention, Sweep(await self.settle() - retention.period))
            await trio.sleep(interval / SECOND)

    async def _sweep(self, retention: Retention, sweep: Sweep) -> None:
        kind, last_used = retention.kind, retention.last_used
        async for states in kind.in_slices():
            due = [(kind, id, sweep) for id, state in states if last_used(state) < sweep.before]
            while due:
                replies = await self._runtime.ask_all(due)
                due = [each for each, reply in zip(due, replies, strict=True) if reply is True]
