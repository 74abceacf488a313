"""Silences, acknowledgements and the report."""

import uuid
from datetime import UTC, datetime
from types import NoneType
from urllib.parse import quote

from tocsin.client.caller import Caller
from tocsin.client.errors import Refused
from tocsin.client.settings import Duration
from tocsin.client.watches import checked_name
from tocsin.wire.alerts import Acknowledge, Report, Silences, SilenceTerms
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
    key = uuid.uuid4().hex
    return await caller.call("POST", "/v1/silences", Silence, terms, idempotency_key=key)


async def list_silences(caller: Caller) -> list[Silence]:
    """Those that are not over, oldest first."""
    return (await caller.call("GET", "/v1/silences", Silences)).silences


async def delete_silence(caller: Caller, id: str) -> bool:
    """Whether there was such a silence, as the last attempt found it."""
    try:
        await caller.call("DELETE", f"/v1/silences/{quote(id, safe='')}", NoneType)
    except Refused as error:
        if error.code != "silence_not_found":
            raise
        return False
    return True


async def acknowledge_watch(caller: Caller, name: str, note: str = "") -> Watch:
    """Stop the reminders of the trouble that the watch is in, and show who has it."""
    return await caller.call("POST", _acknowledgement(name), Watch, Acknowledge(note))


async def unacknowledge_watch(caller: Caller, name: str) -> Watch:
    """Let the reminders go on."""
    return await caller.call("DELETE", _acknowledgement(name), Watch)


async def weekly_report(caller: Caller, tag: str | None = None) -> Report:
    """The last seven days of all watches, or of those that have the tag."""
    return await caller.call("GET", "/v1/report", Report, query={"tag": tag})


def _acknowledgement(name: str) -> str:
    return f"/v1/watches/{quote(checked_name(name), safe='')}/acknowledge"


def _time(time: datetime | None) -> str | None:
    return None if time is None else time.astimezone(UTC).isoformat()
