"""One organization's watches, for Prometheus. The text is made as it is sent."""

from collections.abc import AsyncGenerator, Callable, Sequence
from functools import partial

import trio

from tocsin.actors.assembly import Actors
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.watches.state import Watch
from tocsin.http import description as doc
from tocsin.http.access.api_keys import by_api_key
from tocsin.http.access.gate import Member
from tocsin.http.api.batches import slices
from tocsin.http.api.server.metrics import EXPOSITION
from tocsin.http.api.watches.inputs import sees_secrets
from tocsin.http.decoding import query_of
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import Download, Response
from tocsin.http.routing import Routes
from tocsin.wire.watches import TROUBLE, WATCH_SOURCE

ROUTES = Routes()

_LINES_AT_ONCE = 512


def _seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000


def _last_success(watch: Watch, clock: Clock) -> float | None:
    stamp = watch.history.success_ms
    return None if stamp is None else _seconds(clock.to_wall(stamp))


_GAUGES: tuple[tuple[str, str, Callable[[Watch, Clock], float | None]], ...] = (
    ("state", "1, with the watch's present state as a label.", lambda watch, _: 1),
    (
        "up",
        "0 if the watch is in trouble, else 1.",
        lambda watch, _: int(watch.status.state not in TROUBLE),
    ),
    ("last_success_timestamp_seconds", "When a run last succeeded.", _last_success),
    (
        "last_duration_seconds",
        "How long the last run took, if it sent a start.",
        lambda watch, _: _seconds(watch.history.duration_ms),
    ),
)


@ROUTES.add(
    "GET /metrics/watches",
    "getWatchMetrics",
    by_api_key("watch", "inspect", "metrics", source=WATCH_SOURCE),
    parameters=[doc.query("tag", str, "Only watches with this tag.")],
    replies={200: doc.text("In the text exposition format.")},
)
async def scrape(api: Api, request: Request, member: Member) -> Response:
    """Each watch's state, last success and duration, for Prometheus."""
    tag = query_of(request).get("tag") or None
    organization = member.owner.organization
    watches = [watch async for some in api.actors.watches.walk(organization, tag) for watch in some]
    shown = str if sees_secrets(member) else partial(api.actors.watches.without_keys, organization)
    return Download(EXPOSITION, _exposition(api.actors, watches, shown)), b""


async def _exposition(
    actors: Actors, watches: Sequence[Watch], shown: Callable[[str], str]
) -> AsyncGenerator[bytes]:
    clock = actors.runtime.clock
    for gauge, help, value_of in _GAUGES:
        name, with_state = f"tocsin_watch_{gauge}", gauge == "state"
        yield f"# HELP {name} {help}\n# TYPE {name} gauge\n".encode()
        for some in slices(watches, _LINES_AT_ONCE):
            lines = [
                f"{name}{{{_labels(watch, with_state)}}} {value}\n"
                for watch in some
                if (value := value_of(watch, clock)) is not None
            ]
            if lines:
                yield shown("".join(lines)).encode()
            await trio.lowlevel.checkpoint()


def _labels(watch: Watch, with_state: bool) -> str:
    labels = f'name="{_quoted(watch.name)}",tags="{_quoted(" ".join(watch.rules.tags))}"'
    return f'{labels},state="{watch.status.state}"' if with_state else labels


def _quoted(text: str) -> str:
    """Names and tags have no line breaks."""
    return text.replace("\\", "\\\\").replace('"', '\\"')
