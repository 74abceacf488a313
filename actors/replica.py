"""The commit log of a cluster's member, and that member's copy of the cluster's state.

A leader's journal hands its commits to the term. Leader or standby, the protocol gives each
commit to `keep` once the stream has it. Every frame on the disk ends with the position that it
reaches, so memory, disk and position always agree, and a standby can keep many commits in one.
"""

import io
import logging
import math
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property, partial
from itertools import chain
from typing import Any

import cbor2
import trio

from tocsin.actors import membership
from tocsin.actors.membership import Advanced, Joined, Membership
from tocsin.actors.refusals import LeaderLost, NotLeader
from tocsin.actors.runtime.disk_log import HANG_SECONDS
from tocsin.actors.runtime.kind import SHARDS, Event, to_plain
from tocsin.actors.runtime.recovery import Records
from tocsin.actors.runtime.snapshots import Tables, capture, load_parts, snapshot_parts
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.timekeeper import Timekeeper
from tocsin.persistence.cluster.lineage import Lineage
from tocsin.persistence.cluster.term import Term
from tocsin.persistence.frames import Frame
from tocsin.persistence.manifest import NAME
from tocsin.persistence.salvage import set_aside

log = logging.getLogger(__name__)


class Replica:
    def __init__(
        self, runtime: Runtime, memberships: membership.Memberships, timekeeper: Timekeeper
    ) -> None:
        self.faults = 0
        self._runtime, self._store, self._journal = runtime, runtime.store, runtime.journal
        self._memberships, self._timekeeper = memberships, timekeeper
        self._term: Term | None = None
        self._submitted = self._open = self._failed = False
        self._writing_since = math.inf
        self._journal.log = self
        runtime.hearing.held_up = lambda: self._term is None or self._term.held_up
        runtime.stand_by(NotLeader())

    # What the journal and the runtime call.

    @property
    def current(self) -> bool:
        return self._term is not None and self._term.within_lease

    def append(self, payload: bytes) -> bool:
        if self._term:
            self._submitted = True
            self._term.submit(payload)
        else:
            self._journal.abandon(NotLeader(), NotLeader())
        return False

    async def start(self) -> None:
        """Nothing is written before the stream shows that this data belongs to the cluster."""

    async def run(self) -> None:
        await trio.sleep_forever()

    # What the protocol calls: see `ports.Replica`.

    @property
    def _membership(self) -> Membership | None:
        return self._memberships.get(membership.ID) if self._store.manifest.member else None

    @property
    def lineage(self) -> Lineage | None:
        return state.lineage if (state := self._membership) else None

    @property
    def led(self) -> bool:
        return bool((state := self._membership) and state.led and not self.restored)

    @property
    def blank(self) -> bool:
        clock = self._timekeeper.readings
        return not any(kind.count() for kind in self._runtime.kinds if kind is not clock)

    @property
    def restored(self) -> bool:
        return self._store.manifest.restored

    @property
    def disk_works(self) -> bool:
        return not self._failed and trio.current_time() - self._writing_since < HANG_SECONDS

    def time(self) -> tuple[int, int] | None:
        return self._timekeeper.time_to_share()

    def hear_time(self, time: tuple[int, int], *, fresh: bool) -> None:
        self._timekeeper.leaders.hear(*time, fresh=fresh)

    def note_delay(self) -> None:
        self._runtime.turned_away()

    def lead(self, term: Term) -> None:
        self._term = term
        self._runtime.take_charge()

    def confirm(self) -> None:
        if self._submitted:
            self._submitted = False
            # Worth gathering callers for: a commit costs as much as a hundred heartbeats.
            self._journal.written(costly=True)

    def stand_by(self, *, in_doubt: bool) -> None:
        self._term, self._submitted = None, False
        self._timekeeper.stop()
        self._runtime.stand_by(LeaderLost() if in_doubt else NotLeader())

    async def open(self) -> None:
        if not self._open:
            async with self._writing():
                await self._store.start_segment()
                if self.blank:
                    await self._store.join_cluster()
            if self._failed:
                log.warning("the disk takes writes again")
            self._open, self._failed = True, False

    async def keep(self, commits: Sequence[bytes], lineage: Lineage, *, led: bool) -> None:
        await self.open()
        mine = self.lineage
        same_term = mine is not None and mine.last.id == lineage.last.id and self.led == led
        moved: Event = Advanced(lineage.last.commits) if same_term else Joined(lineage, led)
        frame = _concatenated([*commits, cbor2.dumps(to_plain([(membership.ID, moved)]))])
        async with self._writing():
            if unfinished := self._store.append(frame):
                await unfinished()
            if self._submitted:  # its turns have been applied already
                self._runtime.replay(self._memberships, membership.ID, moved)
                self.confirm()
                return
            kind_of = self._records.kind_of
            for id, event in self._records.decode(Frame(0, frame, 0)):
                self._runtime.replay(kind_of[type(event)], id, event)
            # The mark comes last. Before this frame, a seed may hold its former cluster's lineage.
            if self.restored or not self._store.manifest.member:
                await self._store.join_cluster()

    def capture(self) -> Iterator[bytes]:
        kinds = [kind for kind in self._runtime.kinds if kind is not self._memberships]
        undo = list(self._journal.not_durable())
        shards = [capture(kinds, shard, undo) for shard in range(SHARDS)]
        return (cbor2.dumps(part) for parts in shards for part in chain(parts, [None]))

    async def install(self, snapshot: bytes, lineage: Lineage) -> None:
        await self.open()
        kinds, decoder = self._runtime.kinds, cbor2.CBORDecoder(io.BytesIO(snapshot))
        shards: list[Tables] = [{kind: {} for kind in kinds} for _ in range(SHARDS)]

        def load(shard: int) -> Iterator[Any]:
            """Fills the shard's tables, and passes each part on to be written to the disk."""
            for part in iter(decoder.decode, None):
                load_parts(shards[shard], [part])
                yield part
            if shard == membership.ID[-1] % SHARDS:
                own = {membership.ID: Membership(lineage, led=False)}
                shards[shard][self._memberships] = own
                yield from snapshot_parts({self._memberships: own})

        async with self._runtime.snapshotting, self._writing(may_take_long=True):
            at = self._store.next_frame
            await self._store.snapshot([partial(lambda n: (at, load(n)), n) for n in range(SHARDS)])
            self._runtime.install(dict(enumerate(shards)), replicated=True)

    async def set_aside(self) -> str:
        store = self._store
        async with store.lock:
            copy = partial(set_aside, store.disk, "replaced", [*store.manifest.names(), NAME])
            return str(await store.disk.offload(copy))

    @cached_property
    def _records(self) -> Records:
        return Records(self._runtime.kinds)

    @asynccontextmanager
    async def _writing(self, *, may_take_long: bool = False) -> AsyncIterator[None]:
        """A write is never left half done, and none overlaps the reload of a shard."""
        lock = self._runtime.reloading
        if lock.locked():
            await lock.acquire()
        else:
            lock.acquire_nowait()  # `acquire` would yield, and delay the replies by a round
        self._writing_since = math.inf if may_take_long else trio.current_time()
        try:
            with trio.CancelScope(shield=not may_take_long):
                yield
        except OSError:
            self.faults += not self._failed
            self._open, self._failed = False, True
            raise
        finally:
            self._writing_since = math.inf
            lock.release()


def _concatenated(arrays: Sequence[bytes]) -> bytes:
    """Join CBOR arrays into one, without decoding them. A claim's commit is empty bytes."""
    # The low five bits are a length below 24, or else say how many bytes of length follow.
    heads = {24: 2, 25: 3, 26: 5, 27: 9}
    items = [each[heads.get(each[0] & 31, 1) :] for each in arrays if each]
    return b"".join([b"\x9f", *items, b"\xff"])
