"""Watches, their histories and their silences, as the API shows them."""

from functools import partial
from itertools import islice
from typing import overload

from tocsin.actors.alerts.silences import Silence
from tocsin.actors.assembly import Actors
from tocsin.actors.keys import Origin
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.watches.alarms import next_alarm
from tocsin.actors.watches.entries import HistoryEntry
from tocsin.actors.watches.flips import DAY_MS
from tocsin.actors.watches.history import KIND_OF_PING
from tocsin.actors.watches.oncalendar import NEVER
from tocsin.actors.watches.rules import request_fields
from tocsin.actors.watches.state import Watch
from tocsin.actors.watches.status import OpenRun
from tocsin.actors.watches.wording import schedule_in_words
from tocsin.wire import watches as wire
from tocsin.wire.times import format_optional_time, format_time

_RECENT_RUNS = 10
_UPTIME_DAYS = 7, 30, 90


def key_text(watch: Watch) -> str:
    text = watch.key.hex()
    return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}"


def watch_view(
    actors: Actors, watch: Watch, *, with_secrets: bool, with_output: bool = True
) -> wire.Watch:
    """A watch as the API shows it. The only output in it is the latest failure's."""
    clock, watches = actors.runtime.clock, actors.watches
    rules, status, history, now = watch.rules, watch.status, watch.history, clock.now()
    fields = request_fields(rules, [parent.name for parent in watches.parents(watch)])
    fields["name"] = watch.name
    if not with_secrets:
        shown = partial(watches.without_keys, watch.organization)
        for name in "name", "description", "slug":
            fields[name] = fields[name] and shown(fields[name])
        for name in "tags", "depends_on", "start_keywords", "success_keywords", "failure_keywords":
            fields[name] = tuple(map(shown, fields[name]))
    open_runs = sorted(status.runs, key=lambda run: run.began_ms)
    plain = history.without_output()
    failure, output = next((history if with_output else plain).failures(), (None, None))
    deadline_ms = next_alarm(rules, status)
    waits = status.paused or (rules.wait_for_first_signal and status.signal_ms is None)
    return wire.Watch(
        **fields,
        id=watch.id,
        key=key_text(watch) if with_secrets else None,
        etag=watch.etag,
        state=status.state,
        since=_time(status.since_ms, clock),
        revision=str(status.revision),
        scope=watch.scope,
        schedule=schedule_in_words(rules),
        created_at=_time(watch.created_at, clock),
        last_signal=_time(status.signal_ms, clock),
        run_started_at=_time(open_runs[0].began_ms, clock) if open_runs else None,
        next_slot=None if waits else _coming(status.slot_ms, clock),
        next_deadline=_coming(deadline_ms, clock),
        paused_until=_time(status.paused_until_ms, clock),
        paused_until_signal=status.paused_until_signal,
        tolerated=min(status.setbacks, rules.tolerate),
        status_url=f"/status/{watch.status_id}",
        badge_url=f"/status/{watch.status_id}/badge.svg",
        runs=[_run(entry, None, clock, False) for entry, _ in islice(plain.runs(), _RECENT_RUNS)],
        open_runs=tuple(_open_run(run, clock) for run in open_runs),
        pings=history.ping_count,
        last_success=_time(history.success_ms, clock),
        last_failure=_run(failure, output, clock, with_secrets) if failure else None,
        origin=_origin(history.origin, with_secrets),
        uptime=wire.Uptime(*(history.flips.uptime(now - it * DAY_MS, now) for it in _UPTIME_DAYS)),
        alerting=_alerting(actors, watch),
    )


def history_view(watch: Watch, clock: Clock, *, with_secrets: bool) -> wire.History:
    history = watch.history
    changes = [
        wire.Change(_time(it.time_ms, clock), it.cause, it.state, it.event, str(it.revision))
        for it, _ in history.entries()
        if it.cause != "logged" and it.cause != "ignored"
    ]
    return wire.History(
        [_run(entry, output, clock, with_secrets) for entry, output in history.runs()],
        changes,
        tuple(_ping(entry, output, clock, with_secrets) for entry, output in history.pings()),
        tuple(wire.Flip(_time(at, clock), to) for at, to in history.flips.newest_first()),
    )


def _open_run(run: OpenRun, clock: Clock) -> wire.RunInProgress:
    began, heard = _time(run.began_ms, clock), _time(run.heard_ms, clock)
    return wire.RunInProgress(run.id or None, began, heard, run.trouble or "running")


def _run(entry: HistoryEntry, output: bytes | None, clock: Clock, with_secrets: bool) -> wire.Run:
    took_ms = entry.duration_ms
    return wire.Run(
        started_at=None if took_ms is None else _time(entry.time_ms - took_ms, clock),
        ended_at=_time(entry.time_ms, clock),
        duration=None if took_ms is None else took_ms / 1000,
        outcome="failure" if entry.cause == "failed" else "success",
        exit_code=entry.exit_code,
        output=output.decode() if output and with_secrets else None,
        output_cut=entry.cut,
        too_short=entry.too_short,
        number=entry.number,
        origin=_origin(entry.origin, with_secrets),
    )


def _ping(entry: HistoryEntry, output: bytes | None, clock: Clock, with_secrets: bool) -> wire.Ping:
    return wire.Ping(
        number=entry.number,
        time=_time(entry.time_ms, clock),
        kind=KIND_OF_PING[entry.cause],
        origin=_origin(entry.origin, with_secrets),
        run=entry.run or None,
        output=output.decode() if output and with_secrets else None,
        output_cut=entry.cut,
    )


def _origin(origin: Origin | None, with_secrets: bool) -> wire.Origin | None:
    if origin is None or not with_secrets:
        return None
    return wire.Origin(origin.address, origin.method, origin.agent, origin.scheme)


def _coming(stamp: int | None, clock: Clock) -> str | None:
    """A time to come, as text; None if there is none, or the calendar has run out."""
    return _time(stamp, clock) if stamp and clock.to_wall(stamp) < NEVER else None


@overload
def _time(stamp: int, clock: Clock) -> str: ...
@overload
def _time(stamp: int | None, clock: Clock) -> str | None: ...
def _time(stamp: int | None, clock: Clock) -> str | None:
    return None if stamp is None else format_time(clock.to_wall(stamp))


def _alerting(actors: Actors, watch: Watch) -> wire.Alerting:
    handling = actors.handlings.of(watch.id)
    obstacles = actors.handlings.obstacles(watch, actors.runtime.clock.now())
    taken = handling.acknowledgement
    shown = partial(actors.watches.without_keys, watch.organization)
    return wire.Alerting(
        targets=tuple(each.name for each in actors.targets.told_of(watch)),
        acknowledged=wire.Acknowledgement(
            taken.by.subject, format_time(taken.at), taken.note or None
        )
        if taken
        else None,
        silences=tuple(silence_view(actors, each) for each in obstacles.silences),
        waiting_on=tuple(shown(each.name) for each in obstacles.parents),
        withheld=handling.wait is not None and handling.wait.alerted != watch.status.announced,
    )


def silence_view(actors: Actors, silence: Silence) -> wire.Silence:
    terms, again, wall = silence.terms, silence.terms.recurrence, actors.runtime.clock.wall()
    watch = actors.watches.with_id(terms.watch or "")
    opens, closes = terms.window(wall) or (None, None)
    shown = partial(actors.watches.without_keys, silence.organization)
    return wire.Silence(
        id=silence.id,
        tag=terms.tag and shown(terms.tag),
        watch=shown(watch.name) if watch else None,
        start=format_time(terms.start or silence.created_at),
        until=format_optional_time(terms.end),
        cron=again.cron if again else None,
        timezone=again.timezone if again else None,
        duration=again.duration_ms / 1000 if again else None,
        reason=terms.reason,
        author=silence.by.subject,
        created_at=format_time(silence.created_at),
        active=opens is not None and opens <= wall,
        opens_at=None if opens is None else format_time(opens or silence.created_at),
        closes_at=format_optional_time(closes),
    )
