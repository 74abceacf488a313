"""How delivery to an organization's targets is going, acknowledging, and the report."""

import heapq
from operator import attrgetter

import msgspec

from tocsin.actors.alerts import handling, reports
from tocsin.actors.refusals import Invalid
from tocsin.actors.watches.messages import Describe
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.watches.inputs import READER, WRITER, remark
from tocsin.http.api.watches.single import MISSING, NAME, ask, shown
from tocsin.http.decoding import JsonBody, single_values
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire.alerts import Acknowledge, Report, Targets, UnknownTarget
from tocsin.wire.watches import Tag, Watch

ROUTES = Routes()

_MOST_UNKNOWN_TARGETS = 100
_ACKNOWLEDGE = JsonBody(Acknowledge, required=False)


@ROUTES.add(
    "GET /v1/alerts",
    "listAlertTargets",
    READER,
    replies={200: doc.json(Targets, "Without their URLs and secrets.")},
)
async def list_targets(api: Api, request: Request, member: Member) -> Response:
    """List alert targets, and how delivery is going."""
    organization = member.owner.organization
    statistics = await api.actors.runtime.read(lambda: api.actors.alerts.statistics(organization))
    unknown = statistics.unknown_targets.get(organization, {})
    targets = Targets(
        sorted((each.status for each in statistics.targets), key=attrgetter("name")),
        [UnknownTarget(*each) for each in heapq.nsmallest(_MOST_UNKNOWN_TARGETS, unknown.items())],
    )
    return JSON_OK, encode_json(targets)


@ROUTES.add(
    "POST /v1/watches/<name>/acknowledge",
    "acknowledgeWatch",
    WRITER,
    parameters=[NAME],
    body=_ACKNOWLEDGE,
    replies={
        200: doc.json(Watch, "`alerting.acknowledged` names the caller."),
        404: MISSING,
        409: doc.error("The watch is in no trouble."),
    },
)
async def acknowledge(api: Api, request: Request, member: Member) -> Response:
    """Acknowledge a watch's trouble.

    Its reminders stop, until it recovers or turns to other trouble.
    """
    note = remark(api.actors, member.owner.organization, _ACKNOWLEDGE.of(request).note)
    return await _set_acknowledgement(api, request, member, note)


@ROUTES.add(
    "DELETE /v1/watches/<name>/acknowledge",
    "unacknowledgeWatch",
    WRITER,
    parameters=[NAME],
    replies={200: doc.json(Watch, "Not acknowledged."), 404: MISSING},
)
async def unacknowledge(api: Api, request: Request, member: Member) -> Response:
    """Take an acknowledgement back, whoever gave it."""
    return await _set_acknowledgement(api, request, member, None)


async def _set_acknowledgement(
    api: Api, request: Request, member: Member, note: str | None
) -> Response:
    actors, watch = api.actors, await ask(api, request, member, Describe())
    await actors.runtime.ask(
        actors.handlings, watch.id.encode(), handling.Acknowledge(member.author, note)
    )
    return await shown(api, watch, member)


@ROUTES.add(
    "GET /v1/report",
    "getReport",
    READER,
    parameters=[doc.query("tag", Tag, "Only the watches that have this tag.")],
    replies={200: doc.json(Report, "As the weekly report has it.")},
)
async def report(api: Api, request: Request, member: Member) -> Response:
    """Read the last seven days: uptime, and the watches that were down, are paused or unseen."""
    actors, tag = api.actors, single_values(request.query, ["tag"]).get("tag")
    try:
        msgspec.convert(tag, Tag | None)
    except msgspec.ValidationError:
        raise Invalid("parameter_invalid", "give one tag, or leave tag out") from None
    found = await reports.report(
        actors.watches,
        actors.runtime.clock,
        member.owner.organization,
        lambda watch: tag is None or tag in watch.rules.tags,
    )
    return JSON_OK, encode_json(found)
