"""A watch and its history as the API shows them."""

from collections.abc import Iterator
from itertools import islice
from typing import overload
from uuid import UUID

from tocsin.actors.runtime.clock import Clock
from tocsin.actors.watches.alarms import next_alarm
from tocsin.actors.watches.history import History
from tocsin.actors.watches.state import Watch
from tocsin.actors.watches.status import OpenRun
from tocsin.wire import watches as wire
from tocsin.wire.times import format_time

_RECENT_RUNS = 10


def key_text(watch: Watch) -> str:
    return str(UUID(bytes=watch.key))


def watch_view(watch: Watch, clock: Clock, *, with_key: bool) -> wire.Watch:
    rules, status = watch.rules, watch.status
    open_runs = sorted(status.runs, key=lambda run: run.began_ms)
    return wire.Watch(
        id=watch.id,
        name=watch.name,
        key=key_text(watch) if with_key else None,
        state=status.state,
        since=_time(status.since_ms, clock),
        revision=str(status.revision),
        scope=watch.scope,
        expire=_seconds(rules.expire_ms),
        retire=_seconds(rules.retire_ms),
        every=_seconds(rules.every_ms),
        cron=rules.cron,
        timezone=None if rules.cron is None else rules.timezone,
        grace=_seconds(rules.grace_ms),
        on_demand=rules.on_demand,
        remind=_seconds(rules.remind_ms),
        tags=rules.tags,
        alerts=rules.alerts,
        created_at=_time(watch.created_at, clock),
        last_signal=_time(status.signal_ms, clock),
        run_started_at=_time(open_runs[0].began_ms, clock) if open_runs else None,
        next_slot=None if status.paused else _time(status.slot_ms, clock),
        next_deadline=_time(next_alarm(rules, status), clock),
        paused_until=_time(status.paused_until_ms, clock),
        status_url=f"/status/{watch.status_id}",
        badge_url=f"/status/{watch.status_id}/badge.svg",
        runs=list(islice(_runs(watch.history.without_output(), clock), _RECENT_RUNS)),
        open_runs=tuple(_open_run(run, clock) for run in open_runs),
    )


def history_view(watch: Watch, clock: Clock, *, with_output: bool) -> wire.History:
    changes = [
        wire.Change(_time(it.time_ms, clock), it.cause, it.state, it.event, str(it.revision))
        for it, _ in watch.history.entries()
    ]
    shown = watch.history if with_output else watch.history.without_output()
    return wire.History(list(_runs(shown, clock)), changes)


def _open_run(run: OpenRun, clock: Clock) -> wire.RunInProgress:
    began, heard = _time(run.began_ms, clock), _time(run.heard_ms, clock)
    return wire.RunInProgress(run.id or None, began, heard, run.trouble or "running")


def _runs(history: History, clock: Clock) -> Iterator[wire.Run]:
    for entry, output in history.entries():
        if entry.cause in ("finished", "failed"):
            took_ms = entry.duration_ms
            yield wire.Run(
                started_at=None if took_ms is None else _time(entry.time_ms - took_ms, clock),
                ended_at=_time(entry.time_ms, clock),
                duration=_seconds(took_ms),
                outcome="failure" if entry.cause == "failed" else "success",
                exit_code=entry.exit_code,
                output=None if output is None else output.decode(),
            )


@overload
def _time(stamp: int, clock: Clock) -> str: ...
@overload
def _time(stamp: int | None, clock: Clock) -> str | None: ...
def _time(stamp: int | None, clock: Clock) -> str | None:
    return None if stamp is None else format_time(clock.to_wall(stamp))


@overload
def _seconds(milliseconds: int) -> float: ...
@overload
def _seconds(milliseconds: int | None) -> float | None: ...
def _seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000
