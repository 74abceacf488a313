"""Wakes one task. A `trio.Event` that can be used again, at a fraction of the cost."""

import trio
from trio.lowlevel import Abort, Task


class Doorbell:
    """Any number of rings since the last `wait` count as one."""

    def __init__(self) -> None:
        self.held = False  # rings are noted, and wake nobody until `release`
        self.rung = False
        self._sleeper: Task | None = None

    def ring(self) -> None:
        sleeper = self._sleeper
        if sleeper is None or self.held:
            self.rung = True
        else:
            self._sleeper = None
            trio.lowlevel.reschedule(sleeper)

    def release(self) -> None:
        self.held = False
        if self.rung:
            self.ring()

    async def wait(self) -> None:
        if self.rung:
            await trio.lowlevel.checkpoint()
        else:
            self._sleeper = trio.lowlevel.current_task()
            await trio.lowlevel.wait_task_rescheduled(self._abort)
        self.rung = False

    def _abort(self, _: object) -> Abort:
        self._sleeper = None
        return Abort.SUCCEEDED
