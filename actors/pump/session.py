"""The pump's work on one connection. Any fault ends it, and the next starts from the checkpoint."""

from collections.abc import Callable

import trio

from tocsin.actors.pump import envelope
from tocsin.actors.pump.horizon import Horizon
from tocsin.actors.pump.intake import Intake
from tocsin.actors.pump.outbox import Outbox
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.persistence.jetstream.connection import Connection
from tocsin.persistence.jetstream.errors import LinkError, Refused
from tocsin.persistence.jetstream.reader import HEARTBEAT_SECONDS, Reader
from tocsin.persistence.jetstream.settings import BrokerSettings
from tocsin.persistence.jetstream.stream import Stream, StreamState
from tocsin.persistence.jetstream.writer import Writer

MOST_LAG_SECONDS = 60
_CHECK_SECONDS = 1
_QUIET_HEARTBEATS = 3
# About 500 events: a few milliseconds in which no other actor has a turn.
_COMMIT_BYTES = 256 * 1024


class Session:
    def __init__(
        self,
        connection: Connection,
        settings: BrokerSettings,
        retention: int,
        intake: Intake,
        outbox: Outbox,
        horizon: Horizon,
        on_level: Callable[[bool], None],
    ) -> None:
        """`on_level` is told, again and again, whether the pump is close to the stream's end."""
        self.stream_bytes = 0
        self._name, self._on_level = settings.stream, on_level
        self._intake, self._outbox, self._horizon = intake, outbox, horizon
        self._arrived = Doorbell()
        self._stream = Stream(connection, settings, retention)
        self._reader = Reader(connection, self._arrived.ring)
        self._writer = Writer(connection, settings.subject)
        self._first_end = 0
        self._greeted = self._taking = False

    async def run(self) -> None:
        intake = self._intake
        state = await self._stream.prepare()
        await intake.attach(state.identity)
        # The checkpoint's own message comes first, to show that the history is the same.
        await self._reader.open(self._name, intake.checkpoint.sequence)
        await self._writer.open()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._writer.watch)
            self._first_end = await self._greet(state)
            end_before = self._first_end - 1 if self._greeted else self._first_end
            if end_before < intake.checkpoint.sequence:
                raise await intake.rolled_back()
            self._horizon.saw(self._first_end)
            nursery.start_soon(self._take_in)
            nursery.start_soon(self._look_ahead)
            nursery.start_soon(self._watch_the_consumer)
            await self._outbox.send(
                self._writer, state.largest_message, lambda: intake.checkpoint.era
            )

    async def _greet(self, state: StreamState) -> int:
        """Append a message without events, and give the stream's end.

        It tells the other processes our era, and shows up a gap that nothing else follows. Its
        sequence is also exact where a new leader's report of the end may be behind.
        """
        outcome = await self._writer.append(envelope.pack(self._intake.checkpoint.era))
        if not isinstance(outcome, Refused):
            self._greeted = True
            return outcome
        if outcome.full and state.size_bytes:  # it can still be read
            return state.last_sequence
        raise outcome

    async def _take_in(self) -> None:
        while True:
            if messages := self._reader.take(_COMMIT_BYTES):
                self._taking = True
                await self._intake.take(messages)
                self._taking = False
                self._report()
            else:
                await self._arrived.wait()

    async def _look_ahead(self) -> None:
        while True:
            awaited = await self._horizon.next_look(trio.current_time() + _CHECK_SECONDS)
            taken = self._intake.checkpoint
            state = await self._stream.state()
            self.stream_bytes, end = state.size_bytes, state.last_sequence
            if state.identity != taken.stream:
                raise LinkError("the stream has been replaced")
            doubtful = end < taken.sequence or (awaited and state.replicated)
            if doubtful or not self._greeted:
                end = await self._greet(state)
            if end < taken.sequence:
                raise LinkError("the stream ends before what has been read")
            self._horizon.saw(end)
            self._report()

    def _report(self) -> None:
        sequence, horizon = self._intake.checkpoint.sequence, self._horizon
        horizon.reached(sequence)
        self._on_level(sequence >= self._first_end and horizon.lag_seconds < MOST_LAG_SECONDS)

    async def _watch_the_consumer(self) -> None:
        """Raise if it has been removed, or has nothing for us although the stream has more."""
        reader, quiet = self._reader, 0
        while quiet < _QUIET_HEARTBEATS:
            heard, sequence = reader.heard, self._intake.checkpoint.sequence
            behind = sequence < self._horizon.end
            await trio.sleep(HEARTBEAT_SECONDS)
            busy = self._taking or not reader.empty or self._intake.checkpoint.sequence > sequence
            quiet = 0 if busy or (reader.heard > heard and not behind) else quiet + 1
        raise LinkError("the consumer has stopped delivering")
