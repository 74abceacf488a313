"""A watch's last entries, packed: as objects, those of 200,000 watches would take gigabytes."""

import struct
from collections.abc import Iterator
from typing import get_args

from msgspec import Struct

from tocsin.actors.watches.machine import Entry
from tocsin.wire.watches import STATES, Cause, EventName

MOST_ENTRIES = 100
MOST_OUTPUTS = 3

# Snapshots hold positions in these tuples, so their order is part of the data format.
_CAUSES: tuple[Cause, ...] = get_args(Cause)
_EVENTS: tuple[EventName | None, ...] = (None, *get_args(EventName))
_RECORD = struct.Struct("<qBBBqqq")
_NO_EXIT_CODE = -(2**63)


class History(Struct, frozen=True, array_like=True, gc=False):
    """Newest first. `outputs` belong to the newest failures, in the same order."""

    records: bytes = b""
    outputs: tuple[str | None, ...] = ()

    def adding(self, entry: Entry, output: str | None) -> "History":
        record = _RECORD.pack(
            entry.time_ms,
            _CAUSES.index(entry.cause),
            STATES.index(entry.state),
            _EVENTS.index(entry.event),
            entry.revision,
            -1 if entry.duration_ms is None else entry.duration_ms,
            _NO_EXIT_CODE if entry.exit_code is None else entry.exit_code,
        )
        outputs = self.outputs
        if entry.cause == "failed":
            outputs = (output, *outputs[: MOST_OUTPUTS - 1])
        return History(record + self.records[: _RECORD.size * (MOST_ENTRIES - 1)], outputs)

    def entries(self) -> Iterator[tuple[Entry, str | None]]:
        """Each entry, with its output if it is a failure whose output is still kept."""
        outputs = iter(self.outputs)
        for record in _RECORD.iter_unpack(self.records):
            time_ms, cause, state, event, revision, duration_ms, exit_code = record
            entry = Entry(
                time_ms,
                _CAUSES[cause],
                STATES[state],
                _EVENTS[event],
                revision,
                None if duration_ms < 0 else duration_ms,
                None if exit_code == _NO_EXIT_CODE else exit_code,
            )
            yield entry, next(outputs, None) if entry.cause == "failed" else None

    def raised(self, revision: int) -> tuple[Entry, str | None] | None:
        """What lay behind the event with this revision, if the history still reaches it."""
        for entry, output in self.entries():
            if entry.revision == revision and entry.event is not None:
                return entry, output
        return None
