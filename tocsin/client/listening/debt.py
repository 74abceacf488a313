"""A record, on the server, that some replica holds events that it acknowledged but never handled.

The record is a second subscription, to a channel without events. Its `reconciliation_required`
says that there is a debt, and its epoch changes with each addition to it. Both `reset` and
`reconciled` need the current epoch, so a replica can add to the debt or settle it only if it
holds all of it: it took the events itself, or read the source after they were taken.
"""

import math
import time
from contextlib import suppress
from dataclasses import replace

from tocsin.client import subscriptions
from tocsin.client.calls.caller import Caller
from tocsin.client.errors import Refused, TocsinError
from tocsin.client.events import resource
from tocsin.wire.notifications import Scope, Subscription

_RENEW_SECONDS = 10.0
# A debt that is unchanged from one check to the next has missed several renewals.
_CHECK_SECONDS = 30.0


class Debt:
    def __init__(self, caller: Caller, scope: Scope, name: str, ttl: float | None) -> None:
        self._caller, self._once = caller, replace(caller, retry_for=0)
        self._scope = Scope(scope.source, caller.organization, resource("rebuilds"))
        self._name = f"{scope.resource} {scope.owner_organization} {name}"
        self._ttl, self._use_every = ttl, (ttl or math.inf) / 3
        self._record: Subscription  # as of the last time that this replica held all of the debt
        self._added_at: float | None = None
        self._held_by_another = False
        self._checked_at = self._used_at = time.monotonic()
        self._epoch_at_check: str | None = None

    async def read(self, *, rebuilding: bool = True) -> None:
        """Call it before a rebuild, which pays all that is owed when it begins."""
        self._record = await subscriptions.subscribe(
            self._caller, self._scope, self._name, ttl=self._ttl
        )
        self._added_at, self._held_by_another, self._epoch_at_check = None, False, None
        if self._record.reset_required:
            with suppress(Refused):
                self._record = await subscriptions.reset(self._caller, self._record)
        self._held_by_another = self._record.reconciliation_required and not rebuilding

    @property
    def added_to(self) -> bool:
        return self._added_at is not None

    async def may_add(self) -> bool:
        """False while another replica is adding to the debt."""
        if self._held_by_another:
            record = await subscriptions.read(self._once, self._record)
            if not record.reconciliation_required:
                self._record, self._held_by_another = record, False
        return not self._held_by_another

    async def add(self) -> None:
        """Call it after taking events, and before acknowledging them."""
        try:
            self._record = await subscriptions.reset(self._once, self._record)
        except Refused as error:
            if error.status == 409:
                self._added_at, self._held_by_another = None, True
            raise
        self._added_at = time.monotonic()

    async def renew(self) -> None:
        """Show the other replicas that this one is alive, and keep the record in use."""
        if self._added_at is not None and time.monotonic() - self._added_at >= _RENEW_SECONDS:
            await self.add()
        if time.monotonic() - self._used_at >= self._use_every:
            self._used_at = time.monotonic()
            with suppress(TocsinError):  # the next check finds out if the record is gone
                await subscriptions.peek(self._once, self._record)

    async def settle(self) -> None:
        """A refusal means that another replica has added to it, and is to settle it."""
        self._added_at = None
        with suppress(Refused):
            await subscriptions.reconciled(self._caller, self._record)

    async def is_abandoned(self) -> bool:
        if time.monotonic() - self._checked_at < _CHECK_SECONDS:
            return False
        before, self._epoch_at_check = self._epoch_at_check, None
        try:
            record = await subscriptions.peek(self._once, self._record)
        except TocsinError as error:
            return isinstance(error, Refused) and error.status in (404, 409)
        finally:
            self._checked_at = self._used_at = time.monotonic()
        if record.reconciliation_required:
            self._epoch_at_check = record.epoch
        return before is not None and before == self._epoch_at_check
