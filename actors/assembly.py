"""Every kind of actor, wired together."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from operator import attrgetter
from typing import Any

from tocsin.actors import format_1
from tocsin.actors.access.audit import Audit
from tocsin.actors.access.first_token import FirstToken
from tocsin.actors.access.grants import Grants
from tocsin.actors.access.organizations import Organizations
from tocsin.actors.access.revocations import Revocations
from tocsin.actors.access.tokens import Tokens
from tocsin.actors.alerts.deliveries import Deliveries
from tocsin.actors.alerts.dispatcher import Alerts
from tocsin.actors.alerts.handling import Handlings
from tocsin.actors.alerts.inbox import Sources
from tocsin.actors.alerts.silences import Silences
from tocsin.actors.alerts.targets import Targets
from tocsin.actors.housekeeping import Housekeeper, Retention
from tocsin.actors.keys import Keys, refresh_of
from tocsin.actors.limits import Limits
from tocsin.actors.membership import Memberships
from tocsin.actors.notifications.idempotency import IdempotencyKeys, oldest_of
from tocsin.actors.notifications.pressure import Pressure
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.ping_keys import PingKeys
from tocsin.actors.progress import Progress
from tocsin.actors.pump.choice import LogChoice
from tocsin.actors.runtime.kind import Kind
from tocsin.actors.runtime.supervisor import Child
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.streams.hub import Hub
from tocsin.actors.streams.tickets import Tickets
from tocsin.actors.timekeeper import Timekeeper
from tocsin.actors.watches.actor import Watches
from tocsin.actors.watches.announcer import Announcer
from tocsin.persistence.jetstream.settings import BrokerSettings

log = logging.getLogger(__name__)


class Actors:
    def __init__(
        self,
        runtime: Runtime,
        limits: Limits,
        issuer: str = "tocsin",
        broker: BrokerSettings | None = None,
    ) -> None:
        self.runtime, self.issuer = runtime, issuer
        self.audit = Audit(runtime.clock)
        self.revocations = Revocations()
        self.tokens = Tokens(runtime.clock, self.audit, self.revocations)
        self.grants = Grants(runtime.clock, self.audit, self.revocations)
        self.first_token = FirstToken(self.tokens)
        self.organizations = Organizations(limits, self.audit)
        self.limits = limits = self.organizations.limits
        self.keys = Keys(limits)
        self.subscriptions = Subscriptions(limits, runtime)
        self.channels = self.subscriptions.channels
        self.tickets = Tickets(limits, runtime.clock)
        self.streams = Hub(runtime, self.channels)
        self.idempotency = IdempotencyKeys(limits, runtime.clock, self.channels)
        self._logs = LogChoice(runtime, self.idempotency, self.subscriptions, limits, broker)
        self.log, self.jetstream = self._logs.log, self._logs.jetstream
        announcer = Announcer(self.channels, issuer, runtime.clock)
        self.watches = Watches(limits, runtime, self.keys, announcer, self.audit)
        self.keys.watchers = self.watches.by_key
        self.ping_keys = PingKeys(self.audit)
        self.watches.ping_keys_of = lambda organization: self.ping_keys.of(organization).ping_keys
        self.deliveries = Deliveries(self.subscriptions)
        self.targets = Targets(self.deliveries, self.audit, self.revocations, runtime.clock.wall)
        self.silences = Silences(self.watches, self.audit, runtime.clock.wall)
        self.handlings = Handlings(
            self.watches, self.silences, announcer, self.audit, runtime.clock
        )
        sources = Sources(
            runtime, self.subscriptions, self.watches, self.deliveries, limits.max_unacknowledged
        )
        self.alerts = Alerts(sources, self.targets, self.silences, self.handlings)
        self.progress = Progress()
        self.timekeeper, self.memberships = Timekeeper(runtime), Memberships()
        self.kinds: list[Kind[Any]] = [
            self.audit,
            self.revocations,
            self.tokens,
            self.grants,
            self.first_token,
            self.organizations,
            self.keys,
            self.subscriptions,
            self.channels,
            self.tickets,
            self.idempotency,
            self.idempotency.coverage,
            self._logs.checkpoints,
            self.watches,
            self.ping_keys,
            self.targets,
            self.deliveries,
            self.silences,
            self.handlings,
            self.progress,
            self.timekeeper.readings,
            self.memberships,
        ]
        retentions = [
            Retention(self.keys, limits.key_retention, refresh_of),
            Retention(self.subscriptions, limits.subscription_retention, attrgetter("active_at")),
            Retention(self.channels, limits.event_retention, attrgetter("last_used")),
            Retention(self.idempotency, limits.idempotency_window, oldest_of),
        ]
        pressure = Pressure(limits, runtime, self.subscriptions, self.idempotency)
        self._housekeeper = Housekeeper(runtime, self.timekeeper, pressure, retentions)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """For a server that is alone. A member of a cluster takes these steps by its role."""
        store = self.runtime.store
        async with self.loaded():
            await self.timekeeper.start()
            if store.manifest.restored:
                await self.reset_all("restored")
                await store.clear_restored_mark()
            async with self.working():
                yield

    @asynccontextmanager
    async def loaded(self) -> AsyncIterator[None]:
        await format_1.migrate(self.kinds, self.runtime.store)
        async with self.runtime.running(self.kinds):
            yield

    async def reset_all(self, cause: str) -> None:
        log.warning(
            "%s: every subscription must reset, and what was revoked or removed since may be back;"
            " check the tokens, grants and targets",
            "this data is a backup or a copy" if cause == "restored" else "commits may be lost",
        )
        await self.subscriptions.lose_all(cause)

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """What the actors do unasked. In a cluster it begins and ends with each term."""
        runtime = self.runtime
        chores = [
            Child("housekeeper", self._housekeeper.run),
            Child("streams", self.streams.run),
        ]
        async with self._logs.running(), runtime.supervisor.running(chores):
            yield
