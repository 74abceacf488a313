"""What a listener keeps between polls: a feed for each scope, and its pace."""

import itertools
import math
import time
from collections.abc import Iterator

from tocsin.client.calls.caller import pauses
from tocsin.client.listening.debt import Debt
from tocsin.wire.fleets import Nack, Polled
from tocsin.wire.notifications import MOST_BATCH_ITEMS, Scope, Subscription

_LONGEST_LEASE_SECONDS = 3_600

# More work than this in hand would keep events from a replica that is idle.
_WORK_PER_POLL_SECONDS = 0.5


class Feed:
    """One scope's subscription as last seen, and the acks and nacks that are yet to be sent."""

    def __init__(self, scope: Scope, debt: Debt, owes_reconcile: bool) -> None:
        self.scope, self.debt, self.owes_reconcile = scope, debt, owes_reconcile
        self.subscription: Subscription
        self.opened = False  # whether `subscription` has been set
        self.current = False  # false if `subscription` must be read again
        self.acks: list[str] = []
        self.nacks: list[Nack] = []
        self.trouble = 0  # the status with which it was last refused, until it works again
        self.rests_until = 0.0
        self._rests: Iterator[float] = iter(())

    @property
    def needs_rebuild(self) -> bool:
        return self.owes_reconcile or self.subscription.reconciliation_required

    def part(self) -> Polled:
        return Polled(
            self.subscription.id, self.subscription.epoch, tuple(self.acks), tuple(self.nacks)
        )

    def rest(self, status: int) -> None:
        """Leave it out of the rounds for a while: longer each time, until it works again."""
        if not self.trouble:
            self._rests = itertools.chain([0], pauses())
        self.trouble, self.rests_until = status, time.monotonic() + next(self._rests)


class Pace:
    """How many events to take at once, and with what lease, from how fast they are handled."""

    def __init__(self, lease: float, at_once: int) -> None:
        if not (1 <= lease <= _LONGEST_LEASE_SECONDS and lease == int(lease)):
            raise ValueError(f"`lease` must be whole seconds, from 1 to {_LONGEST_LEASE_SECONDS}")
        self._shortest_lease = int(lease)
        self._at_once = min(at_once, MOST_BATCH_ITEMS)
        self._seconds_per_event = 0.0
        self.most = 1
        self.lease = int(lease)

    def record(self, events: int, seconds: float) -> None:
        """After a slow batch the estimate rises at once. After a quick one it halves at most."""
        self._seconds_per_event = max(seconds / events, self._seconds_per_event / 2, 1e-6)
        fit = int(_WORK_PER_POLL_SECONDS / self._seconds_per_event)
        self.most = max(1, min(fit, max(self.most, 4 * events), self._at_once))
        needed = math.ceil(3 * self._seconds_per_event)
        self.lease = min(max(self._shortest_lease, needed), _LONGEST_LEASE_SECONDS)
