"""A standby's work: read the stream in order, and keep what continues this member's own copy."""

import logging
import math
from collections.abc import Callable

import trio

from tocsin.persistence.cluster.entries import Codec, Entry, Sort
from tocsin.persistence.cluster.lineage import Lineage
from tocsin.persistence.cluster.ports import Link, Replica
from tocsin.persistence.cluster.tip import Tip
from tocsin.persistence.errors import StorageError

log = logging.getLogger(__name__)

_QUIET_SECONDS = 0.3  # with nothing new for this long, ask the broker where the stream ends
_FETCH_ENTRIES = 128
_FRAME_BYTES = 256 * 1024  # a few milliseconds of applying
_MOST_WAITING_BYTES = 64 * 2**20


class _Pending:
    """What has been read for the copy, and is not on its disk yet."""

    def __init__(self, lineage: Lineage | None) -> None:
        self.lineage = lineage  # what the copy's will be, once this is written
        self.commits: list[tuple[bytes, Lineage]] = []  # each with the lineage that it reaches
        self.size_bytes = 0
        self.snapshot: tuple[Lineage, bytearray] | None = None  # comes before the commits


class Follower:
    def __init__(
        self, link: Link, codec: Codec, replica: Replica, steady: Callable[[], float]
    ) -> None:
        self.tip = Tip()
        self.heard_at = steady()  # when the last entry was read, which is after it was sent
        self.discarding = False  # the copy has commits that the cluster went on without
        self._link, self._codec, self._replica, self._steady = link, codec, replica, steady
        self._pending = _Pending(None)
        self._waiting: dict[int, Entry | None] = {}  # by sequence; None if no member wrote it
        self._waiting_bytes = 0
        self._arrived, self._resigned = trio.Event(), trio.Event()
        self._end = 0  # the last sequence that is known to exist
        # Where the stream ended when reading began from its start. None: begin there again.
        self._scanning_to: int | None = None
        self._short_since = math.inf  # since when the stream has ended before the tip
        self._must_look = True

    @property
    def in_step(self) -> bool:
        lineage = self._replica.lineage
        return lineage is not None and lineage.last == self.tip.at

    @property
    def needs_snapshot(self) -> bool:
        """The whole stream has been read, and did not bring the copy up to the tip."""
        at_the_end = self._scanning_to is not None and self.tip.sequence >= self._end
        lineage = self._pending.lineage
        return (
            at_the_end and not self.tip.in_a_snapshot and self.tip.at != (lineage and lineage.last)
        )

    def offer(self, sequence: int, entry: Entry | None) -> None:
        """An entry that has just been stored. Any that is dropped here is fetched later."""
        if sequence <= self.tip.sequence:
            return
        if not self._waiting or self._waiting_bytes > _MOST_WAITING_BYTES:
            self._waiting.clear()
            self._waiting_bytes = 0
        self._waiting[sequence] = entry
        self._waiting_bytes += 512 + len(entry.data if entry else b"")
        self._end = max(self._end, sequence)
        self._arrived.set()
        if entry and entry.sort is Sort.RESIGN:
            self._resigned.set()

    async def gather(self, seconds: float) -> None:
        """Let entries collect, so that one sync stores many. A resignation ends the wait."""
        with trio.move_on_after(seconds):
            await self._resigned.wait()
            self._resigned = trio.Event()

    async def wait_for_news(self, seconds: float) -> None:
        self._arrived = trio.Event()
        if self._end <= self.tip.sequence:
            with trio.move_on_after(seconds):
                await self._arrived.wait()

    def resume(self) -> None:
        """Follow again after this member's own appends, which moved the tip and the copy."""
        self._pending, self._must_look = _Pending(self._replica.lineage), True
        self._waiting = {at: each for at, each in self._waiting.items() if at > self.tip.sequence}

    def start_over(self) -> None:
        self._scanning_to = None

    async def catch_up(self) -> None:
        """Read and keep all that the stream is known to have. Raises LinkError and OSError."""
        if self._must_look or self._steady() - self.heard_at > _QUIET_SECONDS:
            await self._look()
        while True:
            sequence = self.tip.sequence + 1
            if self._scanning_to is None:
                await self._look()
            elif sequence in self._waiting:
                if self._take(self._waiting.pop(sequence)):
                    await self._keep()
            elif sequence <= self._end:
                await self._fetch(sequence)
            else:
                break
        if not self._pending.snapshot:
            await self._keep()
        await self._judge_the_copy()

    async def _look(self) -> bool:
        """Find where the stream starts and ends. Gives whether entries are missing in between."""
        bounds, tip = await self._link.bounds(), self.tip
        replaced = tip.sequence >= bounds.first and await tip.was_replaced(self._link, self._codec)
        now = self._steady()
        self._end, self._must_look = bounds.last, False
        # A broker that has just taken over the stream may be behind for a moment.
        self._short_since = min(self._short_since, now) if self._end < tip.sequence else math.inf
        rolled_back = replaced or now - self._short_since >= _QUIET_SECONDS
        if self._scanning_to is None or rolled_back or bounds.first > tip.sequence + 1:
            self.tip, self.heard_at = Tip(max(bounds.first - 1, 0)), now
            self._scanning_to, self._short_since = self._end, math.inf
            self._waiting.clear()
            self._drop_the_pending()
        return bounds.has_holes

    async def _fetch(self, first: int) -> None:
        last = min(self._end, first + _FETCH_ENTRIES - 1)
        last = next((each - 1 for each in range(first, last + 1) if each in self._waiting), last)
        messages = await self._link.fetch(first, last)
        for sequence, message in enumerate(messages, first):
            if message is not None:
                self._waiting[sequence] = self._codec.decode(message, sequence)
        if messages[0] is None:
            tip = self.tip
            if await self._look() and self.tip is tip and first <= self._end:
                log.warning("entry %d has been deleted from the cluster's stream", first)
                tip.skip(missing=True)
                self.heard_at = self._steady()

    def _take(self, entry: Entry | None) -> bool:
        """Read the next entry. Gives whether what is pending should now be written."""
        tip, self.heard_at = self.tip, self._steady()
        if entry is None:
            tip.skip()
            return False
        continues = tip.continues_with(entry)
        if not (continues or entry.lineage) and tip.sequence >= (self._scanning_to or 0):
            self.start_over()  # the stream was rolled back, and has grown again unseen
            return False
        commit = tip.read(entry)
        if self._pending.snapshot and not (tip.in_a_snapshot or entry.sort is Sort.SNAPSHOT_END):
            self._drop_the_pending()  # it will never be whole
        if entry.sort is Sort.SNAPSHOT_START and entry.lineage:
            self._consider_snapshot(entry.lineage)
        pending = self._pending
        if pending.lineage is None:
            return False
        if commit is not None and entry.before == pending.lineage.last:
            pending.lineage = entry.lineage or pending.lineage.reaching(entry.at)
            pending.commits.append((commit, pending.lineage))
            pending.size_bytes += len(commit)
        if entry.time and entry.at == pending.lineage.last:
            self._replica.hear_time(entry.time, fresh=False)
        if pending.snapshot is None:
            return pending.size_bytes >= _FRAME_BYTES
        if entry.sort in (Sort.SNAPSHOT_PART, Sort.SNAPSHOT_END):
            if entry.offset != len(pending.snapshot[1]) or not continues:
                self._drop_the_pending()
                return False
            pending.snapshot[1].extend(entry.data)
        return entry.sort is Sort.SNAPSHOT_END

    def _consider_snapshot(self, theirs: Lineage) -> None:
        if self._pending.snapshot:
            self._drop_the_pending()
        mine = self._pending.lineage
        if mine is None:
            wanted = self._replica.blank or self.discarding
        else:
            behind = mine.last != theirs.last and theirs.holds(mine.last)
            wanted = behind and mine.cluster == theirs.cluster
        if wanted:
            self._pending = _Pending(theirs)
            self._pending.snapshot = theirs, bytearray()

    def _drop_the_pending(self) -> None:
        self._pending = _Pending(None if self.discarding else self._replica.lineage)

    async def _keep(self) -> None:
        pending = self._pending
        if pending.snapshot:
            lineage, data = pending.snapshot
            await self._replica.install(bytes(data), lineage)
            log.info("loaded the cluster's snapshot of %d bytes", len(data))
            self.discarding = False
        frame, size_bytes = [], 0
        for commit, lineage in pending.commits:
            frame.append(commit)
            size_bytes += len(commit)
            if size_bytes >= _FRAME_BYTES or lineage is pending.lineage:
                await self._replica.keep(frame, lineage, led=False)
                await trio.lowlevel.checkpoint()
                frame, size_bytes = [], 0
        self._pending = _Pending(pending.lineage)

    async def _judge_the_copy(self) -> None:
        """Refuse a foreign copy, and discard one that has parted from the cluster's lineage.

        That waits until the stream has a whole snapshot, which can take the copy's place.
        """
        mine, theirs = self._replica.lineage, self.tip.lineage
        if theirs is None or not self.tip.base or self.discarding:
            return
        if mine is None or mine.cluster != theirs.cluster:
            if not self._replica.blank:
                raise StorageError(
                    "the data directory holds data that is not this cluster's, or that was changed"
                    " outside it, and is left as it is; to join, give this member an empty one"
                )
        elif not (mine.holds(theirs.last) or theirs.holds(mine.last)):
            await self._discard(mine, theirs)

    async def _discard(self, mine: Lineage, theirs: Lineage) -> None:
        if not theirs.was_reset_since(mine):
            await self._link.append(self._codec.encode(Entry(Sort.LOSS, mine.last), None), None)
        log.warning(
            "the broker took back commits that this member has, and the cluster went on without"
            " them: subscriptions must reset. This member's data is copied to %s, and replaced",
            await self._replica.set_aside(),
        )
        self.discarding = True
        self.start_over()
