"""Where the stream has been seen to end, and so how far behind the pump is."""

from collections import deque

import trio

from tocsin.actors.refusals import Refusal
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import Caller


class Horizon:
    """Callers wait for the pump to reach an end that was looked up after they had asked."""

    def __init__(self) -> None:
        self.end = 0
        self._asking: list[Caller] = []
        self._looking: list[Caller] = []
        self._bell = Doorbell()
        # The ends not reached yet: each with when it was seen, and who waits for it.
        self._ahead: deque[tuple[int, float, list[Caller]]] = deque()

    @property
    def lag_seconds(self) -> float:
        return trio.current_time() - self._ahead[0][1] if self._ahead else 0

    def ask(self, caller: Caller) -> None:
        self._asking.append(caller)
        self._bell.ring()

    async def next_look(self, at_the_latest: float) -> bool:
        """Wait until it is time to look up the end; say whether anybody waits for it."""
        with trio.move_on_at(at_the_latest):
            await self._bell.wait()
        self._looking, self._asking = self._asking, []
        return bool(self._looking)

    def saw(self, end: int) -> None:
        self.end = end
        self._ahead.append((end, trio.current_time(), self._looking))
        self._looking = []

    def reached(self, sequence: int) -> None:
        while self._ahead and self._ahead[0][0] <= sequence:
            for caller in self._ahead.popleft()[2]:
                caller.answer(None)

    def refuse_all(self, refusal: Refusal) -> None:
        for callers in (self._asking, self._looking, *(each for _, _, each in self._ahead)):
            while callers:
                callers.pop().answer(refusal)

    def forget(self) -> None:
        """The next connection may find another stream."""
        self.end = 0
        self._ahead.clear()
