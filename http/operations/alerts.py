"""An organization's alert targets, and how delivery to them is going."""

import heapq
from operator import attrgetter

from tocsin.actors.alerts.courier import TargetStatistics
from tocsin.alert_wire import Targets, TargetStatus, UnknownTarget
from tocsin.http.exchange import Api, Request, Route
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.times import format_time

_MOST_UNKNOWN_TARGETS = 100


async def list_targets(api: Api, request: Request) -> Response:
    organization = api.gate.admit(request.headers, "watch", "inspect").owner.organization
    statistics = api.actors.alerts.statistics(organization)
    await api.actors.runtime.barrier()
    unknown = statistics.unknown_targets.get(organization, {})
    targets = Targets(
        [_status(each) for each in sorted(statistics.targets, key=attrgetter("name"))],
        [UnknownTarget(*each) for each in heapq.nsmallest(_MOST_UNKNOWN_TARGETS, unknown.items())],
    )
    return JSON_OK, encode_json(targets)


def _status(target: TargetStatistics) -> TargetStatus:
    def time(at: int | None) -> str | None:
        return None if at is None else format_time(at)

    return TargetStatus(
        target.name,
        target.kind,
        target.health,
        target.backlog,
        time(target.last_sent_at),
        time(target.failing_since),
        target.last_error,
        time(target.next_attempt_at),
    )


ROUTES = (Route("GET", "/v1/alerts", list_targets),)
