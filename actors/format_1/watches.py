"""Keys and watches, as format 1 stored them. The keys' shapes have not changed."""

import struct
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from tocsin.actors.keys import NO_ID
from tocsin.actors.runtime.kind import to_plain
from tocsin.actors.watches.entries import HistoryEntry
from tocsin.actors.watches.history import History
from tocsin.actors.watches.runs import with_flags
from tocsin.actors.watches.status import OpenRun, PausePeriod, Status

# A history entry stored its cause, state and event as indexes into these.
_TROUBLE = ("failed", "expired", "overdue", "missed")
_CAUSES: Any = ("created", "changed", "paused", "resumed", "started", "beat", "finished", *_TROUBLE)
_STATES: Any = ("paused", *_TROUBLE, "running", "idle", "new")
_EVENTS: Any = (None, "started", "finished", *_TROUBLE, "recovered")
_RECORD = struct.Struct("<qBBBqqq")
_NO_EXIT_CODE = -(2**63)
_CUT_BYTES = 9_997  # an output this long had reached the limit, give or take a character


def _status(old: list[Any]) -> Any:
    """It had one run, without an id, and one pause. A held alarm begins its wait anew."""
    since, armed, signal, began, start, slot, failed, expired, overdue, missed, *rest = old
    paused, paused_until, _holds, announced, revision = rest
    runs = []
    if began is not None:
        run = OpenRun(NO_ID, began, start, signal, signal, slot)
        runs.append(with_flags(run, since, expired=expired, too_long=overdue))
    status = Status(
        since_ms=since,
        armed_ms=armed,
        met_ms=start or signal or armed,
        signal_ms=signal,
        runs=tuple(runs),
        slot_ms=slot,
        missed_ms=min(slot, since) if missed else None,
        failed=failed,
        expired=expired and not runs,
        pauses=(PausePeriod(None, since, paused_until),) if paused else (),
        announced=announced,
        revision=revision,
    )
    return to_plain(status)


def _entry(fields: list[Any], text: str | None) -> tuple[HistoryEntry, bytes | None]:
    output = None if text is None else text.encode()
    return replace(HistoryEntry(*fields), cut=len(output or b"") >= _CUT_BYTES), output


def _history(records: bytes, outputs: list[str | None]) -> History:
    """Both were newest first, and the outputs were those of the last failures."""
    texts, entries = iter(outputs), []
    for time, cause, state, event, revision, duration, code in _RECORD.iter_unpack(records):
        fields = [time, _CAUSES[cause], _STATES[state], _EVENTS[event], revision]
        fields += None if duration < 0 else duration, None if code == _NO_EXIT_CODE else code
        entries.append(_entry(fields, next(texts, None) if _CAUSES[cause] == "failed" else None))
    history = History()
    for entry, output in reversed(entries):
        history = history.adding(entry, output)
    return history


def _watch(old: list[Any]) -> list[Any]:
    *unchanged, status, history = old
    return [*unchanged, _status(status), to_plain(_history(*history))]


def _stepped(event: list[Any]) -> list[Any]:
    tag, at, status, fields, text = event
    entry, output = (None, None) if fields is None else _entry(fields, text)
    return [tag, at, _status(status), to_plain(entry), output]


RECORDS: dict[str, Callable[[Any], Any]] = {
    "watch.created": lambda event: [event[0], _watch(event[1])],
    "watch.stepped": _stepped,
}
PARTS: dict[str, Callable[[Any], Any]] = {
    "watch": lambda part: [[id, _watch(watch)] for id, watch in part],
}
