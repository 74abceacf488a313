"""What happened to a watch, packed: as objects, the entries of 200,000 would take gigabytes."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, get_args

import msgspec
from msgspec.structs import astuple, replace

from tocsin.actors.keys import NO_ID, Origin
from tocsin.actors.runtime.kind import Value
from tocsin.wire.watches import STATES, Cause, EventName, State

EntryCause = Literal[Cause, "logged", "ignored"]  # the last two are pings that change nothing

# Snapshots hold positions in these tuples, so their order is part of the data format.
_CAUSES: tuple[EntryCause, ...] = get_args(EntryCause)
_EVENTS: tuple[EventName | None, ...] = (None, *get_args(EventName))
_CAUSE_AT, _STATE_AT, _EVENT_AT = (
    {word: at for at, word in enumerate(words)} for words in (_CAUSES, STATES, _EVENTS)
)
_FINISHED, _IDLE, _NEWS = _CAUSE_AT["finished"], _STATE_AT["idle"], _EVENT_AT["finished"]


class HistoryEntry(Value, frozen=True):
    time_ms: int
    cause: EntryCause
    state: State
    event: EventName | None
    revision: int
    duration_ms: int | None = None  # of a run that ended, or of the wait that an alarm ended
    # Of a run that ended.
    exit_code: int | None = None
    too_short: bool = False
    # Of a ping.
    cut: bool = False  # only the end of its output was kept
    run: str = NO_ID
    origin: Origin | None = None
    number: int = 0  # the history gives it


class PackedEntry(Value, frozen=True):
    """A HistoryEntry's fields in order, with numbers for its words and its origin in two parts."""

    time_ms: int
    cause: int
    state: int
    event: int
    revision: int
    duration_ms: int | None
    exit_code: int | None
    too_short: bool
    cut: bool
    run: str
    address: str | None
    sender: int  # see `History.senders`
    number: int

    def entry(self, origin: Origin | None) -> HistoryEntry:
        words = _CAUSES[self.cause], STATES[self.state], _EVENTS[self.event]
        rest: Any = *astuple(self)[4:-3], origin, self.number
        return HistoryEntry(self.time_ms, *words, *rest)


_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(PackedEntry).decode


def pack(entry: HistoryEntry, address: str | None, sender: int, number: int) -> bytes:
    """An entry as it is stored: under 256 bytes, since a run's id and an address are short."""
    words = _CAUSE_AT[entry.cause], _STATE_AT[entry.state], _EVENT_AT[entry.event]
    return _encode((entry.time_ms, *words, *astuple(entry)[4:-2], address, sender, number))


def pack_routine(
    time_ms: int,
    is_news: bool,
    revision: int,
    exit_code: int | None,
    address: str | None,
    sender: int,
    number: int,
) -> bytes:
    """What `pack` makes of a success that has no duration or run id, and ends in `idle`."""
    event = _NEWS if is_news else 0
    return _encode(
        (time_ms, _FINISHED, _IDLE, event, revision, None, exit_code, False, False, NO_ID,
         address, sender, number)
    )  # fmt: skip


class Packed(Value, frozen=True):
    """Records, newest first, and a byte for the size of each."""

    records: bytes = b""
    sizes: bytes = b""

    def adding(self, record: bytes, most: int) -> "Packed":
        records, sizes = self.records, self.sizes
        if len(sizes) >= most:
            records, sizes = records[: -sizes[-1]], sizes[:-1]
        return Packed(record + records, len(record).to_bytes() + sizes)

    def oldest(self) -> PackedEntry:
        return _decode(self.records[-self.sizes[-1] :])

    def without_oldest(self) -> "Packed":
        return Packed(self.records[: -self.sizes[-1]], self.sizes[:-1])

    def unpacked(self) -> Iterator[PackedEntry]:
        start = 0
        for size in self.sizes:
            yield _decode(self.records[start : start + size])
            start += size

    def moved(self, move: Callable[[int], int]) -> "Packed":
        """With corrected times, and the durations that follow from them."""
        records = []
        for record in self.unpacked():
            time_ms, took_ms = move(record.time_ms), record.duration_ms
            took_ms = took_ms and max(0, time_ms - move(record.time_ms - took_ms))
            records.append(_encode(replace(record, time_ms=time_ms, duration_ms=took_ms)))
        return Packed(b"".join(records), bytes(map(len, records)))
