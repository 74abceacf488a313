"""Where the stream was last seen to end, and so how far behind the pump is."""

from collections import deque
from typing import NamedTuple

import trio

from tocsin.actors.refusals import Refusal
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import Caller


class _Sighting(NamedTuple):
    sequence: int
    seen_at: float
    waiting: list[Caller]


class StreamEnd:
    """A caller is answered once the pump reaches an end that was looked up after it had asked."""

    def __init__(self) -> None:
        self.sequence = 0
        self._for_next_lookup: list[Caller] = []
        self._for_this_lookup: list[Caller] = []
        self._unreached: deque[_Sighting] = deque()
        self._bell = Doorbell()

    @property
    def lag_seconds(self) -> float:
        return trio.current_time() - self._unreached[0].seen_at if self._unreached else 0

    def answer_when_reached(self, caller: Caller) -> None:
        self._for_next_lookup.append(caller)
        self._bell.ring()

    async def next_lookup(self, at_the_latest: float) -> bool:
        """Wait until it is time to look up the end; say whether anybody waits for it."""
        with trio.move_on_at(at_the_latest):
            await self._bell.wait()
        self._for_this_lookup, self._for_next_lookup = self._for_next_lookup, []
        return bool(self._for_this_lookup)

    def seen_at(self, sequence: int) -> None:
        self.sequence = sequence
        self._unreached.append(_Sighting(sequence, trio.current_time(), self._for_this_lookup))
        self._for_this_lookup = []

    def read_up_to(self, sequence: int) -> None:
        while self._unreached and self._unreached[0].sequence <= sequence:
            for caller in self._unreached.popleft().waiting:
                caller.answer(None)

    def refuse_all(self, refusal: Refusal) -> None:
        later = (sighting.waiting for sighting in self._unreached)
        for callers in (self._for_next_lookup, self._for_this_lookup, *later):
            while callers:
                callers.pop().answer(refusal)

    def forget(self) -> None:
        """The next connection may find another stream."""
        self.sequence = 0
        self._unreached.clear()
