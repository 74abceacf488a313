"""One scope of a listener: its subscription as last seen, and what is yet to be said about it."""

import itertools
import time
from collections.abc import Iterator

from tocsin.client.caller import pauses
from tocsin.client.debt import Debt
from tocsin.wire.fleets import Nack, Polled
from tocsin.wire.notifications import Scope, Subscription


class Feed:
    def __init__(self, scope: Scope, debt: Debt, owes_reconcile: bool) -> None:
        self.scope, self.debt, self.owes_reconcile = scope, debt, owes_reconcile
        self.subscription: Subscription
        self.opened = False  # it has had a subscription
        self.current = False  # the server has not contradicted `subscription`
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
