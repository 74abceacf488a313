"""A watch's state for uptime checkers and READMEs. The id is the only credential."""

from html import escape
from unicodedata import east_asian_width

from tocsin.actors.refusals import NotFound
from tocsin.actors.runtime.journal import storage_fault
from tocsin.actors.watches.alarms import next_alarm
from tocsin.actors.watches.state import Watch
from tocsin.http import description as doc
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import TEXT, Head, Response
from tocsin.http.routing import PUBLIC, Routes
from tocsin.wire.watches import TROUBLE

ROUTES = Routes()

_WELL, _IN_TROUBLE = Head(200, TEXT), Head(503, TEXT, ("retry-after", "1"))
_SVG = Head(
    200,
    "image/svg+xml",
    ("content-security-policy", "default-src 'none'"),
    ("x-content-type-options", "nosniff"),
)
_RED, _GREEN, _GREY, _DARK = "#cf222e", "#1a7f37", "#6e7781", "#424a53"
_LONGEST_LABEL = 40
_CELL, _PADDING = 7, 6  # pixels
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
    return _SVG, _draw(api.actors.watches.without_keys(watch.name), watch.status.state).encode()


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


def _draw(name: str, state: str) -> str:
    label = "".join(filter(str.isprintable, name))  # XML has no way to hold some of the rest
    if len(label) > _LONGEST_LABEL:
        label = f"{label[: _LONGEST_LABEL - 1]}…"
    colour = _RED if state in TROUBLE else _GREEN if state in ("running", "idle") else _GREY
    left, right = _width(label), _width(state)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img"'
        ' font-family="Menlo,Consolas,monospace" font-size="11.5" text-anchor="middle">'
        f"<title>{escape(label)}: {state}</title>"
        f"{_field(label, 0, left, _DARK)}"
        f"{_field(state, left, right, colour)}</svg>"
    )


def _field(text: str, x: int, width: int, colour: str) -> str:
    return (
        f'<rect x="{x}" width="{width}" height="20" fill="{colour}"/>'
        f'<text x="{x + width / 2}" y="14" fill="#fff">{escape(text)}</text>'
    )


def _width(text: str) -> int:
    cells = sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
    return cells * _CELL + 2 * _PADDING
