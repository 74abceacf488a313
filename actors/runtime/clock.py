"""The server's own time, and the system clock beside it. All times are milliseconds since 1970."""

import time
from collections.abc import Callable
from functools import partial

SECOND = 1_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# Less is the noise of reading two clocks, which must not make a stored time show differently.
LEAST_STEP = 250
# Unlike the monotonic clock, this one counts while the machine is suspended.
_uptime = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Clock:
    """Stamps and ages use `now`, which runs on a steady clock whatever the system clock does.

    The two are the same until the system clock is stepped, and differ by `skew` after that.
    """

    def __init__(
        self, wall: Callable[[], float] = time.time, steady: Callable[[], float] = _uptime
    ) -> None:
        self._wall, self.steady = wall, steady
        self._offset = wall() - steady()
        self.skew = 0
        self.started = self.now()

    def now(self) -> int:
        return int((self.steady() + self._offset) * 1000)

    def wall(self) -> int:
        """The system clock's time, which may jump."""
        return int(self._wall() * 1000)

    def to_wall(self, stamp: int) -> int:
        """One of the server's stamps, as people are shown it."""
        return stamp + self.skew

    def from_wall(self, time: int) -> int:
        return time - self.skew

    def move(self, by: int) -> None:
        """Correct the server's time. `to_wall(now())` stays as it is."""
        self._offset += by / 1000
        self.skew -= by
        self.started += by

    def follow_the_wall(self) -> int:
        """Bring `skew` up to date, and give the system clock's step since the last call."""
        before, wall, after = self.now(), self.wall(), self.now()
        step = wall - self.to_wall(after)
        if abs(step) < LEAST_STEP or after - before > 10:  # the process was paused in between
            return 0
        # A step that takes the others back leaves no remainder.
        self.skew = 0 if abs(self.skew + step) < LEAST_STEP else self.skew + step
        return step
