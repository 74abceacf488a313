"""A leader's work, from its claim until it is deposed or resigns. One task makes every append."""

import logging
import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress

import trio

from tocsin.persistence.cluster.entries import Codec, Entry, Sort
from tocsin.persistence.cluster.lineage import Lineage
from tocsin.persistence.cluster.ports import Fenced, Link, Replica
from tocsin.persistence.cluster.standing import Standing
from tocsin.persistence.cluster.tip import Tip
from tocsin.persistence.jetstream.errors import LinkError

log = logging.getLogger(__name__)

LEASE_SECONDS = 0.75
_PULSE_SECONDS = 0.1
_HELD_UP_SECONDS = 0.45
_PATIENCE_SECONDS = 9  # enough for the broker's own election
_RETRY_SECONDS = 0.05
_LAST_COMMITS_SECONDS = 0.03  # for requests that are under way at a handover
_TEND_SECONDS = 2
_PIECE_BYTES = 128 * 1024
_ENVELOPE_BYTES = 1024
_LEAST_LOG_BYTES = 4 * 2**20


class _Deposed(Fenced):
    pass


class Term:
    def __init__(
        self,
        link: Link,
        codec: Codec,
        replica: Replica,
        standing: Standing,
        tip: Tip,
        lineage: Lineage,
        reset_owed: str,
        snapshot_after_bytes: int | None,
    ) -> None:
        self.reset_owed = reset_owed  # whoever has reset the subscriptions clears it
        self.seeds = replica.lineage is None
        self.over = False
        self._link, self._codec, self._replica, self._standing = link, codec, replica, standing
        self._steady, self._tip, self._lineage = standing.steady, tip, lineage
        self._snapshot_after_bytes = snapshot_after_bytes
        self._renewed_at = -math.inf  # when the last acknowledged append was sent
        self._submitted: bytes | None = None
        self._in_doubt = self._serving = False
        self._resign_at = math.inf
        self._snapshot: Iterator[tuple[Sort, int, bytes]] | None = None
        self._snapshot_wanted = False
        self._snapshot_ended_at = -math.inf
        self._stirred, self._untrimmed = trio.Event(), trio.Event()
        self._scope = trio.CancelScope()

    @property
    def within_lease(self) -> bool:
        return self._steady() < self._renewed_at + LEASE_SECONDS

    @property
    def held_up(self) -> bool:
        """Whether appends are so late that signals have to wait."""
        return self._steady() > self._renewed_at + _HELD_UP_SECONDS

    def submit(self, commit: bytes) -> None:
        """One at a time. The outcome is a call of the replica's `keep`, or else of `stand_by`.

        An empty commit only renews the lease, and gets `confirm` in place of `keep`.
        """
        self._submitted = commit
        self._stirred.set()

    def serve(self) -> None:
        """The takeover is complete, and requests may come."""
        self._serving = self._resign_at == math.inf
        self._standing.takeovers += 1
        self._publish_the_lease()

    def want_snapshot(self) -> None:
        if not self._snapshot and self._steady() > self._snapshot_ended_at + _TEND_SECONDS:
            self._snapshot_wanted = True

    def resign(self) -> None:
        self._serving = False
        self._resign_at = min(self._resign_at, self._steady() + _LAST_COMMITS_SECONDS)
        self._publish_the_lease()
        self._stirred.set()

    def end(self, reason: str | None) -> None:
        """Stop leading at once, even if the task that appends is stuck in a write to the disk."""
        if not self.over:
            self.over, self._serving = True, False
            if reason:
                log.warning("this member no longer leads: %s", reason)
            self._publish_the_lease()
            self._scope.cancel()
            self._replica.stand_by(in_doubt=self._in_doubt)

    async def claim(self) -> None:
        """Raises Fenced if somebody has appended since the tip, and LinkError if in doubt."""
        entry, sent_at = self._entry(Sort.CLAIM, lineage=self._lineage), self._steady()
        after = self._tip.sequence
        await self._link.append(self._codec.encode(entry, after + 1), after)
        await self._check_the_tip()
        self._tip.read(entry)
        self._renewed_at = sent_at

    async def run(self, duties: Callable[["Term"], Awaitable[None]]) -> None:
        with self._scope:
            async with trio.open_nursery() as nursery:
                try:
                    await self._replica.keep([], self._lineage, led=True)
                    while not self._tip.base:  # without a snapshot, a new member could not join
                        await self._append_snapshot(0)
                    await trio.lowlevel.checkpoint_if_cancelled()
                    self._replica.lead(self)
                    nursery.start_soon(duties, self)
                    nursery.start_soon(self._tend_the_stream)
                    await self._append_until_resigning()
                except _Deposed as deposed:
                    self.end(str(deposed))
                except OSError as error:
                    self.end(f"its disk takes no writes: {error}")
                finally:
                    self.end(None)
        if self._resign_at < math.inf or not self._replica.disk_works:
            with suppress(_Deposed):
                await self._append(self._entry(Sort.RESIGN), patience=0)

    async def _append_until_resigning(self) -> None:
        while (now := self._steady()) < self._resign_at:
            commit, self._submitted = self._submitted, None
            if commit is not None:
                await self._commit(commit)
            if self._snapshot or self._snapshot_is_due():
                await self._append_snapshot(len(commit or b""))
            elif commit is None:
                await self._idle(now)

    async def _idle(self, now: float) -> None:
        pulse_at = self._renewed_at + _PULSE_SECONDS
        if now + 0.001 >= pulse_at:
            await self._append(self._entry(Sort.PULSE))
            return
        self._stirred = trio.Event()
        with trio.move_on_after(min(pulse_at, self._resign_at + 0.001) - now):
            await self._stirred.wait()

    async def _commit(self, commit: bytes) -> None:
        if not commit:  # only reads, which are waiting for the lease to be renewed
            await self._append(self._entry(Sort.PULSE))
            self._replica.confirm()
            return
        size = self._piece_bytes()
        *starts, last = range(0, len(commit), size)
        for start in starts:
            await self._append(self._entry(Sort.PART, start, commit[start : start + size]))
        entry, self._in_doubt = self._entry(Sort.COMMIT, last, commit[last:]), True
        await self._append(entry)
        self._lineage = self._lineage.reaching(entry.at)
        await self._replica.keep([commit], self._lineage, led=True)
        self._in_doubt = False

    def _snapshot_is_due(self) -> bool:
        # The log may grow by a snapshot's size, so snapshots are at most half of all writing.
        most = max(self._snapshot_after_bytes or _LEAST_LOG_BYTES, self._tip.snapshot_bytes)
        return self._snapshot_wanted or self._tip.weight_since_snapshot >= most

    async def _append_snapshot(self, least_bytes: int) -> None:
        """Begin or continue a snapshot. It must keep pace with commits, or it might never end."""
        if self._snapshot is None:
            self._snapshot = _in_pieces(self._replica.capture(), self._piece_bytes())
            await self._append(self._entry(Sort.SNAPSHOT_START, lineage=self._lineage))
        for sort, offset, piece in self._snapshot:
            await self._append(self._entry(sort, offset, piece))
            least_bytes -= len(piece)
            if least_bytes <= 0 and sort is Sort.SNAPSHOT_PART:
                return
        self._snapshot, self._snapshot_wanted = None, False
        self._snapshot_ended_at = self._steady()
        self._untrimmed.set()

    def _piece_bytes(self) -> int:
        return min(_PIECE_BYTES, max(self._link.largest_message - _ENVELOPE_BYTES, 1))

    def _entry(
        self, sort: Sort, offset: int = 0, data: bytes = b"", lineage: Lineage | None = None
    ) -> Entry:
        url, time = self._standing.url, self._replica.time()
        at = self._lineage.last.plus(1) if sort is Sort.COMMIT else self._lineage.last
        return Entry(sort, at, url, time, self.reset_owed, lineage, offset, data)

    async def _append(self, entry: Entry, patience: float = _PATIENCE_SECONDS) -> None:
        """The fence makes it safe to send the same message again, until the outcome is known."""
        if self.over and entry.sort is not Sort.RESIGN:
            raise _Deposed("its term has ended")
        after, sent_at, trouble = self._tip.sequence, self._steady(), None
        message, first_sent_at = self._codec.encode(entry, after + 1), sent_at
        while True:
            try:
                await self._check_the_tip()  # so as not to disturb a successor
                try:
                    await self._link.append(message, after)
                except Fenced:
                    await self._check_the_fenced(message, entry, tried_before=trouble is not None)
                    sent_at = first_sent_at
                await self._check_the_tip()
                break
            except LinkError as error:
                trouble = error
            if self._steady() - first_sent_at >= patience:
                raise _Deposed(f"the broker stores nothing: {trouble}")
            await trio.sleep(_RETRY_SECONDS)
            sent_at = self._steady()
        self._tip.read(entry)
        if entry.time:  # both sent just now, and as late as the copy
            self._replica.hear_time(entry.time, fresh=False)
            self._replica.hear_time(entry.time, fresh=True)
        if self.held_up:
            self._replica.note_delay()
        self._renewed_at = sent_at
        self._publish_the_lease()

    async def _check_the_tip(self) -> None:
        """The fence compares only sequences, and a stream that was rolled back reuses them.

        While the lease lasts no other member has written, so there is nothing to check.
        """
        if not self.within_lease and await self._tip.was_replaced(self._link, self._codec):
            raise _Deposed("the stream was rolled back, and another member has written to it")

    async def _check_the_fenced(self, message: bytes, entry: Entry, tried_before: bool) -> None:
        """Returns if an earlier try of this append was stored. Otherwise the term is over."""
        if tried_before:
            sequence = self._tip.sequence + 1
            [found] = await self._link.fetch(sequence, sequence)
            if found == message:
                return
            rival = found and self._codec.decode(found, sequence)
            # Only a rival's lineage that lacks the entry proves that it never counted.
            if not (rival and rival.lineage) or rival.lineage.holds(entry.at):
                raise _Deposed("the stream has changed under it")
        if entry.sort is Sort.COMMIT:
            self._in_doubt = False
        raise _Deposed("the stream does not end with its last entry")

    def _publish_the_lease(self) -> None:
        standing = self._standing
        was_leading = standing.leading
        standing.serves_until = self._renewed_at + LEASE_SECONDS if self._serving else -math.inf
        if standing.leading != was_leading:
            standing.announce_change()

    async def _tend_the_stream(self) -> None:
        """Purge what lies before the newest snapshot, and make up for others' purges."""
        while True:
            self._untrimmed, base, end = trio.Event(), self._tip.base, self._tip.sequence
            with suppress(LinkError):
                bounds = await self._link.bounds()
                if bounds.first < base:
                    # A purge has no fence. After a rollback it would remove a successor's entries,
                    # or go past the stream's end.
                    if bounds.last >= end and self.within_lease:
                        await self._link.trim(base)
                elif bounds.first > self._tip.base or bounds.has_holes:
                    self.want_snapshot()  # somebody else has removed entries
                await self._link.add_replicas()
            with trio.move_on_after(_TEND_SECONDS):
                await self._untrimmed.wait()


def _in_pieces(chunks: Iterator[bytes], size: int) -> Iterator[tuple[Sort, int, bytes]]:
    offset, rest = 0, bytearray()
    for chunk in chunks:
        rest += chunk
        while len(rest) > size:
            yield Sort.SNAPSHOT_PART, offset, bytes(rest[:size])
            del rest[:size]
            offset += size
    yield Sort.SNAPSHOT_END, offset, bytes(rest)
