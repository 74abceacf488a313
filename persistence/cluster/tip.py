"""What the entries that have been read say of the cluster."""

from tocsin.persistence.cluster.entries import ROLLED_BACK, Codec, Entry, Sort
from tocsin.persistence.cluster.lineage import Lineage, Position
from tocsin.persistence.cluster.ports import Link

# The fixed cost of reading an entry, as a number of bytes that would take as long.
_ENTRY_WEIGHT = 512


class Tip:
    def __init__(self, sequence: int = 0) -> None:
        self.sequence = sequence
        self.at: Position | None = None
        self.lineage: Lineage | None = None  # unknown after a gap, until an entry brings it
        # Where the newest whole snapshot starts, if the entries since are all there. Otherwise 0.
        self.base = 0
        self.snapshot_bytes = self.weight_since_snapshot = 0
        self.reset_owed = ""
        self.resigned = False
        self._snapshot_start = self._snapshot_offset = 0
        self._parts = bytearray()
        self._last_entry: Entry | None = None

    @property
    def in_a_snapshot(self) -> bool:
        return self._snapshot_start != 0

    async def was_replaced(self, link: Link, codec: Codec) -> bool:
        """Whether the stream now has another entry at this sequence, after a rollback."""
        [message] = await link.fetch(self.sequence, self.sequence)
        return message is not None and codec.decode(message, self.sequence) != self._last_entry

    def continues_with(self, entry: Entry) -> bool:
        return entry.sort is Sort.LOSS or entry.before == self.at

    def skip(self, *, missing: bool = False) -> None:
        """Step over a message that no member wrote, or a `missing` one that was deleted."""
        self.sequence, self._last_entry = self.sequence + 1, None
        if missing:  # it may have been the last commit; if an entry follows, that overrules this
            self.reset_owed = ROLLED_BACK

    def read(self, entry: Entry) -> bytes | None:
        """Gives the commit that the entry completes, if all its parts were there."""
        self.sequence, self._last_entry = self.sequence + 1, entry
        self.weight_since_snapshot += _ENTRY_WEIGHT
        if entry.sort is Sort.LOSS:
            self.reset_owed = ROLLED_BACK
            return None
        if entry.before != self.at:
            self.lineage, self.base, self._snapshot_start = None, 0, 0
        if entry.lineage:
            self.lineage = entry.lineage
        elif self.lineage and entry.sort is Sort.COMMIT:
            self.lineage = self.lineage.reaching(entry.at)
        self.at, self.reset_owed = entry.at, entry.reset_owed
        self.resigned = entry.sort is Sort.RESIGN
        if entry.sort is Sort.COMMIT or entry.sort is Sort.PART:
            return self._read_commit(entry)
        if entry.sort is Sort.CLAIM:
            self._snapshot_start = 0
            return b""
        self._read_snapshot(entry)
        return None

    def _read_commit(self, entry: Entry) -> bytes | None:
        self.weight_since_snapshot += len(entry.data)
        if entry.offset == 0:
            self._parts.clear()
        if entry.offset != len(self._parts):
            self.base = self._snapshot_start = 0
            return None
        self._parts += entry.data
        return bytes(self._parts) if entry.sort is Sort.COMMIT else None

    def _read_snapshot(self, entry: Entry) -> None:
        if entry.sort is Sort.SNAPSHOT_START:
            self._snapshot_start, self._snapshot_offset = self.sequence, 0
        elif entry.sort is Sort.SNAPSHOT_PART or entry.sort is Sort.SNAPSHOT_END:
            if entry.offset != self._snapshot_offset:
                self._snapshot_start = 0
            self._snapshot_offset += len(entry.data)
            if entry.sort is Sort.SNAPSHOT_END and self._snapshot_start:
                self.base, self._snapshot_start = self._snapshot_start, 0
                self.snapshot_bytes, self.weight_since_snapshot = self._snapshot_offset, 0
