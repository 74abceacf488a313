"""The dashboard's files. Every address is relative, so that a proxy may add a path prefix."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tocsin.actors.refusals import NotFound
from tocsin.http import description as doc
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import TEXT, Head, Response
from tocsin.http.routing import PUBLIC, Routes

ROUTES = Routes()

FOLDER = Path(__file__).with_name("static")

_MEDIA_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml",
}
# With Trusted Types required and no policy allowed, the browser refuses to parse text as markup.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'"
)
_FIELDS = (
    ("cache-control", "no-cache"),  # kept, but checked at each use: an upgrade shows at once
    ("content-security-policy", _POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
)
_TO_THE_PAGE: Response = Head(302, TEXT, ("location", "ui/")), b"the dashboard is at ui/\n"
_LED_ON = doc.text("On to `ui/`.")
_UNCHANGED = doc.Reply("It is the one that If-None-Match names.")
_ANY_FILE = {media_type.partition(";")[0]: str for media_type in _MEDIA_TYPES.values()}


class _File(NamedTuple):
    etag: bytes
    whole: Response
    unchanged: Response


@cache
def _files() -> dict[bytes, _File]:
    paths = (path for path in FOLDER.iterdir() if path.suffix in _MEDIA_TYPES)
    return {path.name.encode(): _read(path) for path in paths}


def _read(path: Path) -> _File:
    content = path.read_bytes()
    etag = f'"{hashlib.sha256(content).hexdigest()[:32]}"'
    fields = (*_FIELDS, ("etag", etag))
    whole = Head(200, _MEDIA_TYPES[path.suffix], *fields), content
    return _File(etag.encode(), whole, (Head(304, None, *fields), b""))


@ROUTES.add(
    "GET /ui/",
    "getDashboard",
    PUBLIC,
    about="The dashboard",
    replies={200: doc.Reply("Its page.", {"text/html": str}), 304: _UNCHANGED},
    own=True,
)
@ROUTES.add(
    "GET /ui/<file>",
    "getDashboardFile",
    PUBLIC,
    parameters=[doc.Parameter("file", "path", str, "As the page names it.")],
    replies={
        200: doc.Reply("The file.", _ANY_FILE),
        304: _UNCHANGED,
        404: doc.text("There is no such file."),
    },
    refuses_in_text=True,
    own=True,
)
async def send_file(api: Api, request: Request) -> Response:
    """A file of the dashboard."""
    file = _files().get(request.values[0] if request.values else b"index.html")
    if file is None:
        raise NotFound("no_such_file", "the dashboard has no such file; it starts at /ui/")
    is_held = file.etag in request.headers.get(b"if-none-match", b"")
    return file.unchanged if is_held else file.whole


@ROUTES.add("GET /ui", "addSlash", PUBLIC, replies={302: _LED_ON}, own=True)
async def add_slash(api: Api, request: Request) -> Response:
    """Lead to the dashboard."""
    return _TO_THE_PAGE


@ROUTES.add(
    "GET /",
    "land",
    PUBLIC,
    replies={302: _LED_ON, 404: doc.error("The caller does not accept text/html.")},
    own=True,
)
async def land(api: Api, request: Request) -> Response:
    """Lead a browser to the dashboard.

    Only a browser: a job whose key variable is empty must get an error, which a 302 is not.
    """
    if b"text/html" not in request.headers.get(b"accept", b""):
        raise NotFound("no_such_route", "see /openapi.json for the routes, or open /ui/")
    return _TO_THE_PAGE
