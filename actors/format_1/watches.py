"""Keys and watches, as format 1 stored them. The keys' shapes have not changed."""

from collections.abc import Callable
from typing import Any

from tocsin.actors.keys import NO_ID
from tocsin.actors.runtime.kind import to_plain
from tocsin.actors.watches.history import History
from tocsin.actors.watches.runs import with_flags
from tocsin.actors.watches.status import OpenRun, PausePeriod, Status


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


def _output(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


def _watch(old: list[Any]) -> list[Any]:
    *unchanged, status, (records, outputs) = old
    failures = (it.time_ms for it, _ in History(records).entries() if it.cause == "failed")
    history = History(records, tuple(map(_output, outputs)), next(failures, 0))
    return [*unchanged, _status(status), to_plain(history)]


def _stepped(event: list[Any]) -> list[Any]:
    tag, at, status, entry, output = event
    return [tag, at, _status(status), entry, _output(output)]


RECORDS: dict[str, Callable[[list[Any]], list[Any] | None]] = {
    "watch.created": lambda event: [event[0], _watch(event[1])],
    "watch.stepped": _stepped,
}
PARTS: dict[str, Callable[[Any], Any]] = {
    "watch": lambda part: [[id, _watch(watch)] for id, watch in part],
}
