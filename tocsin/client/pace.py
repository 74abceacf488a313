"""How many events to take at once, and for how long, from how fast they are handled."""

import math

from tocsin.wire.notifications import MOST_BATCH_ITEMS

LONGEST_LEASE_SECONDS = 3_600

# More work than this in hand would keep events from a replica that is idle.
_WORK_PER_POLL_SECONDS = 0.5


class Pace:
    def __init__(self, lease: float, at_once: int) -> None:
        if not (1 <= lease <= LONGEST_LEASE_SECONDS and lease == int(lease)):
            raise ValueError(f"`lease` must be whole seconds, from 1 to {LONGEST_LEASE_SECONDS}")
        self._shortest_lease = int(lease)
        self._at_once = min(at_once, MOST_BATCH_ITEMS)
        self._seconds_per_event = 0.0
        self.most = 1
        self.lease = int(lease)

    def record(self, events: int, seconds: float) -> None:
        """A slow batch counts at once; a quick one earns trust by halves."""
        self._seconds_per_event = max(seconds / events, self._seconds_per_event / 2, 1e-6)
        fit = int(_WORK_PER_POLL_SECONDS / self._seconds_per_event)
        self.most = max(1, min(fit, max(self.most, 4 * events), self._at_once))
        needed = math.ceil(3 * self._seconds_per_event)
        self.lease = min(max(self._shortest_lease, needed), LONGEST_LEASE_SECONDS)
