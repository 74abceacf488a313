"""The pump: sends the outbox to the stream, and reads the stream into the intake.

It lasts as long as one connection. Any fault ends it, and the next starts from the checkpoint.
"""

from collections.abc import Callable

import trio

from tocsin.actors.pump import envelope
from tocsin.actors.pump.intake import Intake
from tocsin.actors.pump.outbox import Outbox
from tocsin.actors.pump.stream_end import StreamEnd
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.persistence.jetstream.connection import Connection
from tocsin.persistence.jetstream.errors import LinkError, Refused
from tocsin.persistence.jetstream.reader import HEARTBEAT_SECONDS, Reader
from tocsin.persistence.jetstream.settings import BrokerSettings
from tocsin.persistence.jetstream.stream import EventStream, StreamState
from tocsin.persistence.jetstream.writer import Writer

MOST_LAG_SECONDS = 60
_CHECK_SECONDS = 1
_QUIET_HEARTBEATS = 3
# About 500 events: a few milliseconds in which no other actor has a turn.
_COMMIT_BYTES = 256 * 1024


class Pump:
    def __init__(
        self,
        connection: Connection,
        settings: BrokerSettings,
        retention: int,
        intake: Intake,
        outbox: Outbox,
        end: StreamEnd,
        report_caught_up: Callable[[bool], None],
    ) -> None:
        """`report_caught_up` is called after every commit and every look at the stream's end."""
        self.stream_bytes = 0
        self._name, self._report_caught_up = settings.stream, report_caught_up
        self._intake, self._outbox, self._end = intake, outbox, end
        self._arrived = Doorbell()
        self._stream = EventStream(connection, settings, retention)
        self._reader = Reader(connection, self._arrived.ring)
        self._writer = Writer(connection, settings.subject)
        self._end_at_start = 0
        self._committing = False

    async def run(self) -> None:
        intake = self._intake
        state = await self._stream.prepare()
        await intake.attach(state.identity)
        # The checkpoint's own message comes first, to show that the history is the same.
        await self._reader.open(self._name, intake.checkpoint.sequence)
        await self._writer.open()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._writer.watch)
            marker = await self._append_marker(state)
            if (marker - 1 if marker else state.last_sequence) < intake.checkpoint.sequence:
                raise await intake.rolled_back()
            self._end_at_start = marker or state.last_sequence
            self._end.seen_at(self._end_at_start)
            nursery.start_soon(self._take_in)
            nursery.start_soon(self._follow_the_end)
            nursery.start_soon(self._watch_the_consumer)
            await self._outbox.send(self._writer, state, lambda: intake.checkpoint.era)

    async def _append_marker(self, state: StreamState) -> int | None:
        """Append a message without events. Give its sequence, or None if there is no room.

        It tells the other processes our era. It reveals a gap at the stream's end, which a reader
        sees only when a message follows. And its sequence is the exact end, whereas a new stream
        leader may report an earlier one.
        """
        outcome = await self._writer.append(envelope.pack(self._intake.checkpoint.era))
        self._outbox.note_outcome(outcome)
        if not isinstance(outcome, Refused):
            return outcome
        if outcome.full and state.size_bytes:  # it can still be read
            return None
        raise outcome

    async def _take_in(self) -> None:
        while True:
            if messages := self._reader.take(_COMMIT_BYTES):
                self._committing = True
                await self._intake.take(messages)
                self._committing = False
                self._report()
            else:
                await self._arrived.wait()

    async def _follow_the_end(self) -> None:
        while True:
            awaited = await self._end.next_lookup(trio.current_time() + _CHECK_SECONDS)
            taken = self._intake.checkpoint
            state = await self._stream.state()
            self.stream_bytes, end = state.size_bytes, state.last_sequence
            if state.identity != taken.stream:
                raise LinkError("the stream has been replaced")
            if refusal := self._outbox.refusal:
                await self._stream.make_room(refusal)
            # After a refusal the marker also finds out when the broker takes messages again.
            if refusal or end < taken.sequence or (awaited and state.replicated):
                end = await self._append_marker(state) or end
            if end < taken.sequence:
                raise LinkError("the stream ends before what has been read")
            self._end.seen_at(end)
            self._report()

    def _report(self) -> None:
        sequence = self._intake.checkpoint.sequence
        self._end.read_up_to(sequence)
        lags = self._end.lag_seconds >= MOST_LAG_SECONDS
        self._report_caught_up(sequence >= self._end_at_start and not lags)

    async def _watch_the_consumer(self) -> None:
        """Raise if it has been removed, or has nothing for us although the stream had more."""
        reader, intake, quiet = self._reader, self._intake, 0
        while quiet < _QUIET_HEARTBEATS:
            heard, sequence = reader.heard, intake.checkpoint.sequence
            behind = sequence < self._end.sequence
            await trio.sleep(HEARTBEAT_SECONDS)
            busy = self._committing or not reader.empty or intake.checkpoint.sequence > sequence
            quiet = 0 if busy or (reader.heard > heard and not behind) else quiet + 1
        raise LinkError("the consumer has stopped delivering")
