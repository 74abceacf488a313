"""Notices the times in which no signal could land, so that they raise no alarm."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio

from tocsin.actors.runtime.clock import Clock

_PULSE_SECONDS = 0.1
# Longer than this between two pulses, and the process was stopped, starved or overloaded.
STALL = 350


class Hearing:
    def __init__(self, clock: Clock) -> None:
        self.held_up: Callable[[], bool] = bool  # whether signals wait for the cluster just now
        self.breaks = 0  # how many have been noticed
        self._clock = clock
        self._pulsed_at: int | None = None
        self._broken_at = self._interruptions = 0

    def last_break(self) -> int:
        """When the latest break ended. After a stall, a timer may ask before the next pulse."""
        if self._pulsed_at is not None:
            self.pulse()
        return self._clock.now() if self._interruptions or self.held_up() else self._broken_at

    def note_break(self) -> None:
        self.breaks += 1
        self._broken_at = self._clock.now()
        if self._pulsed_at is not None:
            self._pulsed_at = self._broken_at

    @contextmanager
    def interrupted(self) -> Iterator[None]:
        self._interruptions += 1
        try:
            yield
        finally:
            self._interruptions -= 1
            self.note_break()

    def pulse(self) -> None:
        now = self._clock.now()
        if self._pulsed_at is not None and now - self._pulsed_at > STALL:
            self.note_break()
        self._pulsed_at = now

    async def watch_for_stalls(self) -> None:
        while True:
            self.pulse()
            await trio.sleep(_PULSE_SECONDS)
