"""Which request heads the express lane takes: those that it understands without any doubt."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from tocsin.http.exchange import HEAD_BYTES, Route

# Well under the limit, so that Hypercorn alone decides about heads that come near it.
LANE_HEAD_BYTES = HEAD_BYTES // 2
# As long as a key or a subscription's id, which no fixed part of any path is.
_ID = rb"([0-9a-z_-]{35,36})"
_NAME = rb"([0-9A-Za-z_-]{1,100})"
# Checks the header lines, through the empty one, in one pass. The groups are: a mark for Host,
# the Content-Length, Connection's `close`, and marks for Connection and for a doubt.
# `(?(N)(?!))` fails once group N has matched. A first letter is spelled in both cases because
# other names then pass it more quickly.
match_fields = re.compile(
    rb"""
    (?:(?: [Hh](?i:ost):           (?(1)(?!)) () %(value)b
         | [Cc](?i:ontent-length): (?(2)(?!)) [ \t]*+ ([0-9]{1,9}+) [ \t]*+ \r
         | [Cc](?i:onnection):     (?(4)(?!)) [ \t]*+ (?i:keep-alive|(close)) [ \t]*+ \r ()
         # A doubt: one of those three again or with another value, or a header for Hypercorn.
         | (?: [Hh](?i:ost) | [Cc](?i:ontent-length|onnection) | [Tt](?i:ransfer-encoding)
             | [Ee](?i:xpect) | [Uu](?i:pgrade) | [Pp](?i:roxy-connection) ): () %(value)b
         | [-!#$%%&'*+.^_`|~0-9A-Za-z]++: %(value)b
    ) \n )*+
    \r\n (?(1)|(?!)) (?(5)(?!))
    """
    % {b"value": rb"[\t -~\x80-\xff]*+ \r"},
    re.VERBOSE,
).match
_LINES = re.compile(rb"\n([^:\r]++):([^\r]*+)").findall

Matcher = Callable[[bytes], re.Match[bytes] | None]
RequestLines = dict[int, list[tuple[Matcher, Route, str]]]


def request_lines(routes: Sequence[Route]) -> RequestLines:
    """The express routes by their method's first byte, each after a pattern and before the method.

    The pattern is for the request line. Its groups are the path's values, the query, and the zero
    of HTTP/1.0. Short paths are tried first, as a heartbeat's is.
    """
    lines: RequestLines = {}
    for route in sorted((it for it in routes if it.express), key=lambda it: it.path.count("/")):
        value = _NAME if route.names_in_path else _ID
        path = value.join(re.split(rb"<\w+>", route.path.encode()))
        is_ping = route.method == "GET" and route.output_tail  # jobs ping with HEAD too
        for method in ("GET", "HEAD") if is_ping else (route.method,):
            pattern = rb"%b %b(?:\?([!-~]*+))? HTTP/1\.(?:1|(0))\r\n" % (method.encode(), path)
            lines.setdefault(ord(method[0]), []).append((re.compile(pattern).match, route, method))
    return lines


@cache
def _values_of(name: bytes) -> Callable[[bytes], list[bytes]]:
    """The names come from our code, never from a client."""
    return re.compile(rb"\n(?i:%b):[ \t]*+([^\r]*[^\r \t]|)" % re.escape(name)).findall


class HeaderLines(Mapping[bytes, bytes]):
    """A well-formed head. A header is looked for only when it is asked for, as few ever are."""

    __slots__ = ("_head",)

    def __init__(self, head: bytes) -> None:
        self._head = head

    def get(self, name: bytes, default: Any = None) -> Any:
        values = _values_of(name)(self._head)
        return b"\n".join(values) if values else default

    def __getitem__(self, name: bytes) -> bytes:
        return self.copy()[name]

    def __contains__(self, name: Any) -> bool:
        return self.get(name) is not None

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def copy(self) -> dict[bytes, bytes]:
        """All of them at once: far quicker than `dict(headers)`."""
        headers: dict[bytes, bytes] = {}
        for spelling, text in _LINES(self._head):
            name, value = spelling.lower(), text.strip()
            headers[name] = headers[name] + b"\n" + value if name in headers else value
        return headers
