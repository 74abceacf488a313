"""Takes the stream's messages into the idempotency actors, and decides what counts as loss."""

import logging
from collections.abc import Sequence
from typing import Any

from tocsin.actors.notifications import coverage
from tocsin.actors.notifications.idempotency import IdempotencyKeys, Streamed
from tocsin.actors.notifications.publications import Publication
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.pump import envelope
from tocsin.actors.pump.checkpoint import ID, Checkpoint, Checkpoints, Moved, Read
from tocsin.actors.pump.outbox import Outbox
from tocsin.actors.refusals import Failed, Refusal
from tocsin.actors.runtime.kind import Addressed
from tocsin.actors.runtime.system import Awaited, Runtime
from tocsin.persistence.jetstream.errors import LinkError
from tocsin.persistence.jetstream.reader import Message

log = logging.getLogger(__name__)


class Intake:
    """Subscriptions are told of a loss before the checkpoint moves past it, so no crash hides one.

    After a Refusal, `attach` again: the checkpoint says what has to be read a second time.
    """

    def __init__(
        self,
        runtime: Runtime,
        checkpoints: Checkpoints,
        idempotency: IdempotencyKeys,
        subscriptions: Subscriptions,
        outbox: Outbox,
    ) -> None:
        self.checkpoint = Checkpoint("")
        self.entries = self.foreign = self.losses = 0
        self._runtime, self._checkpoints, self._idempotency = runtime, checkpoints, idempotency
        self._subscriptions, self._outbox = subscriptions, outbox

    async def attach(self, stream: str) -> None:
        """Go on from the stored checkpoint, if it is one of this stream."""
        [stored] = await self._commit([(self._checkpoints, ID, Read())])
        if stored and stored.stream == stream:
            self.checkpoint = stored
            return
        if stored or self._subscriptions.count():
            await self._lose("log replaced", "the stream is not the one that was read before")
        await self._move(Checkpoint(stream), [self._covering(coverage.Restarted())])

    async def rolled_back(self) -> LinkError:
        """Nobody knows where the two histories part, so the stream is read from its start."""
        await self._lose("log rolled back", "the stream has been put back to an earlier state")
        start = Checkpoint(self.checkpoint.stream, self.checkpoint.era + 1)
        await self._move(start, [self._covering(coverage.Restarted())])
        return LinkError("the stream must be read again")

    async def take(self, messages: Sequence[Message]) -> None:
        """Commit the messages' entries and the checkpoint together, then answer our own."""
        before, idempotency = self.checkpoint, self._idempotency
        last, era, loss, taken = before.sequence, before.era, None, 0
        turns: list[Addressed] = []
        own: list[tuple[bytes, int]] = []  # each of our messages, and where its turns begin
        for sequence, payload in messages:
            if sequence <= last:
                if sequence == before.sequence and envelope.digest(payload) != before.digest:
                    raise await self.rolled_back()
                continue
            if sequence > last + 1:
                turns.append(self._covering(coverage.Missed(sequence - 1)))
            if last and sequence > last + 1:
                loss = "log gap", f"messages {last + 1} to {sequence - 1} left the stream unread"
            last, newest = sequence, payload
            entries: Sequence[Publication] = ()
            if sent := self._outbox.in_flight.get(payload):
                own.append((payload, len(turns)))
                entries = sent.entries
            else:
                try:
                    senders_era, entries = envelope.unpack(payload) or self._skip(sequence)
                except envelope.Unreadable:
                    loss = "log unreadable", f"message {sequence} is damaged, or of a later release"
                    turns.append(self._covering(coverage.Missed(sequence)))
                else:
                    if senders_era > era:
                        era = senders_era
                        loss = "log rolled back", "another process saw the stream put back"
            turns += [
                (idempotency, each.organization, Streamed(each, sequence)) for each in entries
            ]
            taken += len(entries)
        if last == before.sequence:
            return
        if loss:
            await self._lose(*loss)
        replies = await self._move(
            Checkpoint(before.stream, era, last, envelope.digest(newest)), turns
        )
        self.entries += taken
        if Failed in map(type, replies):
            await self._lose("log unreadable", "an event could not be taken in")
            await self._commit([self._covering(coverage.Missed(last))])
        for payload, first in own:
            self._outbox.answer(payload, replies[first:])
        self._outbox.read_up_to(last)

    def _covering(self, message: coverage.Message) -> Addressed:
        return self._idempotency.coverage, coverage.ID, message

    def _skip(self, sequence: int) -> tuple[int, Sequence[Publication]]:
        if not self.foreign:
            log.warning("message %d is not Tocsin's; it and any more such are skipped", sequence)
        self.foreign += 1
        return 0, ()

    async def _lose(self, cause: str, what: str) -> None:
        log.warning("%s: subscriptions must reset", what)
        await self._subscriptions.lose_all(cause, through_the_log_only=True)
        self.losses += 1

    async def _move(self, checkpoint: Checkpoint, turns: Sequence[Addressed] = ()) -> list[Any]:
        replies = await self._commit([*turns, (self._checkpoints, ID, Moved(checkpoint))])
        self.checkpoint = checkpoint
        return replies

    async def _commit(self, turns: Sequence[Addressed]) -> list[Any]:
        """Raises unless the last turn, the checkpoint's, has succeeded and is durable."""
        caller = Awaited()
        self._runtime.round_after(lambda: self._runtime.send_all(turns, caller))
        replies: list[Any] = await caller.reply()
        if isinstance(replies[-1], Refusal):
            raise replies[-1]
        return replies
