"""The dashboard's files. Every address is relative, so that a proxy may add a path prefix."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tocsin.actors.refusals import NotFound
from tocsin.http.exchange import Api, Request, Route
from tocsin.http.replies import TEXT, Head, Response, as_text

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


async def send_file(api: Api, request: Request) -> Response:
    file = _files().get(request.values[0] if request.values else b"index.html")
    if file is None:
        raise NotFound("no_such_file", "the dashboard has no such file; it starts at /ui/")
    is_held = file.etag in request.headers.get(b"if-none-match", b"")
    return file.unchanged if is_held else file.whole


async def add_slash(api: Api, request: Request) -> Response:
    return _TO_THE_PAGE


async def land(api: Api, request: Request) -> Response:
    """Only browsers: a job whose key variable is empty must get an error, which a 302 is not."""
    if b"text/html" not in request.headers.get(b"accept", b""):
        raise NotFound("no_such_route", "see /openapi.json for the routes, or open /ui/")
    return _TO_THE_PAGE


ROUTES = (
    Route("GET", "/", land),
    Route("GET", "/ui", add_slash),
    Route("GET", "/ui/", send_file),
    Route("GET", "/ui/<file>", send_file, explain=as_text),
)
