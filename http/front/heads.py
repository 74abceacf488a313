"""Which request heads the express lane takes: those that it understands without any doubt."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from types import SimpleNamespace

import httptools

from tocsin.http.exchange import HEAD_BYTES, Route

# Well under the limit, so that Hypercorn alone decides about heads that come near it.
LANE_HEAD_BYTES = HEAD_BYTES // 2
# As long as a key or a subscription's id, which no fixed part of any path is.
_ID = rb"([0-9a-z_-]{35,36})"
_NAME = rb"([0-9A-Za-z_-]{1,100})"
_UNUSUAL = frozenset((b"transfer-encoding", b"expect", b"upgrade", b"proxy-connection"))

Matcher = Callable[[bytes], re.Match[bytes] | None]
RequestLines = dict[int, list[tuple[Matcher, Route, str]]]


def request_lines(routes: Sequence[Route]) -> RequestLines:
    """The express routes by their method's first byte, each after a pattern and before the method.

    The pattern is for the request line. Its groups are the path's values, the query, and the minor
    version.
    """
    lines: RequestLines = {}
    for route in routes:
        if route.express:
            value = _NAME if route.names_in_path else _ID
            path = value.join(re.split(rb"<\w+>", route.path.encode()))
            # Jobs ping with HEAD too.
            is_ping = route.method == "GET" and route.output_tail
            for method in ("GET", "HEAD") if is_ping else (route.method,):
                pattern = rb"%b %b(?:\?([!-~]*))? HTTP/1\.([01])\r\n" % (method.encode(), path)
                lines.setdefault(ord(method[0]), []).append(
                    (re.compile(pattern).match, route, method)
                )
    return lines


# The headers, the length of the body, and whether the connection is to be closed.
Fields = tuple[dict[bytes, bytes], int, bool]

_found: dict[bytes, bytes] = {}
_callbacks = SimpleNamespace(on_header=_found.__setitem__)


@lru_cache(maxsize=256)
def read_fields(block: bytes) -> Fields | None:
    """The header lines, through the empty one. A client mostly sends the same ones again."""
    _found.clear()
    parser = httptools.HttpRequestParser(_callbacks)
    try:
        parser.feed_data(b"POST / HTTP/1.1\r\n" + block)
    except (httptools.HttpParserError, httptools.HttpParserUpgrade):
        return None
    headers = {name.lower(): value.rstrip(b" \t") for name, value in _found.items()}
    length = headers.get(b"content-length", b"0")
    connection = headers.get(b"connection", b"keep-alive").lower()
    if (
        len(headers) + 1 != block.count(b"\n")  # a repeated or folded line
        or b"host" not in headers
        or not _UNUSUAL.isdisjoint(headers)
        or connection not in (b"keep-alive", b"close")
        or not (length.isdigit() and len(length) < 10)
    ):
        return None
    return headers, int(length), connection == b"close"
