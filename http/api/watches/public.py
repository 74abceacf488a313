"""A watch's state for uptime checkers and READMEs. The id is the only credential."""

from tocsin.actors.refusals import NotFound
from tocsin.actors.runtime.journal import storage_fault
from tocsin.actors.watches.alarms import next_alarm
from tocsin.actors.watches.state import Watch
from tocsin.http import description as doc
from tocsin.http.api.watches.drawing import SVG, draw
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import TEXT, Head, Response
from tocsin.http.routing import PUBLIC, Routes
from tocsin.wire.watches import TROUBLE

ROUTES = Routes()

_WELL, _IN_TROUBLE = Head(200, TEXT), Head(503, TEXT, ("retry-after", "1"))
_ID = doc.Parameter("id", "path", str, "From the watch's `status_url`.")
_MISSING = doc.text("No watch has this id.")


@ROUTES.add(
    "GET /status/<id>",
    "getStatus",
    PUBLIC,
    parameters=[_ID],
    replies={
        200: doc.text("The state, which is not trouble."),
        404: _MISSING,
        503: doc.text("The state, which is trouble; or a fault of the server."),
    },
    refuses_in_text=True,
)
async def status(api: Api, request: Request) -> Response:
    """A watch's state, for an uptime checker."""
    state = (await _find(api, request)).status.state
    return _IN_TROUBLE if state in TROUBLE else _WELL, f"{state}\n".encode()


@ROUTES.add(
    "GET /status/<id>/badge.svg",
    "getBadge",
    PUBLIC,
    parameters=[_ID],
    replies={200: doc.Reply("The badge.", {"image/svg+xml": str}), 404: _MISSING},
    refuses_in_text=True,
)
async def badge(api: Api, request: Request) -> Response:
    """A badge with a watch's name and state."""
    watch = await _find(api, request)
    name = api.actors.watches.without_keys(watch.organization, watch.name)
    return SVG, draw(name, watch.status.state).encode()


async def _find(api: Api, request: Request) -> Watch:
    runtime, watches = api.actors.runtime, api.actors.watches
    watch = await runtime.read(lambda: watches.with_status_id(request.values[0].decode()))
    if watch is None:
        raise NotFound("watch_not_found", "no watch has this status URL")
    if runtime.writable_since is None and watch.status.state not in TROUBLE:
        status = watches.up_to_date(watch).status
        due = status.paused_until_ms or next_alarm(watch.rules, status)
        if due is not None and due <= runtime.clock.now():
            raise storage_fault()  # no alarm can go off, so the state cannot be trusted
    return watch
