"""Wakes one task. A `trio.Event` that can be used again, at a fraction of the cost."""

import trio
from trio.lowlevel import Abort, Task


class Doorbell:
    """Any number of rings since the last `wait` count as one. One task may wait at a time."""

    def __init__(self) -> None:
        self._rung = False
        self._sleeper: Task | None = None

    def ring(self) -> None:
        sleeper, self._sleeper, self._rung = self._sleeper, None, True
        if sleeper is not None:
            trio.lowlevel.reschedule(sleeper)

    async def wait(self) -> None:
        """Raises `trio.BusyResourceError` if another task is waiting."""
        if self._sleeper is not None:
            raise trio.BusyResourceError("another task waits for this doorbell")
        if self._rung:
            await trio.lowlevel.checkpoint()
        else:
            self._sleeper = trio.lowlevel.current_task()
            await trio.lowlevel.wait_task_rescheduled(self._abort)
        self._rung = False

    def _abort(self, _: object) -> Abort:
        self._sleeper = None
        return Abort.SUCCEEDED
