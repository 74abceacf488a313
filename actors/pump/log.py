"""The event log on JetStream, as the rest of the program sees it."""

import itertools
import logging
import random
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

import trio
from msgspec.structs import replace

from tocsin.actors.notifications.idempotency import IdempotencyKeys
from tocsin.actors.notifications.publications import Publication
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.pump.checkpoint import Checkpoints
from tocsin.actors.pump.horizon import Horizon
from tocsin.actors.pump.intake import Intake
from tocsin.actors.pump.outbox import Outbox
from tocsin.actors.pump.replies import Gathered, Recalls
from tocsin.actors.pump.session import Session
from tocsin.actors.refusals import Refusal, Unavailable
from tocsin.actors.runtime.journal import storage_fault
from tocsin.actors.runtime.kind import Caller
from tocsin.actors.runtime.supervisor import Child
from tocsin.actors.runtime.system import Awaited, Runtime
from tocsin.persistence.jetstream.connection import connected
from tocsin.persistence.jetstream.errors import LinkError
from tocsin.persistence.jetstream.settings import Address, BrokerSettings

log = logging.getLogger(__name__)

# Anybody may read these, at /health/ready; the cause and the broker's address go to the log.
_UNREACHABLE = "the event log cannot be used now, and the server's log says why; try again"
_BEHIND = "the server is catching up with the event log; try again"
_CATCH_UP_SECONDS = 4
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1


@dataclass(frozen=True)
class PumpStatistics:
    """The counts are since the process began; the stream's end is looked up every second."""

    connected: bool
    ready: bool
    sequence: int
    lag_messages: int
    lag_seconds: float
    stream_bytes: int
    waiting_publishes: int
    entries: int
    foreign_messages: int
    outages: int
    losses: int


class JetStreamLog:
    def __init__(
        self,
        runtime: Runtime,
        idempotency: IdempotencyKeys,
        subscriptions: Subscriptions,
        checkpoints: Checkpoints,
        settings: BrokerSettings,
        retention: int,
    ) -> None:
        self._runtime, self._idempotency, self._subscriptions = runtime, idempotency, subscriptions
        self._settings, self._retention = settings, retention
        self._recalls, self._outbox, self._horizon = Recalls(idempotency), Outbox(), Horizon()
        self._intake = Intake(runtime, checkpoints, idempotency, subscriptions, self._outbox)
        self._session: Session | None = None
        self._outages = 0
        self._faults_logged: set[str] = set()
        self._pause = _FIRST_PAUSE_SECONDS
        subscriptions.outage = _BEHIND

    def publish(self, entry: Publication, caller: Caller, alone: bool = True) -> None:
        # A retry is settled here, so its 201 or 409 needs no broker.
        if self._idempotency.knows(entry):
            self._runtime.send(self._recalls, entry.organization, entry, caller)
        elif outage := self._subscriptions.outage:
            raise _unavailable(outage)
        elif self._runtime.writable_since is None:
            raise storage_fault()
        else:
            checked = replace(entry, checked=self._intake.checkpoint.sequence)
            self._outbox.add(checked, caller, alone=alone)

    def publish_all(self, entries: Sequence[Publication], caller: Caller) -> None:
        if not entries:
            self._runtime.send_all((), caller, sender=self)
        for entry, part in zip(entries, Gathered(len(entries), caller).parts(), strict=True):
            try:
                self.publish(entry, part, alone=False)
            except Refusal as refusal:
                part.answer(refusal.with_traceback(None))

    async def catch_up(self) -> None:
        if outage := self._subscriptions.outage:
            raise _unavailable(outage)
        caller = Awaited()
        self._horizon.ask(caller)
        with trio.move_on_after(_CATCH_UP_SECONDS):
            await caller.reply()
            return
        raise _unavailable(_BEHIND)

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._runtime.supervisor.running([Child("pump", self._pump)])

    async def _pump(self) -> None:
        addresses = list(self._settings.addresses)
        random.shuffle(addresses)
        for address in itertools.cycle(addresses):
            try:
                await self._follow(address)
            except* (LinkError, Refusal) as faults:
                self._log_once(f"no event log at {address.url}: {_first(faults)}")
            await trio.sleep(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS / len(addresses))
            while self._runtime.writable_since is None:
                await trio.sleep(self._pause)

    async def _follow(self, address: Address) -> None:
        def on_level(level: bool) -> None:
            if level and self._subscriptions.outage:
                log.info("following stream %s at %s", self._settings.stream, address.url)
                self._faults_logged.clear()
                self._pause = _FIRST_PAUSE_SECONDS
            elif not level and not self._subscriptions.outage:
                log.warning("the pump is a minute behind the stream; publishes are refused")
            self._set_outage(None if level else _BEHIND)

        try:
            async with connected(self._settings, address) as connection:
                self._session = Session(
                    connection,
                    self._settings,
                    self._retention,
                    self._intake,
                    self._outbox,
                    self._horizon,
                    on_level,
                )
                await self._session.run()
        finally:
            self._session = None
            self._set_outage(_UNREACHABLE)
            self._horizon.forget()

    def _set_outage(self, outage: str | None) -> None:
        before, self._subscriptions.outage = self._subscriptions.outage, outage
        if outage and not before:
            self._outages += 1
            self._outbox.refuse_all(_unavailable(outage))
            self._horizon.refuse_all(_unavailable(outage))
            self._runtime.wake_parked()

    def _log_once(self, fault: str) -> None:
        if fault not in self._faults_logged:
            if len(self._faults_logged) >= 64:
                self._faults_logged.clear()
            self._faults_logged.add(fault)
            log.warning("%s", fault)

    def statistics(self) -> PumpStatistics:
        intake, horizon, session = self._intake, self._horizon, self._session
        return PumpStatistics(
            connected=session is not None,
            ready=self._subscriptions.outage is None,
            sequence=intake.checkpoint.sequence,
            lag_messages=max(horizon.end - intake.checkpoint.sequence, 0),
            lag_seconds=horizon.lag_seconds,
            stream_bytes=session.stream_bytes if session else 0,
            waiting_publishes=self._outbox.waiting,
            entries=intake.entries,
            foreign_messages=intake.foreign,
            outages=self._outages,
            losses=intake.losses,
        )


def _unavailable(outage: str) -> Unavailable:
    return Unavailable("log_unavailable", outage)


def _first(error: Any) -> Any:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
