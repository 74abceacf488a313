"""Decides whose turn it is.

Work is done in rounds. A round never waits. It gives a bounded number of turns to each queue, so
that none can starve another, and then commits:

1. each shard's mailbox, in order of arrival
2. the batches, whose senders take turns
3. each shard's due timers
4. the parked messages that all of this has woken

Whoever queues work calls `wake`, and a round follows on the scheduler's task. `round_after` does
one on the caller's task instead, because a switch of tasks takes as long as a request.

A long batch gets one slice of a round, and only on the scheduler's task, so that a request waits
for half a millisecond of it. Long batches that follow each other share a commit, unless somebody
else needs one.
"""

import logging
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import trio

from tocsin.actors.refusals import Failed, Refusal
from tocsin.actors.runtime.batch_queue import Batch, BatchQueue
from tocsin.actors.runtime.clock import MINUTE, SECOND, Clock
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import SHARDS, Addressed, AnyKind, Caller, Park, Tick
from tocsin.actors.runtime.shard import Shard
from tocsin.actors.runtime.stash import Parked, Stash
from tocsin.actors.runtime.turns import Turns

log = logging.getLogger(__name__)

_TURNS_PER_ROUND = 256
_MOST_UNWRITTEN_RECORDS = 4_096
# A write that is not blocked for takes about ten switches of tasks, with a round between each two.
_ROUNDS_PER_SLICE_WHILE_WRITING = 8
_TIMERS_PER_ROUND = 16  # a tick costs ten times a beat
# Trio's clock stops while the machine sleeps, and this bounds how late a timer is after that.
_LONGEST_SLEEP = MINUTE
_TICK = Tick()


class Scheduler:
    def __init__(self, clock: Clock) -> None:
        self.shards = [Shard(self._note_timer) for _ in range(SHARDS)]
        self.batches = BatchQueue()
        self.stash = Stash(self.shards, self.wake)
        self.turns = Turns(self.shards, self.stash, self.wake)
        self.paused, self.fires_timers, self.standing_by = True, True, False
        # Gives a message that records the time. It joins a commit, once a second at most.
        self.dating: Callable[[], Addressed] | None = None
        self._dated_at = 0
        self._clock, self._journal = clock, self.turns.journal
        self._bell = Doorbell()
        self._in_a_round = self._amid_batches = False
        self._next_timer = math.inf
        self._rounds_since_a_slice = 0

    def wake(self) -> None:
        if not self._in_a_round:  # a round ends by looking for what is left
            self._bell.ring()

    def resume(self) -> None:
        self.paused, self._next_timer = False, 0
        self._bell.ring()

    async def run(self) -> None:
        while True:
            timed = self.fires_timers and not self.paused
            wait = self._next_timer - self._clock.now() if timed else math.inf
            with trio.move_on_after(min(max(wait, 0), _LONGEST_SLEEP) / SECOND):
                await self._bell.wait()
            self.round_after(lambda: None, own_task=True)
            if self.batches and self._journal.is_writing:
                time.sleep(1e-6)  # or the thread that writes is starved of the GIL

    def round_after(self, send: Callable[[], object], own_task: bool = False) -> None:
        """Call `send`, which queues messages, and then do a round on the caller's task."""
        self._in_a_round, self._amid_batches = True, False
        try:
            send()
            if not self.paused:
                self._take_turns(self._clock.now(), own_task)
            self._journal.commit(only_if_urgent=self._amid_batches)
        finally:
            self._in_a_round = False
        if not self.paused and self._has_work():
            self._bell.ring()

    def next_round_takes(self, more: int) -> bool:
        """Whether it will empty the mailboxes, even with so many more messages in any of them."""
        room = _TURNS_PER_ROUND - more
        return not self.paused and all(
            len(it.mailbox) <= room and not it.failure for it in self.shards
        )

    def _has_work(self) -> bool:
        for shard in self.shards:
            if (shard.mailbox or shard.woken) and not shard.failure:
                return True
        return bool(self.batches or self.stash.stirred)

    def _take_turns(self, now: int, own_task: bool) -> None:
        for shard in self.shards:
            if shard.mailbox:
                _unless_failed(shard, self._read_mail, now)
        if self.batches:
            self._run_batches(now, own_task)
        if self._next_timer <= now and self.fires_timers:
            for shard in self.shards:
                _unless_failed(shard, self._fire_timers, now)
            working = (shard for shard in self.shards if not shard.failure)
            self._next_timer = min((each.timers.earliest() for each in working), default=math.inf)
        if self.stash.stirred:
            self.stash.wake_stirred()
        for shard in self.shards:
            if shard.woken:
                _unless_failed(shard, self._retry_parked, now)
        if self._journal.next.records and abs(now - self._dated_at) >= SECOND:
            self.date(now)

    def date(self, now: int) -> None:
        if self.dating:
            self._dated_at = now
            self.turns.take(*self.dating(), now)

    def _read_mail(self, shard: Shard, now: int) -> None:
        mailbox, take, replies = shard.mailbox, self.turns.take, self._journal.next.replies
        self._journal.next.urgent = True
        for _ in range(min(len(mailbox), _TURNS_PER_ROUND)):
            kind, id, message, caller = mailbox.popleft()
            try:
                reply = take(kind, id, message, now)
            except Exception:
                replies.append((caller, Failed()))
                raise
            if type(reply) is Park:
                self._park(kind, id, reply, caller)
            elif type(message) is kind.own_query:
                self._journal.reply_about(id, caller, reply)
            else:
                replies.append((caller, reply))

    def _run_batches(self, now: int, own_task: bool) -> None:
        turns_left = _TURNS_PER_ROUND
        while self.batches and turns_left > 0:
            batch = self.batches.first()
            if not batch.is_long:
                turns_left -= len(batch.slices.items) + 1
                self._journal.next.urgent = True
            elif own_task and self._slice_is_due():
                turns_left = 0
            else:
                break
            reply = self._run_slice(batch, now)
            self.batches.move_on(finished=reply is not None)
            if reply is not None:
                self._journal.next.replies.append((batch.caller, reply))
        has_room = len(self._journal.next.records) < _MOST_UNWRITTEN_RECORDS
        self._amid_batches = has_room and bool(self.batches)

    def _slice_is_due(self) -> bool:
        self._rounds_since_a_slice += 1
        early = self._rounds_since_a_slice < _ROUNDS_PER_SLICE_WHILE_WRITING
        if early and self._journal.holds_up_a_request:
            return False
        self._rounds_since_a_slice = 0
        return True

    def _run_slice(self, batch: Batch, now: int) -> list[Any] | Refusal | None:
        """The batch's reply, once it has one."""
        (items, most, make), start, undone = batch.slices, batch.done, self._journal.undone
        if start and undone is not batch.undone:  # its earlier slices may have been
            return undone
        batch.done, batch.undone = start + most, undone
        try:
            messages = make(items[start : batch.done])
        except Exception:
            log.exception("a batch could not be read")
            return Failed()
        replies = self.take_all(messages, now)
        if isinstance(replies, Refusal):
            return replies
        batch.replies += replies
        return batch.replies if batch.done >= len(items) else None

    def take_all(self, messages: Sequence[Addressed], now: int) -> list[Any] | Refusal:
        take = self.turns.take
        try:
            return [take(kind, id, message, now) for kind, id, message in messages]
        except Exception as failure:
            for _, id, _ in messages:
                self.shards[id[-1] % SHARDS].fail(failure)
            return Failed()

    def _park(self, kind: AnyKind, id: bytes, park: Park, caller: Caller) -> None:
        replies = self._journal.next.replies
        if caller.gone or self.stash.closed or self.standing_by:
            replies.append((caller, park.otherwise))
            return
        try:
            self.stash.add(kind, id, park, caller)
        except Refusal as refusal:
            replies.append((caller, refusal))
        else:  # the acks that a poll carries can be stored with the event that answers it
            self._journal.linger()

    def _retry_parked(self, shard: Shard, now: int) -> None:
        for _ in range(min(len(shard.woken), _TURNS_PER_ROUND)):
            parked = shard.woken.popleft()
            parked.woken = False
            if parked.dismissed or parked.caller.gone:
                reply = parked.park.otherwise
            else:
                reply = self.turns.take(parked.kind, parked.id, parked.park.message, now)
            if type(reply) is Park:
                parked.park = reply
                shard.timers.set(parked, max(reply.until, now + 1))  # or it would spin
            else:
                self.stash.remove(parked)
                # Answer the poll before the publisher: the poll's latency is the one that counts.
                self._journal.next.replies.insert(0, (parked.caller, reply))
                self._journal.next.urgent = True

    def _note_timer(self, due: int) -> None:
        if due < self._next_timer:
            self._next_timer = due
            self._bell.ring()

    def _fire_timers(self, shard: Shard, now: int) -> None:
        for owner in shard.timers.pop_due(now, _TIMERS_PER_ROUND):
            if isinstance(owner, Parked):
                self.stash.wake(owner)
            else:
                self._tick(shard, *owner, now=now)

    def _tick(self, shard: Shard, kind: AnyKind, id: bytes, *, now: int) -> None:
        state = kind.get(id)
        deadline = None if state is None else kind.deadline(state)
        if deadline is None:
            return
        pause = 1
        if deadline <= now and (
            self._journal.writable_since is None
            or isinstance(self.turns.take(kind, id, _TICK, now), Refusal)
        ):
            shard.timers.cancel((kind, id))
            pause = SECOND
        if kind.get(id) is state:  # a change has set the timer already
            self.turns.set_timer(kind, id, state, not_before=now + pause)


def _unless_failed(shard: Shard, work: Callable[[Shard, int], None], now: int) -> None:
    """A turn contains its actor's errors, so one that gets here is the runtime's own."""
    if not shard.failure:
        try:
            work(shard, now)
        except Exception as failure:
            shard.fail(failure)
