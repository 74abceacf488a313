"""An organization's alert targets, and how delivery to them is going."""

import heapq
from operator import attrgetter

from tocsin.actors.alerts.courier import TargetStatistics
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.watches.inputs import READER
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire.alerts import Targets, TargetStatus, UnknownTarget
from tocsin.wire.times import format_optional_time

ROUTES = Routes()

_MOST_UNKNOWN_TARGETS = 100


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
        [_status(each) for each in sorted(statistics.targets, key=attrgetter("name"))],
        [UnknownTarget(*each) for each in heapq.nsmallest(_MOST_UNKNOWN_TARGETS, unknown.items())],
    )
    return JSON_OK, encode_json(targets)


def _status(target: TargetStatistics) -> TargetStatus:
    return TargetStatus(
        target.name,
        target.kind,
        target.health,
        target.backlog,
        format_optional_time(target.last_sent_at),
        format_optional_time(target.failing_since),
        target.last_error,
        format_optional_time(target.next_attempt_at),
    )
