"""One organization's watches, for Prometheus. The text is made as it is sent."""

from collections.abc import AsyncGenerator, Callable, Sequence
from functools import partial
from typing import NamedTuple

import trio

from tocsin.actors.assembly import Actors
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.watches.state import Watch
from tocsin.http import description as doc
from tocsin.http.access.api_keys import by_api_key
from tocsin.http.access.gate import Member
from tocsin.http.api.batches import slices
from tocsin.http.api.watches.inputs import sees_secrets
from tocsin.http.api.watches.walking import walk
from tocsin.http.decoding import single_values
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import Download, Response
from tocsin.http.routing import Routes
from tocsin.wire.watches import TROUBLE, WATCH_SOURCE

ROUTES = Routes()

_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"
_LINES_AT_ONCE = 512


class _Gauge(NamedTuple):
    name: str
    help: str
    sample: Callable[[Watch, Clock], str | None]  # what follows the labels that all of them have


def _seconds(milliseconds: int | None) -> str | None:
    return None if milliseconds is None else f"}} {milliseconds / 1000}"


def _last_success(watch: Watch, clock: Clock) -> str | None:
    stamp = watch.history.success_ms
    return None if stamp is None else _seconds(clock.to_wall(stamp))


_GAUGES = (
    _Gauge(
        "tocsin_watch_state",
        "1, with the watch's present state as a label.",
        lambda watch, _: f',state="{watch.status.state}"}} 1',
    ),
    _Gauge(
        "tocsin_watch_up",
        "0 if the watch is in trouble, else 1.",
        lambda watch, _: "} 0" if watch.status.state in TROUBLE else "} 1",
    ),
    _Gauge(
        "tocsin_watch_last_success_timestamp_seconds", "When a run last succeeded.", _last_success
    ),
    _Gauge(
        "tocsin_watch_last_duration_seconds",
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
    tag = single_values(request.query, ["tag"]).get("tag") or None
    organization = member.owner.organization
    watches = [watch async for some in walk(api.actors, organization, tag) for watch in some]
    shown = str if sees_secrets(member) else partial(api.actors.watches.without_keys, organization)
    return Download(_EXPOSITION, _exposition(api.actors, watches, shown)), b""


async def _exposition(
    actors: Actors, watches: Sequence[Watch], shown: Callable[[str], str]
) -> AsyncGenerator[bytes]:
    clock = actors.runtime.clock
    for name, help, sample in _GAUGES:
        yield f"# HELP {name} {help}\n# TYPE {name} gauge\n".encode()
        for some in slices(watches, _LINES_AT_ONCE):
            lines = [
                f"{name}{{{_labels(watch)}{rest}\n"
                for watch in some
                if (rest := sample(watch, clock)) is not None
            ]
            if lines:
                yield shown("".join(lines)).encode()
            await trio.lowlevel.checkpoint()


def _labels(watch: Watch) -> str:
    return f'name="{_quoted(watch.name)}",tags="{_quoted(" ".join(watch.rules.tags))}"'


def _quoted(text: str) -> str:
    """Names and tags have no line breaks."""
    return text.replace("\\", "\\\\").replace('"', '\\"')
