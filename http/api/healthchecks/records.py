"""The management API's reports: a check's pings and flips, the channels, and the status."""

from itertools import chain

from tocsin.actors.refusals import NotFound
from tocsin.actors.runtime.clock import SECOND
from tocsin.actors.runtime.journal import storage_fault
from tocsin.actors.watches.entries import HistoryEntry
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.healthchecks.api import CHECK, READER, WRITER, ApiRoutes, check_of
from tocsin.http.api.healthchecks.views import Viewer, channel_id, iso_time
from tocsin.http.decoding import query_of, whole_number
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, TEXT, Head, Response, encode_json
from tocsin.http.routing import PUBLIC
from tocsin.wire import healthchecks as wire

ROUTES = ApiRoutes()

_PLAIN = Head(200, TEXT, ("x-content-type-options", "nosniff"))
_TYPES: dict[str, wire.PingType] = {
    "started": "start",
    "finished": "success",
    "failed": "fail",
    "logged": "log",
    "ignored": "ign",
}
_LATEST_TIME, _LONGEST_SECONDS = 10_000_000_000, 31_536_000
_FLIP_FILTERS = (
    doc.query("seconds", doc.number(0, _LONGEST_SECONDS), "Only those of the last so many."),
    doc.query("start", doc.number(0, _LATEST_TIME), "Only those from this Unix time on."),
    doc.query("end", doc.number(0, _LATEST_TIME), "Only those before this Unix time."),
)
# These releases read the flips as a bare list, as Healthchecks' manual has them.
_READS_A_BARE_LIST = b"py-healthchecks.io/0."


@ROUTES.under_api(
    "GET checks/<check>/pings",
    "listCheckPings",
    WRITER,
    {200: doc.json(wire.CheckPings, "The latest, newest first.")},
    [CHECK],
)
async def pings(api: Api, request: Request, member: Member) -> Response:
    """List a check's pings."""
    watch, clock = await check_of(api, request, member), api.actors.runtime.clock
    url = Viewer(api, request, member).url_of(watch)
    found = [
        _ping(
            entry,
            clock.to_wall(entry.time_ms),
            f"{url}/pings/{entry.number}/body" if output else None,
        )
        for entry, output in watch.history.pings()
    ]
    return JSON_OK, encode_json(wire.CheckPings(found))


def _ping(entry: HistoryEntry, wall_ms: int, body_url: str | None) -> wire.CheckPing:
    origin = entry.origin
    ping = wire.CheckPing(
        type=_TYPES.get(entry.cause, "start"),
        date=iso_time(wall_ms, exact=True),
        n=entry.number,
        scheme=origin.scheme if origin else "",
        remote_addr=origin.address if origin else "",
        method=origin.method if origin else "",
        ua=origin.agent if origin else "",
        rid=entry.run or None,
        body_url=body_url,
    )
    if entry.duration_ms is not None:
        ping.duration = entry.duration_ms / 1000
    return ping


@ROUTES.under_api(
    "GET checks/<check>/pings/<number>/body",
    "getCheckPingBody",
    WRITER,
    {200: doc.text("The end of it, with secrets masked.")},
    [CHECK, doc.Parameter("number", "path", doc.number(0, 2**53), "The ping's `n`.")],
)
async def ping_body(api: Api, request: Request, member: Member) -> Response:
    """Read the body of a ping."""
    history = (await check_of(api, request, member)).history
    number = whole_number("number", request.values[2].decode(), 0, 2**53)
    for entry, output in chain(history.pings(), history.failures()):
        if entry.number == number and output:
            return _PLAIN, output
    raise NotFound("body_not_found", "the ping had no body, or it is no longer kept")


@ROUTES.under_api(
    "GET checks/<check>/flips",
    "listCheckFlips",
    READER,
    {200: doc.json(wire.CheckFlips, "Newest first.")},
    [CHECK, *_FLIP_FILTERS],
)
async def flips(api: Api, request: Request, member: Member) -> Response:
    """List a check's changes of status."""
    watch, clock = await check_of(api, request, member), api.actors.runtime.clock
    values = query_of(request)
    start = whole_number("start", values.get("start", "0"), 0, _LATEST_TIME) * SECOND
    end = whole_number("end", values.get("end", str(_LATEST_TIME)), 0, _LATEST_TIME) * SECOND
    if seconds := whole_number("seconds", values.get("seconds", "0"), 0, _LONGEST_SECONDS):
        start = max(start, clock.wall() - seconds * SECOND)
    changes = list(watch.history.flips.newest_first())
    if changes and changes[-1][1] == "new":  # being created is no change
        changes.pop()
    found = [
        wire.CheckFlip(iso_time(wall_ms), 1 if standing == "up" else 0)
        for stamp, standing in changes
        if start <= (wall_ms := clock.to_wall(stamp)) < end
    ]
    is_bare = request.headers.get(b"user-agent", b"").startswith(_READS_A_BARE_LIST)
    return JSON_OK, encode_json(found if is_bare else wire.CheckFlips(found))


@ROUTES.under_api(
    "GET channels", "listChannels", WRITER, {200: doc.json(wire.CheckChannels, "By name.")}
)
async def channels(api: Api, request: Request, member: Member) -> Response:
    """List the alert targets, as channels."""
    targets = await api.actors.runtime.read(
        lambda: api.actors.targets.of(member.owner.organization)
    )
    found = [wire.CheckChannel(channel_id(it.id), it.name, it.kind) for it in targets]
    return JSON_OK, encode_json(wire.CheckChannels(found))


@ROUTES.under_api("GET status", "getApiStatus", PUBLIC, {200: doc.text("`OK`.")})
async def status(api: Api, request: Request) -> Response:
    """Whether pings can be stored."""
    runtime = api.actors.runtime
    if await runtime.read(lambda: runtime.writable_since) is None:
        raise storage_fault()
    return _PLAIN, b"OK"
