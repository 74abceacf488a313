"""Wall time that never goes back, and that a wildly wrong system clock cannot drag along."""

import logging
import time
from collections.abc import Callable
from functools import partial

log = logging.getLogger(__name__)

SECOND = 1_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# Less than the shortest key retention, so that no step that is followed can lose a key.
_LARGEST_STEP_SECONDS = 7 * 86_400
_SLEW = 0.1
# Unlike the monotonic clock, this one counts while the machine is suspended.
_uptime = partial(time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Clock:
    """Milliseconds since 1970, read from the wall once and counted on a steady clock."""

    def __init__(
        self, wall: Callable[[], float] = time.time, steady: Callable[[], float] = _uptime
    ) -> None:
        self._wall, self._steady = wall, steady
        self._followed_at = steady()
        self._offset = wall() - self._followed_at
        self._latest = 0
        self._astray = False
        self.far_ahead_of_the_wall = False
        self.skew = 0
        self.started = self.now()

    def now(self) -> int:
        now = int((self._steady() + self._offset) * 1000)
        if now > self._latest:
            self._latest = now
        return self._latest

    def wall(self) -> int:
        """The system clock's time, which may jump."""
        return int(self._wall() * 1000)

    def to_wall(self, stamp: int) -> int:
        """One of the server's stamps, as people are shown it."""
        return stamp + self.skew

    def from_wall(self, time: int) -> int:
        return time - self.skew

    def start_no_earlier_than(self, known: int) -> None:
        """A wall that is far behind a time known to have come has jumped, as while running."""
        if (behind := (known - self.now()) / SECOND) >= _LARGEST_STEP_SECONDS:
            self._offset += behind
            self.started = self.now()
            self.follow_the_wall()

    def follow_the_wall(self) -> None:
        """Step forward to the wall's time, or run a little slow until it has caught up."""
        steady = self._steady()
        elapsed, self._followed_at = steady - self._followed_at, steady
        behind = self._wall() - steady - self._offset
        astray = not -60 < behind < _LARGEST_STEP_SECONDS
        if astray and not self._astray:
            log.warning(
                "the system clock jumped by %+.0f s; ages stay right, and a restart adopts it",
                behind,
            )
        self._astray, self.far_ahead_of_the_wall = astray, behind <= -_LARGEST_STEP_SECONDS
        if abs(behind) < _LARGEST_STEP_SECONDS:
            self._offset += max(behind, -_SLEW * elapsed)
