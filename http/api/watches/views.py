"""A watch and its history as the API shows them."""

from collections.abc import Iterator
from itertools import islice
from typing import overload
from uuid import UUID

from tocsin.actors.watches.history import History
from tocsin.actors.watches.state import Watch
from tocsin.actors.watches.status import deadline
from tocsin.wire import watches as wire
from tocsin.wire.times import format_optional_time, format_time

_RECENT_RUNS = 10


def key_text(watch: Watch) -> str:
    return str(UUID(bytes=watch.key))


def watch_view(watch: Watch, *, with_key: bool) -> wire.Watch:
    rules, status = watch.rules, watch.status
    return wire.Watch(
        id=watch.id,
        name=watch.name,
        key=key_text(watch) if with_key else None,
        state=status.state,
        since=format_time(status.since_ms),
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
        created_at=format_time(watch.created_at),
        last_signal=format_optional_time(status.signal_ms),
        run_started_at=format_optional_time(status.run_ms),
        next_slot=None if status.paused else format_optional_time(status.slot_ms),
        next_deadline=None if status.paused else format_optional_time(deadline(rules, status)),
        paused_until=format_optional_time(status.paused_until_ms),
        status_url=f"/status/{watch.status_id}",
        badge_url=f"/status/{watch.status_id}/badge.svg",
        runs=list(islice(_runs(History(watch.history.records)), _RECENT_RUNS)),
    )


def history_view(watch: Watch, *, with_output: bool) -> wire.History:
    changes = [
        wire.Change(format_time(it.time_ms), it.cause, it.state, it.event, str(it.revision))
        for it, _ in watch.history.entries()
    ]
    shown = watch.history if with_output else History(watch.history.records)
    return wire.History(list(_runs(shown)), changes)


def _runs(history: History) -> Iterator[wire.Run]:
    for entry, output in history.entries():
        if entry.cause in ("finished", "failed"):
            took_ms = entry.duration_ms
            yield wire.Run(
                started_at=None if took_ms is None else format_time(entry.time_ms - took_ms),
                ended_at=format_time(entry.time_ms),
                duration=_seconds(took_ms),
                outcome="failure" if entry.cause == "failed" else "success",
                exit_code=entry.exit_code,
                output=output,
            )


@overload
def _seconds(milliseconds: int) -> float: ...
@overload
def _seconds(milliseconds: int | None) -> float | None: ...
def _seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000
