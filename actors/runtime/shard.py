"""A shard: the Trio task, the mailboxes and the timers that a share of the actors run on."""

import math
from collections import deque
from typing import Any

import trio

from tocsin.actors.refusals import Failed, Refusal
from tocsin.actors.runtime.batch_queue import BatchQueue
from tocsin.actors.runtime.clock import MINUTE, SECOND, Clock
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import Caller, Kind, Park, Tick
from tocsin.actors.runtime.stash import Parked
from tocsin.actors.runtime.timers import Timers
from tocsin.actors.runtime.turns import Turns

# Each queue gets this many turns in a round, so that none of them can starve another.
_TURNS_PER_ROUND = 256
# A tick costs ten times a beat, and a request waits through several rounds of every shard.
_TIMERS_PER_ROUND = 16
# Bounds how late a timer is after the clock has stepped or the machine has slept.
_LONGEST_SLEEP = MINUTE
_TICK = Tick()


class Shard:
    def __init__(self, clock: Clock, turns: Turns) -> None:
        self.mailbox: deque[tuple[Kind[Any], bytes, Any, Caller]] = deque()
        self.batches = BatchQueue()
        self.woken: deque[Parked] = deque()
        self.timers = Timers(self._set_alarm)
        self.bell = Doorbell()
        self._clock, self._turns = clock, turns
        self._alarm = trio.CancelScope()
        self._running = False
        self._failure: Exception | None = None

    async def run(self) -> None:
        self._running, self._failure = True, None
        self.bell.ring()
        try:
            while True:
                with trio.CancelScope() as self._alarm:
                    self._set_alarm()
                    while True:
                        await self.bell.wait()
                        self._round(timers_due=False)
                self._round(timers_due=True)
                if self._turns.paused:
                    await self.bell.wait()
        finally:
            self._running = False

    def hurry(self) -> None:
        """Do a round on the caller's task. A failure in it is still this shard's."""
        if self._running and self._failure is None:
            self.bell.rung = False
            try:
                self._round(timers_due=False)
            except Exception as failure:
                self._failure = failure
                self.bell.ring()

    def _set_alarm(self) -> None:
        earliest = self.timers.earliest()
        if earliest is None:
            self._alarm.deadline = math.inf
        else:
            wait = min(earliest - self._clock.now(), _LONGEST_SLEEP)
            self._alarm.deadline = trio.current_time() + wait / SECOND

    def _round(self, timers_due: bool) -> None:
        if self._failure:
            raise self._failure
        turns = self._turns
        if turns.paused:
            return
        now = self._clock.now()
        try:
            if self.mailbox:
                self._read_mail(now)
            if self.batches:
                self._run_batches(now)
            if timers_due:
                self._fire_timers(now)
            if turns.stash.stirred:
                turns.stash.wake_stirred()
            if self.woken:
                self._retry_parked(now)
        finally:
            turns.journal.settle()
        if self.mailbox or self.batches or self.woken:
            self.bell.ring()

    def _read_mail(self, now: int) -> None:
        mailbox, take, replies = self.mailbox, self._turns.take, self._turns.journal.replies
        for _ in range(min(len(mailbox), _TURNS_PER_ROUND)):
            kind, id, message, caller = mailbox.popleft()
            try:
                reply = take(kind, id, message, now)
            except BaseException:
                replies.append((caller, Failed()))
                raise
            if type(reply) is Park:
                self._park(kind, id, reply, caller)
            else:
                replies.append((caller, reply))

    def _run_batches(self, now: int) -> None:
        take, turns_left = self._turns.take, _TURNS_PER_ROUND
        while self.batches and turns_left > 0:
            messages, caller = self.batches.take()
            turns_left -= len(messages) + 1
            reply: Any = Failed()
            try:
                reply = [take(kind, id, message, now) for kind, id, message in messages]
            finally:
                self._turns.journal.replies.append((caller, reply))

    def _park(self, kind: Kind[Any], id: bytes, park: Park, caller: Caller) -> None:
        stash, replies = self._turns.stash, self._turns.journal.replies
        if caller.gone or stash.closed:
            replies.append((caller, park.otherwise))
            return
        try:
            stash.add(kind, id, park, caller)
        except Refusal as refusal:
            replies.append((caller, refusal))

    def _retry_parked(self, now: int) -> None:
        turns, stash = self._turns, self._turns.stash
        for _ in range(min(len(self.woken), _TURNS_PER_ROUND)):
            parked = self.woken.popleft()
            parked.woken = False
            if parked.caller.gone or stash.closed:
                reply = parked.park.otherwise
            else:
                reply = turns.take(parked.kind, parked.id, parked.park.message, now)
            if type(reply) is Park:
                parked.park = reply
                self.timers.set(parked, reply.until)
            else:
                stash.remove(parked)
                # Ahead of whoever woke it, who is not the one that waits for the news.
                turns.journal.replies.insert(0, (parked.caller, reply))

    def _fire_timers(self, now: int) -> None:
        for owner in self.timers.pop_due(now, _TIMERS_PER_ROUND):
            if isinstance(owner, Parked):
                owner.wake()
            else:
                self._tick(*owner, now=now)

    def _tick(self, kind: Kind[Any], id: bytes, *, now: int) -> None:
        turns, state = self._turns, kind.get(id)
        deadline = None if state is None else kind.deadline(state)
        if deadline is None:
            return
        pause = 1
        if deadline <= now and (
            turns.journal.writable_since is None
            or isinstance(turns.take(kind, id, _TICK, now), Refusal)
        ):
            self.timers.cancel((kind, id))
            pause = SECOND
        turns.set_timer(kind, id, kind.get(id), not_before=now + pause)
