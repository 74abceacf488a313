"""The event log on JetStream, as the rest of the program sees it."""

import itertools
import logging
import random
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass

import trio
from msgspec.structs import replace

from tocsin.actors.notifications.idempotency import IdempotencyKeys
from tocsin.actors.notifications.publications import Publication
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.pump.checkpoint import Checkpoints
from tocsin.actors.pump.intake import Intake
from tocsin.actors.pump.outbox import Outbox
from tocsin.actors.pump.pump import Pump
from tocsin.actors.pump.replies import Gathered, Retries
from tocsin.actors.pump.stream_end import StreamEnd
from tocsin.actors.refusals import Refusal, Unavailable
from tocsin.actors.runtime.batch_queue import Slices
from tocsin.actors.runtime.journal import storage_fault
from tocsin.actors.runtime.kind import Caller
from tocsin.actors.runtime.supervisor import Child
from tocsin.actors.runtime.system import Awaited, Runtime
from tocsin.persistence.jetstream.connection import connected
from tocsin.persistence.jetstream.errors import LinkError, first_cause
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
        self._retries, self._outbox, self._end = Retries(idempotency), Outbox(), StreamEnd()
        self._intake = Intake(runtime, checkpoints, idempotency, subscriptions, self._outbox)
        self._pump: Pump | None = None
        self._outages = 0
        self._faults_logged: set[str] = set()
        self._pause = _FIRST_PAUSE_SECONDS
        subscriptions.outage = _BEHIND

    @property
    def refuses_writes(self) -> bool:
        """The broker stores nothing more, though the stream can be read."""
        return self._outbox.refusal is not None

    def publish(self, entry: Publication, caller: Caller, alone: bool = True) -> None:
        # A retry is settled here, so its 201 or 409 needs no broker.
        if self._idempotency.knows(entry):
            self._runtime.send(self._retries, entry.organization, entry, caller)
        elif outage := self._subscriptions.outage:
            raise _unavailable(outage)
        elif self._runtime.writable_since is None:
            raise storage_fault()
        else:
            checked = replace(entry, checked=self._intake.checkpoint.sequence)
            self._outbox.add(checked, caller, alone=alone)

    def publish_all(self, publications: Slices, caller: Caller, sender: str) -> None:
        entries = publications.make(publications.items)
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
        self._end.answer_when_reached(caller)
        with trio.move_on_after(_CATCH_UP_SECONDS):
            await caller.reply()
            return
        raise _unavailable(_BEHIND)

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._runtime.supervisor.running([Child("pump", self._keep_pumping)])

    async def _keep_pumping(self) -> None:
        addresses = list(self._settings.addresses)
        random.shuffle(addresses)
        for address in itertools.cycle(addresses):
            try:
                await self._follow(address)
            except* (LinkError, Refusal) as faults:
                self._log_once(f"no event log at {address.url}: {first_cause(faults)}")
            await trio.sleep(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS / len(addresses))
            while self._runtime.writable_since is None:
                await trio.sleep(self._pause)

    async def _follow(self, address: Address) -> None:
        def report_caught_up(caught_up: bool) -> None:
            if caught_up and self._subscriptions.outage:
                log.info("following stream %s at %s", self._settings.stream, address.url)
                self._faults_logged.clear()
                self._pause = _FIRST_PAUSE_SECONDS
            elif not caught_up and not self._subscriptions.outage:
                log.warning("the pump is a minute behind the stream; publishes are refused")
            self._set_outage(None if caught_up else _BEHIND)

        try:
            async with connected(self._settings, address) as connection:
                self._pump = Pump(
                    connection,
                    self._settings,
                    self._retention,
                    self._intake,
                    self._outbox,
                    self._end,
                    report_caught_up,
                )
                await self._pump.run()
        finally:
            self._pump = None
            self._set_outage(_UNREACHABLE)
            self._end.forget()

    def _set_outage(self, outage: str | None) -> None:
        before, self._subscriptions.outage = self._subscriptions.outage, outage
        if before and not outage:
            self._subscriptions.outage_ended_at = self._runtime.clock.now()
        if outage and not before:
            self._outages += 1
            self._outbox.refuse_all(_unavailable(outage))
            self._end.refuse_all(_unavailable(outage))
            self._runtime.wake_parked()

    def _log_once(self, fault: str) -> None:
        if fault not in self._faults_logged:
            if len(self._faults_logged) >= 64:
                self._faults_logged.clear()
            self._faults_logged.add(fault)
            log.warning("%s", fault)

    def statistics(self) -> PumpStatistics:
        intake, end, pump = self._intake, self._end, self._pump
        return PumpStatistics(
            connected=pump is not None,
            ready=self._subscriptions.outage is None and not self.refuses_writes,
            sequence=intake.checkpoint.sequence,
            lag_messages=max(end.sequence - intake.checkpoint.sequence, 0),
            lag_seconds=end.lag_seconds,
            stream_bytes=pump.stream_bytes if pump else 0,
            waiting_publishes=self._outbox.waiting,
            entries=intake.entries,
            foreign_messages=intake.foreign,
            outages=self._outages,
            losses=intake.losses,
        )


def _unavailable(outage: str) -> Unavailable:
    return Unavailable("log_unavailable", outage)
