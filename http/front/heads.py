"""Which request heads the express lane takes: those that it understands without any doubt."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tocsin.http.exchange import HEAD_BYTES, Route

# Well under the limit, so that Hypercorn alone decides about heads that come near it.
LANE_HEAD_BYTES = HEAD_BYTES // 2
# As long as a key or a subscription's id, which no fixed part of any path is.
_ID = rb"([0-9a-z_-]{35,36})"
_NAME = rb"([0-9A-Za-z_-]{1,100})"
# The header lines in lower case, through the empty one. The first alternative that fits wins.
_FIELDS = re.compile(
    rb"""
    (?: host:           (?(1)(?!)) ()                                    %(value)b \r\n
      | content-length: (?(2)(?!)) [ \t]*+ ([0-9]{1,9})       [ \t]*+ \r\n
      | connection:     (?(3)(?!)) [ \t]*+ (close|keep-alive) [ \t]*+ \r\n
      # Group 4 marks a doubt: one of those three again or with another value, or a rare header.
      | (?:host|content-length|connection|transfer-encoding|expect|upgrade|proxy-connection)
        : () %(value)b \r\n
      | [-!#$%%&'*+.^_`|~0-9a-z]++ : %(value)b \r\n
    )*+ \r\n
    """
    % {b"value": rb"[\t -~\x80-\xff]*+"},
    re.VERBOSE,
).match
_FIELD = re.compile(rb"\n([^:\r]++):([^\r]*+)").findall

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


class HeaderLines(Mapping[bytes, bytes]):
    """A well-formed head. A header is looked for only when it is asked for, as few ever are."""

    __slots__ = ("_head", "_lowered")

    def __init__(self, head: bytes, lowered: bytes) -> None:
        self._head, self._lowered = head, lowered

    def get(self, name: bytes, default: Any = None) -> Any:
        head, beginning, value = self._head, b"\n%b:" % name, None
        start = self._lowered.find(beginning)
        while start >= 0:
            end = head.index(13, start)  # the carriage return
            found = head[start + len(beginning) : end].strip()
            value = found if value is None else value + b"\n" + found
            start = self._lowered.find(beginning, end)
        return default if value is None else value

    def __getitem__(self, name: bytes) -> bytes:
        value: bytes | None = self.get(name)
        if value is None:
            raise KeyError(name)
        return value

    def __contains__(self, name: Any) -> bool:
        return self.get(name) is not None

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def copy(self) -> dict[bytes, bytes]:
        lines = _FIELD(self._head)
        headers = {name.lower(): value.strip() for name, value in lines}
        return headers if len(headers) == len(lines) else {name: self[name] for name in headers}


def read_fields(data: bytes, start: int) -> tuple[HeaderLines, int, bytes | None, bool] | None:
    """Read the header lines that follow the request line, which ends at `start`.

    Gives the headers, where the body begins, its declared length, and whether the connection is
    to be closed.
    """
    lowered = data[:LANE_HEAD_BYTES].lower()
    fields = _FIELDS(lowered, start)
    if fields is None:
        return None
    host, length, connection, doubt = fields.groups()
    if host is None or doubt is not None:
        return None
    end = fields.end()
    return HeaderLines(data[:end], lowered[:end]), end, length, connection == b"close"
