"""A watch's open runs, and the runs that ended so lately that a signal for one is a retry."""

import struct
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from tocsin.actors.notifications.names import digest
from tocsin.actors.runtime.kind import Value
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.status import OpenRun, Status

MOST_OPEN = 100
MOST_ENDED = 256

Runs = tuple[OpenRun, ...]

_ENDED = struct.Struct("<8sq?")  # the id's digest, until when it is spent, and whether it failed
_UUID_LENGTH = 36


def retry_window_ms(id: str) -> int:
    """How long after a run's last signal another may be a retry. A short id may be used again."""
    return 600_000 if len(id) == _UUID_LENGTH else 30_000


def with_run(runs: Runs, changed: OpenRun) -> Runs:
    if len(runs) == 1:
        return (changed,)
    return tuple([changed if run.id == changed.id else run for run in runs])


def with_flags(run: OpenRun, now_ms: int, **changes: Any) -> OpenRun:
    """Change a run's flags of trouble, and keep `alarm_ms` in step with them."""
    run = replace(run, **changes)
    return replace(run, alarm_ms=(run.alarm_ms or now_ms) if run.trouble else None)


def heard(run: OpenRun, now_ms: int) -> OpenRun:
    if not (run.expired or run.silent):
        return replace(run, heard_ms=now_ms)
    return with_flags(run, now_ms, heard_ms=now_ms, alive_ms=now_ms, expired=False, silent=False)


def with_room(runs: Runs, most: int) -> Runs:
    """Forget the run that has been silent longest, but never the one that the alarm rests on."""
    if len(runs) < most:
        return runs
    kept = next((run for run in runs if run.trouble), runs[0])
    dropped = min((run for run in runs if run is not kept), key=lambda run: run.heard_ms)
    return tuple(run for run in runs if run is not dropped)


def outlive(
    rules: Rules, status: Status, id: str, began_ms: int, now_ms: int, listening_ms: int
) -> Status:
    """The run with this id has succeeded: earlier ones may be given up, now or later."""

    def is_earlier(run: OpenRun) -> bool:
        return run.id != id and run.latest_start_ms <= began_ms

    if not any(map(is_earlier, status.runs)):
        return status
    runs = tuple(
        replace(run, outlived=True) if is_earlier(run) else run
        for run in status.runs
        if not (is_earlier(run) and _is_dead(rules, status, run, now_ms, listening_ms, 0))
    )
    return replace(status, runs=runs)


def without_the_dead(rules: Rules, status: Status, now_ms: int, listening_ms: int) -> Status:
    """Give up the outlived runs whose alarm has stood long enough to be seen."""
    for run in status.runs:
        if run.outlived and _is_dead(rules, status, run, now_ms, listening_ms, rules.dead_after_ms):
            status = replace(status, runs=tuple(it for it in status.runs if it is not run))
    return status


def _is_dead(
    rules: Rules, status: Status, run: OpenRun, now_ms: int, listening_ms: int, alarm_age_ms: int
) -> bool:
    """Whether to give up a silent run: after its alarm, or if a pause or break explains it."""
    if now_ms - run.heard_ms < rules.dead_after_ms:
        return False
    if run.alarm_ms is not None:
        return now_ms - run.alarm_ms >= alarm_age_ms
    return status.paused or run.heard_ms < max(status.armed_ms, listening_ms)


class Ending(Value, frozen=True):
    run: str
    failed: bool


class EndedRuns(Value, frozen=True):
    """The runs with ids whose retry window is open. Packed, and newest first."""

    records: bytes = b""

    def adding(self, ending: Ending, now_ms: int) -> "EndedRuns":
        records = self.records[: _ENDED.size * (MOST_ENDED - 1)]
        while records and _ENDED.unpack(records[-_ENDED.size :])[1] <= now_ms:
            records = records[: -_ENDED.size]
        until_ms = now_ms + retry_window_ms(ending.run)
        return EndedRuns(_ENDED.pack(digest(ending.run, size=8), until_ms, ending.failed) + records)

    def ending(self, id: str, now_ms: int) -> Ending | None:
        if not (id and self.records):
            return None
        wanted = digest(id, size=8)
        for found, until_ms, failed in _ENDED.iter_unpack(self.records):
            if found == wanted:
                return Ending(id, failed) if now_ms < until_ms else None
        return None

    def moved(self, move: Callable[[int], int]) -> "EndedRuns":
        records = _ENDED.iter_unpack(self.records)
        return EndedRuns(b"".join(_ENDED.pack(id, move(ms), failed) for id, ms, failed in records))
