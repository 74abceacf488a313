"""Picks the event log. To change from one to the other is to replace the log."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tocsin.actors.limits import Limits
from tocsin.actors.notifications.idempotency import IdempotencyKeys
from tocsin.actors.notifications.log import EmbeddedLog, EventLog
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.pump.checkpoint import ID, Checkpoints, Moved
from tocsin.actors.runtime.system import Runtime
from tocsin.persistence.jetstream.settings import BrokerSettings

log = logging.getLogger(__name__)


class LogChoice:
    def __init__(
        self,
        runtime: Runtime,
        idempotency: IdempotencyKeys,
        subscriptions: Subscriptions,
        limits: Limits,
        broker: BrokerSettings | None,
    ) -> None:
        self.checkpoints = Checkpoints()
        self.jetstream = None
        if broker:
            from tocsin.actors.pump.log import JetStreamLog  # an embedded start does without nats

            self.jetstream = JetStreamLog(
                runtime,
                idempotency,
                subscriptions,
                self.checkpoints,
                broker,
                limits.event_retention,
            )
        self.log: EventLog = self.jetstream or EmbeddedLog(runtime, idempotency)
        self._runtime, self._subscriptions = runtime, subscriptions

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if self.jetstream:
            async with self.jetstream.running():
                yield
            return
        if self.checkpoints.get(ID):
            log.warning("this data last ran with --nats: subscriptions must reset")
            await self._subscriptions.lose_all("log replaced", through_the_log_only=True)
            await self._runtime.ask(self.checkpoints, ID, Moved(None))
        yield
