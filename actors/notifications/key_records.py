"""Idempotency records, packed: ten million of them must fit, so none is a Python object."""

import struct
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from tocsin.actors.runtime.kind import Value

KEY_BYTES = 12
RECORD = struct.Struct(f">{KEY_BYTES}s8s15sQQ")
_SIZE = RECORD.size
_PER_PAGE = 1_024
_PAGE_BYTES = _PER_PAGE * _SIZE

_BUCKETS = 2**17
_NUMBERS = 2**32
_key_at = struct.Struct(f"{KEY_BYTES}s").unpack_from
_slot = struct.Struct(">4sI").pack  # how a key begins, and its record's number


class Record(NamedTuple):
    key: bytes
    fingerprint: bytes
    event_id: bytes  # two digits to a byte
    at: int
    position: int  # in the broker's stream; 0 without a broker


class KeyRecords(Value, frozen=True):
    """One organization's records, oldest first, numbered from `first` up to `end`.

    Successive versions share their pages, on the terms that `SharedQueue` gives.
    """

    pages: tuple[bytearray, ...] = ()  # the first one holds record `first`
    first: int = 0
    end: int = 0
    # Corrections of the clock, since rewriting the records would stall the server:
    # the first record, the end, and what to add to their times.
    shifts: tuple[tuple[int, int, int], ...] = ()

    @property
    def count(self) -> int:
        return self.end - self.first

    def record(self, number: int) -> Record:
        page, offset = self._place(number)
        return Record._make(RECORD.unpack_from(page, offset))

    def time_of(self, number: int) -> int:
        shifted = sum(by for first, end, by in self.shifts if first <= number < end)
        return self.record(number).at + shifted

    def first_since(self, time: int) -> int:
        """The number of the oldest record that is no older than this; `end` if there is none."""
        return bisect_left(range(self.end), time, self.first, key=self.time_of)

    def appended(self, record: bytes) -> "KeyRecords":
        pages, offset = self.pages, self.end % _PER_PAGE * _SIZE
        if offset:
            pages[-1][offset:] = record
        else:
            # A copy of the full page is rid of the room that a bytearray keeps for growing.
            pages = (*pages[:-1], *map(bytearray, pages[-1:]), bytearray(record))
        return KeyRecords(pages, self.first, self.end + 1, self.shifts)

    def starting_at(self, first: int) -> "KeyRecords":
        pages = self.pages[first // _PER_PAGE - self.first // _PER_PAGE :]
        shifts = tuple(shift for shift in self.shifts if shift[1] > first)
        return KeyRecords(pages, first, self.end, shifts)

    def shifted(self, after: int, by: int) -> "KeyRecords":
        return replace(self, shifts=(*self.shifts, (self.first_since(after + 1), self.end, by)))

    def keys(self, first: int, end: int) -> Iterator[tuple[int, bytes]]:
        """The number and the key of each record in this range."""
        for start, packed in self.packed(first, end):
            for number, offset in enumerate(range(0, len(packed), _SIZE), start):
                yield number, packed[offset : offset + KEY_BYTES]

    def packed(self, first: int, end: int) -> Iterator[tuple[int, bytes]]:
        """The records in this range, a page at a time, each with the number of its first."""
        while first < end:
            page, offset = self._place(first)
            count = min(end - first, _PER_PAGE - first % _PER_PAGE)
            yield first, bytes(page[offset : offset + count * _SIZE])
            first += count

    def extended(self, packed: bytes) -> "KeyRecords":
        """With any number of records more, as `packed` gave them."""
        offset = self.end % _PER_PAGE * _SIZE
        full, begun = self.pages, bytearray(offset)
        if offset and full:
            full, begun = full[:-1], full[-1][:offset]
        rest = begun + packed
        pages = (rest[start : start + _PAGE_BYTES] for start in range(0, len(rest), _PAGE_BYTES))
        return replace(self, pages=(*full, *pages), end=self.end + len(packed) // _SIZE)

    def _place(self, number: int) -> tuple[bytearray, int]:
        page = number // _PER_PAGE - self.first // _PER_PAGE
        return self.pages[page], number % _PER_PAGE * _SIZE


class KeyIndex:
    """Finds a key's newest record, for eight bytes a record where a dict would take a hundred.

    A bucket is a string of slots, oldest first, that `rfind` searches. Python's `hash` picks the
    bucket: it is seeded at random, so no publisher can aim its keys at one.
    """

    def __init__(self) -> None:
        self.buckets = [b""] * _BUCKETS

    def find(self, records: KeyRecords, key: bytes) -> int | None:
        key = key[:KEY_BYTES]
        bucket = self.buckets[hash(key) % _BUCKETS]
        found = bucket.rfind(key[:4]) if bucket else -1
        while found >= 0:
            wrapped = int.from_bytes(bucket[found + 4 : found + 8])
            number = records.first + (wrapped - records.first) % _NUMBERS
            # Other keys, and other organizations' keys, may begin alike.
            if number < records.end and records.record(number).key == key:
                return number
            found = bucket.rfind(key[:4], 0, found + 3)
        return None

    def update(self, old: KeyRecords | None, new: KeyRecords | None) -> None:
        buckets = self.buckets
        if (
            old is not None
            and new is not None
            and new.first == old.first
            and new.end == old.end + 1
        ):
            (key,) = _key_at(new.pages[-1], old.end % _PER_PAGE * _SIZE)  # a publish, kept short
            buckets[hash(key) % _BUCKETS] += _slot(key, old.end % _NUMBERS)
            return
        for number, key in _only_in(old, new):
            bucket = hash(key) % _BUCKETS
            buckets[bucket] = buckets[bucket].replace(_slot(key, number % _NUMBERS), b"", 1)
        if old is not None and new is not None and new.first < old.first:
            # Forgetting is undone. These records are older than the rest, so they go in front.
            for number, key in reversed(list(_only_in(new, old))):
                bucket = hash(key) % _BUCKETS
                buckets[bucket] = _slot(key, number % _NUMBERS) + buckets[bucket]
        else:
            for number, key in _only_in(new, old):
                buckets[hash(key) % _BUCKETS] += _slot(key, number % _NUMBERS)


def _only_in(records: KeyRecords | None, other: KeyRecords | None) -> Iterator[tuple[int, bytes]]:
    if records is not None:
        first, end = (0, 0) if other is None else (other.first, other.end)
        yield from records.keys(records.first, min(first, records.end))
        yield from records.keys(max(end, records.first), records.end)
