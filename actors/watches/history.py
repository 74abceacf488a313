"""A watch's last entries, packed: as objects, those of 200,000 watches would take gigabytes."""

import struct
from collections.abc import Callable, Iterator
from typing import get_args

from msgspec.structs import replace

from tocsin.actors.runtime.kind import Value
from tocsin.wire.watches import STATES, Cause, EventName, State

MOST_ENTRIES = 100
MOST_OUTPUTS = 3
_OUTPUT_OVERHEAD_BYTES = 200  # what keeping and indexing one takes, besides its text

# Snapshots hold positions in these tuples, so their order is part of the data format.
_CAUSES: tuple[Cause, ...] = get_args(Cause)
_EVENTS: tuple[EventName | None, ...] = (None, *get_args(EventName))
_RECORD = struct.Struct("<qBBBqqq")
_NO_EXIT_CODE = -(2**63)


class HistoryEntry(Value, frozen=True):
    """The last two fields describe a run that ended."""

    time_ms: int
    cause: Cause
    state: State
    event: EventName | None
    revision: int
    duration_ms: int | None = None
    exit_code: int | None = None


class History(Value, frozen=True):
    """Newest first. `outputs` belong to the newest failures, in the same order."""

    records: bytes = b""
    outputs: tuple[bytes | None, ...] = ()
    failed_ms: int = 0  # when the newest failure was

    @property
    def output_bytes(self) -> int:
        return sum(len(output) + _OUTPUT_OVERHEAD_BYTES for output in self.outputs if output)

    def adding(self, entry: HistoryEntry, output: bytes | None) -> "History":
        record = _RECORD.pack(
            entry.time_ms,
            _CAUSES.index(entry.cause),
            STATES.index(entry.state),
            _EVENTS.index(entry.event),
            entry.revision,
            -1 if entry.duration_ms is None else entry.duration_ms,
            _NO_EXIT_CODE if entry.exit_code is None else entry.exit_code,
        )
        outputs, failed_ms = self.outputs, self.failed_ms
        if entry.cause == "failed":
            outputs, failed_ms = (output, *outputs[: MOST_OUTPUTS - 1]), entry.time_ms
        records = record + self.records[: _RECORD.size * (MOST_ENTRIES - 1)]
        return History(records, outputs, failed_ms)

    def without_output(self) -> "History":
        return replace(self, outputs=())

    def moved(self, move: Callable[[int], int]) -> "History":
        """With corrected times, and the durations that follow from them."""
        records = []
        for time_ms, *middle, duration_ms, exit_code in _RECORD.iter_unpack(self.records):
            if duration_ms > 0:
                duration_ms = max(0, move(time_ms) - move(time_ms - duration_ms))
            records.append(_RECORD.pack(move(time_ms), *middle, duration_ms, exit_code))
        return History(b"".join(records), self.outputs, move(self.failed_ms))

    def entries(self) -> Iterator[tuple[HistoryEntry, bytes | None]]:
        """Each entry, with its output if it is a failure whose output is still kept."""
        outputs = iter(self.outputs)
        for record in _RECORD.iter_unpack(self.records):
            time_ms, cause, state, event, revision, duration_ms, exit_code = record
            entry = HistoryEntry(
                time_ms,
                _CAUSES[cause],
                STATES[state],
                _EVENTS[event],
                revision,
                None if duration_ms < 0 else duration_ms,
                None if exit_code == _NO_EXIT_CODE else exit_code,
            )
            yield entry, next(outputs, None) if entry.cause == "failed" else None

    def raised(self, revision: int) -> tuple[HistoryEntry, bytes | None] | None:
        """What lay behind the event with this revision, if the history still reaches it."""
        for entry, output in self.entries():
            if entry.revision == revision and entry.event is not None:
                return entry, output
        return None
