"""Slow chores: following the wall clock, bounding memory, and sweeping out what is unused."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import trio

from tocsin.actors.notifications.pressure import Pressure
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.clock import HOUR, MINUTE, SECOND
from tocsin.actors.runtime.kind import Kind, Sweep
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.timekeeper import Timekeeper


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
        timekeeper: Timekeeper,
        pressure: Pressure,
        retentions: Sequence[Retention],
    ) -> None:
        self._runtime, self._timekeeper, self._pressure = runtime, timekeeper, pressure
        self._retentions = retentions

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            for retention in self._retentions:
                nursery.start_soon(self._sweep_now_and_then, retention)
            while True:
                await trio.sleep(1)
                await self._timekeeper.keep_up()
                with suppress(Unavailable):  # chores wait while the disk takes no writes
                    await self._pressure.relieve()

    async def _sweep_now_and_then(self, retention: Retention) -> None:
        interval = min(max(retention.period // 24, SECOND), HOUR)
        await trio.sleep(min(interval, MINUTE) / SECOND)
        while True:
            with suppress(Unavailable):
                await self._sweep(
                    retention, Sweep(self._timekeeper.surely_come() - retention.period)
                )
            await trio.sleep(interval / SECOND)

    async def _sweep(self, retention: Retention, sweep: Sweep) -> None:
        kind, last_used = retention.kind, retention.last_used
        async for states in kind.in_slices():
            due = [(kind, id, sweep) for id, state in states if last_used(state) < sweep.before]
            while due:
                replies = await self._runtime.ask_all(due)
                due = [each for each, reply in zip(due, replies, strict=True) if reply is True]
