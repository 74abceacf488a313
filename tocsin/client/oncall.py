"""Silences, acknowledgements, alert targets and the report."""

import uuid
from datetime import UTC, datetime
from types import NoneType
from urllib.parse import quote

from tocsin.client.calls.caller import Caller
from tocsin.client.errors import IgnoreRefusal
from tocsin.client.settings import Duration
from tocsin.client.watches import watch_path
from tocsin.wire.alerts import Acknowledge, Report, Silences, SilenceTerms, Targets, TargetStatus
from tocsin.wire.durations import to_seconds
from tocsin.wire.watches import Silence, Watch


async def silence(
    caller: Caller,
    *,
    reason: str,
    tag: str | None = None,
    watch: str | None = None,
    duration: Duration | None = None,
    start: datetime | None = None,
    until: datetime | None = None,
    cron: str | None = None,
    timezone: str | None = None,
) -> Silence:
    """Make the alerts of a watch or a tag wait: once, or for `duration` at each time of `cron`."""
    terms = SilenceTerms(
        reason=reason,
        tag=tag,
        watch=watch,
        duration=None if duration is None else to_seconds(duration),
        start=_time(start),
        until=_time(until),
        cron=cron,
        timezone=timezone,
    )
    headers = {"Idempotency-Key": uuid.uuid4().hex}
    return await caller.call("POST", "/v1/silences", Silence, terms, headers=headers)


async def list_silences(caller: Caller) -> list[Silence]:
    """Those that are not over, oldest first."""
    return (await caller.call("GET", "/v1/silences", Silences)).silences


async def delete_silence(caller: Caller, id: str) -> bool:
    """Whether there was such a silence, as the last attempt found it."""
    with IgnoreRefusal("silence_not_found"):
        await caller.call("DELETE", f"/v1/silences/{quote(id, safe='')}", NoneType)
        return True
    return False


async def acknowledge_watch(caller: Caller, name: str, note: str = "") -> Watch:
    """Stop the reminders of the trouble that the watch is in, and show who has it."""
    return await caller.call("POST", f"{watch_path(name)}/acknowledge", Watch, Acknowledge(note))


async def unacknowledge_watch(caller: Caller, name: str) -> Watch:
    """Let the reminders go on."""
    return await caller.call("DELETE", f"{watch_path(name)}/acknowledge", Watch)


async def weekly_report(caller: Caller, tag: str | None = None) -> Report:
    """The last seven days of all watches, or of those that have the tag."""
    return await caller.call("GET", "/v1/report", Report, query={"tag": tag})


async def alert_targets(caller: Caller) -> list[TargetStatus]:
    """Each target's name and kind, and how delivery to it is going."""
    return (await caller.call("GET", "/v1/alerts", Targets)).targets


def _time(time: datetime | None) -> str | None:
    return None if time is None else time.astimezone(UTC).isoformat()
