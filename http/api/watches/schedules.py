"""A schedule as the server would read it, for a form to show while it is typed."""

from datetime import datetime

import msgspec

from tocsin.actors.refusals import Invalid
from tocsin.actors.watches.oncalendar import NEVER
from tocsin.actors.watches.rules import read_rules
from tocsin.actors.watches.wording import schedule_in_words
from tocsin.actors.watches.zones import zone_named
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.watches.inputs import READER
from tocsin.http.decoding import query_of
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import watches as wire

ROUTES = Routes()

_COMING = 3
_PARAMETERS = (
    doc.query("every", wire.Expression, "A duration."),
    doc.query("cron", wire.Expression, "Five crontab fields."),
    doc.query("oncalendar", wire.Expression, "systemd's calendar expressions, one a line."),
    doc.query("timezone", wire.Zone, "The zone of `cron` or `oncalendar`; UTC by default."),
)


@ROUTES.add(
    "GET /v1/schedule",
    "explainSchedule",
    READER,
    parameters=_PARAMETERS,
    replies={200: doc.json(wire.Schedule, "Fewer times if the schedule ends sooner.")},
)
async def explain(api: Api, request: Request, member: Member) -> Response:
    """Say a schedule in words, with its next three times.

    Give one of `every`, `cron` and `oncalendar`.
    """
    values = query_of(request)
    given = {name: text for name, text in values.items() if text.strip()}
    if not given.keys() - {"timezone"}:
        raise Invalid("parameter_invalid", "give one of every, cron and oncalendar")
    time_ms = api.actors.runtime.clock.wall()
    try:
        rules = read_rules(msgspec.convert(given, wire.WatchRules), time_ms)
    except (ValueError, msgspec.ValidationError) as error:
        raise Invalid("invalid_rules", str(error)) from None
    zone, times = zone_named(rules.timezone), []
    for _ in range(_COMING):
        if (time_ms := rules.slot_after(time_ms) or NEVER) == NEVER:
            break
        times.append(datetime.fromtimestamp(time_ms / 1000, zone).isoformat(timespec="seconds"))
    timezone = rules.timezone if rules.by_calendar else None
    return JSON_OK, encode_json(wire.Schedule(schedule_in_words(rules) or "", timezone, times))
