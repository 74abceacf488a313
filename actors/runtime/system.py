"""The runtime as the rest of the program sees it: start it, send to it, stop it."""

import logging
from collections.abc import AsyncIterator, Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import trio

from tocsin.actors.refusals import NotLeader, Refusal, Unavailable
from tocsin.actors.runtime.batch_queue import Batch, Slices
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.disk_log import DiskLog
from tocsin.actors.runtime.hearing import Hearing
from tocsin.actors.runtime.kind import SHARDS, Addressed, Caller, Kind, Message, Overwrite
from tocsin.actors.runtime.recovery import recover
from tocsin.actors.runtime.scheduler import Scheduler
from tocsin.actors.runtime.snapshots import SnapshotPolicy, Tables, capture
from tocsin.actors.runtime.supervisor import Child, Supervisor
from tocsin.persistence.store import Store

log = logging.getLogger(__name__)

_Found = TypeVar("_Found")

MAILBOX_MESSAGES = 16_384
BATCHED_MESSAGES = 128_000  # waiting, from one sender


@dataclass(frozen=True)
class RuntimeStatistics:
    actors: Mapping[str, int]
    mailboxes: Sequence[int]
    batches: int
    parked: int
    timers: int
    actor_restarts: int
    task_restarts: Mapping[str, int]
    storage_faults: int


class Awaited:
    """A caller that is a task."""

    def __init__(self) -> None:
        self.gone = False
        self._answered = trio.Event()
        self._reply: Any = None

    def answer(self, reply: Any) -> None:
        self._reply = reply
        self._answered.set()

    async def reply(self) -> Any:
        await self._answered.wait()
        if isinstance(self._reply, Refusal):
            raise self._reply
        return self._reply


class Runtime:
    """No reply leaves before all the state that it could show is durable."""

    def __init__(self, store: Store, clock: Clock, snapshot_after_bytes: int | None = None) -> None:
        self.store, self.clock = store, clock
        self.kinds: list[Kind[Any]] = []
        self.supervisor, self.hearing = Supervisor(), Hearing(clock)
        self._scheduler = scheduler = Scheduler(clock)
        self.round_after, self.next_round_takes = scheduler.round_after, scheduler.next_round_takes
        self.shards, self._turns, self._stash = scheduler.shards, scheduler.turns, scheduler.stash
        self.journal, self.replay = self._turns.journal, self._turns.replay
        self.journal.log = DiskLog(store, clock, self.hearing, self.journal)  # or a Replica
        # Held to write snapshots, and to reload a shard from the disk.
        self.snapshotting, self.reloading, self._rebuilding = trio.Lock(), trio.Lock(), trio.Lock()
        self._snapshots = SnapshotPolicy(store, self.kinds, self.snapshot, snapshot_after_bytes)

    def send(self, kind: Kind[Any, Message], id: bytes, message: Message, caller: Caller) -> None:
        mailbox = self.shards[id[-1] % SHARDS].mailbox
        if not mailbox:
            self._scheduler.wake()
        elif len(mailbox) >= MAILBOX_MESSAGES:
            self.turned_away()
            raise _overloaded()
        mailbox.append((kind, id, message, caller))

    def send_all(
        self, messages: Sequence[Addressed], caller: Caller, sender: Hashable = None
    ) -> None:
        """A turn for each, in order and in one commit; the reply lists theirs. None may park.

        One sender's batches are handled in the order in which they were sent. Those of no sender
        are never refused, so they must come from a task that waits for each reply.
        """
        self.send_slices(Slices(messages, len(messages), tuple), caller, sender)

    def send_slices(self, slices: Slices, caller: Caller, sender: Hashable) -> None:
        """As `send_all`, but other turns and commits may come between two slices.

        So a batch that is refused as a whole may have been carried out in part.
        """
        batches = self._scheduler.batches
        if sender is not None and batches.messages_from(sender) >= BATCHED_MESSAGES:
            raise _overloaded()
        batches.put(sender, Batch(slices, caller))
        self._scheduler.wake()

    def send_ahead(self, messages: Sequence[Addressed], caller: Caller) -> None:
        """As `send_all`, but the turns are taken before this returns, ahead of all that wait."""
        if self._scheduler.paused:
            raise _overloaded()
        reply = self._scheduler.take_all(messages, self.clock.now())
        self.journal.next.replies.append((caller, reply))
        self._scheduler.wake()

    async def ask(self, kind: Kind[Any, Message], id: bytes, message: Message) -> Any:
        """Send, and return the reply or raise the Refusal. Cancelling undoes nothing."""
        caller = Awaited()
        self.send(kind, id, message, caller)
        try:
            return await caller.reply()
        finally:
            self.abandon(caller)

    async def ask_all(self, messages: Sequence[Addressed]) -> list[Any]:
        caller = Awaited()
        self.send_all(messages, caller)
        replies: list[Any] = await caller.reply()
        return replies

    async def tell_many(self, messages: Sequence[Addressed]) -> None:
        """Any number of messages, a slice to a commit. Raises the first Refusal."""
        for start in range(0, len(messages), 256):
            for reply in await self.ask_all(messages[start : start + 256]):
                if isinstance(reply, Refusal):
                    raise reply

    async def read(self, look: Callable[[], _Found]) -> _Found:
        """What `look` finds in the actors' states, once that is durable; a Refusal if it is undone.

        This is the one way to read outside a turn.
        """
        try:
            return look()
        finally:
            await self.barrier()

    async def barrier(self) -> None:
        """Return once what was read since the last `await` is durable; raise if it was undone."""
        caller = Awaited()
        self.journal.next.replies.append((caller, None))
        self.journal.commit()
        await caller.reply()

    async def within_the_lease(self) -> None:
        """Await this just before acting on the world. Only a cluster's leader may have to wait."""
        while not self.journal.log.current:
            await self.barrier()

    def abandon(self, caller: Caller) -> None:
        """The caller has left: its message takes nothing if it is parked, and will not park."""
        caller.gone = True
        if parked := self._stash.by_caller.get(caller):
            self._stash.wake(parked)

    def parked_at(self, id: bytes) -> int:
        return self._stash.count(id)

    def wake_parked(self) -> None:
        """Have every parked message decided again, because something outside has changed."""
        self._stash.wake_all()

    def stop_parking(self) -> None:
        self._stash.closed = True
        self._stash.wake_all(dismiss=True)

    def move_clock(self, by: int) -> None:
        """Correct the server's time. Follow it with `ask_deadlines_again`."""
        self.clock.move(by)
        self.hearing.note_break()
        if self.journal.writable_since is not None:
            self.journal.writable_since = self.clock.now()
        self._stash.wake_all(dismiss=True)
        self._scheduler.wake()

    def stand_by(self, in_flight: Refusal) -> None:
        """Another member may lead: undo what is not durable, and refuse all until `take_charge`."""
        self._scheduler.standing_by, self._scheduler.fires_timers = True, False
        self.journal.abandon(in_flight, NotLeader())
        self._stash.wake_all(dismiss=True)

    def take_charge(self) -> None:
        self._scheduler.standing_by = False
        self.journal.writable_since = self.clock.now()

    def start_timers(self) -> None:
        """For a new leader, once its clock is set."""
        self._scheduler.fires_timers = True
        self._scheduler.wake()

    def date_commits_with(self, message: Callable[[], Addressed]) -> None:
        """Handle this message in a commit of each second that has any, and at a clean stop."""
        self._scheduler.dating = message

    async def ask_deadlines_again(self) -> None:
        """For when the clock has changed under them."""
        for kind in self.kinds:
            if kind.has_deadline:
                async for states in kind.in_slices():
                    for id, state in states:
                        self._turns.set_timer(kind, id, state)

    @property
    def writable_since(self) -> int | None:
        """When the present run of accepting writes began; None while they are refused."""
        return self.journal.writable_since

    @property
    def may_lose_last_commit(self) -> bool:
        """Until a process has been able to write, a power cut can take back the last commit that
        it found. Nobody may get a position of that commit's: another event could get it later.
        """
        return self.journal.writable_since is None and self.store.last_frame_in_doubt

    @property
    def listening_since(self) -> int:
        """Since when signals could land without a break. Silence before then proves nothing."""
        return max(self.writable_since or self.clock.now(), self.hearing.last_break())

    def turned_away(self) -> None:
        """Note that a signal may just have been refused."""
        self.hearing.note_break()

    @asynccontextmanager
    async def running(self, kinds: Sequence[Kind[Any]], timers: bool = True) -> AsyncIterator[None]:
        """Load the actors and run them. A block that ends without an error seals the log."""
        self.kinds += kinds
        self._scheduler.fires_timers &= timers
        self.install(recover(kinds, self.store, self.store.replay(), range(SHARDS)))
        children = [
            Child("journal", self.journal.log.run, most_restarts=0),
            Child("gathering", self.journal.end_gatherings, most_restarts=0),
            Child("scheduler", self._scheduler.run, most_restarts=0),
            Child("spare segments", self.store.keep_a_spare),
            *(
                Child(f"shard {number}", shard.raise_its_failure, partial(self._rebuild, number))
                for number, shard in enumerate(self.shards)
            ),
            Child("snapshots", self._snapshots.run),
        ]
        try:
            await self.journal.log.start()
            self._scheduler.resume()
            async with self.supervisor.running(children):
                yield
                self._scheduler.date(self.clock.now())
                await self._pause()
            if self.journal.log.disk_works and self.store.appending:
                try:
                    await self.store.seal()
                except OSError as error:
                    log.warning("the log could not be sealed, which loses nothing: %s", error)
        finally:
            self.store.close()

    async def _pause(self) -> None:
        """Take no more turns, and wait until memory and disk agree."""
        self._scheduler.paused = True
        with suppress(Refusal):
            await self.barrier()

    async def _rebuild(self, shard: int) -> None:
        """Replace a failed shard's states with those on disk. All wait: turns cross shards."""
        async with self._rebuilding:
            try:
                await self._pause()
                async with self.reloading, self.store.lock:
                    read = partial(recover, self.kinds, self.store, self.store.reread(), [shard])
                    self.install(await self.store.disk.offload(read))
                self.shards[shard].failure = None
            finally:
                self._scheduler.resume()
        self._stash.wake_all()

    def install(self, shards: Mapping[int, Tables], *, replicated: bool = False) -> None:
        """Replace these shards' states. All the old go first: a key may have changed watches."""
        put = self._turns.replay if replicated else self._turns.change
        for kind in self.kinds:
            if not (kind.has_lookups or kind.has_followers):
                for shard, tables in shards.items():
                    kind.tables[shard] = tables[kind]
                continue
            for id in [id for shard in shards for id in kind.tables[shard]]:
                put(kind, id, Overwrite(None))
            for tables in shards.values():
                for id, state in tables[kind].items():
                    put(kind, id, Overwrite(state))

    async def snapshot(self) -> None:
        """Write every shard's snapshot, and drop the segments that they make needless."""

        def capture_shard(shard: int) -> tuple[int, Iterator[Any]]:
            return self.store.next_frame, capture(self.kinds, shard, self.journal.not_durable())

        async with self.snapshotting:
            await self.store.snapshot([partial(capture_shard, shard) for shard in range(SHARDS)])

    def statistics(self) -> RuntimeStatistics:
        return RuntimeStatistics(
            actors={kind.name: kind.count() for kind in self.kinds},
            mailboxes=[len(shard.mailbox) for shard in self.shards],
            batches=len(self._scheduler.batches),
            parked=len(self._stash.by_caller),
            timers=sum(len(shard.timers) for shard in self.shards),
            actor_restarts=self._turns.actor_restarts,
            task_restarts=dict(self.supervisor.restarts),
            storage_faults=self.journal.log.faults,
        )


def _overloaded() -> Unavailable:
    return Unavailable("overloaded", "the server's mailboxes are full; try again shortly")
