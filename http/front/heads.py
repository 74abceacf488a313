"""Which request heads the express lane takes: those that it understands without any doubt."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from tocsin.http.access.gate import ORGANIZATION_HEADER
from tocsin.http.exchange import HEAD_BYTES, Route

# Well under the limit, so that Hypercorn alone decides about heads that come near it.
LANE_HEAD_BYTES = HEAD_BYTES // 2
# As long as a key or a subscription's id, which no fixed part of any path is.
_ID = rb"([0-9a-z_-]{35,36})"
_NAME = rb"([0-9A-Za-z_-]{1,100})"
_VALUE = rb"[\t -~\x80-\xff]*+"
# A head with one of these is left to Hypercorn, and so is one that repeats a header read here.
_FOR_HYPERCORN = b"transfer-encoding", b"expect", b"upgrade", b"proxy-connection"
_FRAMING = b"host", b"content-length", b"connection"
# Nearly every request with a token has these read, and to pick them out in passing costs nothing.
PICKED = b"authorization", ORGANIZATION_HEADER, b"idempotency-key", b"content-type"
_PLACES = {name: place for place, name in enumerate(PICKED, 4)}
_GROUPS_UNLESS_PICKING = 5
_LINES = re.compile(rb"\n([^:\r]++):([^\r]*+)").findall

Matcher = Callable[..., re.Match[bytes] | None]
RequestLines = dict[int, list[tuple[Matcher, Matcher, Route, str]]]


@cache
def fields_matcher(picked: tuple[bytes, ...]) -> Matcher:
    """Checks the header lines, through the empty one, in one pass.

    The groups are: a mark for Host, the Content-Length, Connection's `close`, a mark for
    Connection, the picked values, and a mark for a doubt. `(?(N)(?!))` fails once group N has
    matched.
    """
    host, length, connection = map(_any_case, _FRAMING)
    lines = [
        rb"%b: (?(1)(?!)) () %b" % (host, _VALUE),
        rb"%b: (?(2)(?!)) [ \t]*+ ([0-9]{1,9}+) [ \t]*+" % length,
        rb"%b: (?(4)(?!)) [ \t]*+ (?i:keep-alive|(close)) [ \t]*+ ()" % connection,
        *(
            rb"%b: (?(%d)(?!)) [ \t]*+ (%b)" % (_any_case(name), group, _VALUE)
            for group, name in enumerate(picked, 5)
        ),
        rb"%b: () %b" % (_any_case(*_FRAMING, *picked, *_FOR_HYPERCORN), _VALUE),
        rb"[-!#$%%&'*+.^_`|~0-9A-Za-z]++: %b" % _VALUE,
    ]
    line = b"|".join(rb"%b \r" % each for each in lines)
    pattern = rb"(?: (?:%b) \n )*+ \r\n (?(1)|(?!)) (?(%d)(?!))" % (line, 5 + len(picked))
    return re.compile(pattern, re.VERBOSE).match


def _any_case(name: bytes, *others: bytes) -> bytes:
    """The first letter stands apart, so that other names fail quickly.

    With several names, a few that nobody sends match too, as `Post` does for `Host` and `Proxy`.
    """
    names = name, *others
    initials = bytes(each[0] for each in names)
    return b"[%b%b](?i:%b)" % (initials, initials.upper(), b"|".join(it[1:] for it in names))


def request_lines(routes: Sequence[Route]) -> RequestLines:
    """By the method's first byte: a request line's matcher, its fields', the route and the method.

    A line's groups are the path's values, the query, and the zero of HTTP/1.0. Short paths are
    tried first, as a heartbeat's is.
    """
    lines: RequestLines = {}
    for route in sorted((it for it in routes if it.express), key=lambda it: it.path.count("/")):
        value = _NAME if route.names_in_path else _ID
        path = value.join(re.split(rb"<\w+>", route.path.encode()))
        match_fields = fields_matcher(PICKED if route.access.needs_token else ())
        is_ping = route.method == "GET" and route.output_tail  # jobs ping with HEAD too
        for method in ("GET", "HEAD") if is_ping else (route.method,):
            pattern = rb"%b %b(?:\?([!-~]*+))? HTTP/1\.(?:1|(0))\r\n" % (method.encode(), path)
            entry = re.compile(pattern).match, match_fields, route, method
            lines.setdefault(ord(method[0]), []).append(entry)
    return lines


@cache
def _values_of(name: bytes) -> Callable[[bytes], list[bytes]]:
    """The names come from our code, never from a client."""
    return re.compile(rb"\n(?i:%b):[ \t]*+([^\r]*[^\r \t]|)" % re.escape(name)).findall


class HeaderLines(Mapping[bytes, bytes]):
    """A well-formed head. A header is looked for only when it is asked for, as few ever are."""

    __slots__ = ("groups", "head")

    head: bytes
    groups: Sequence[bytes | None]  # of the fields' matcher

    def get(self, name: bytes, default: Any = None) -> Any:
        groups = self.groups
        if name in _PLACES and len(groups) > _GROUPS_UNLESS_PICKING:
            value = groups[_PLACES[name]]
            return default if value is None else value.rstrip()
        values = _values_of(name)(self.head)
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
        for spelling, text in _LINES(self.head):
            name, value = spelling.lower(), text.strip()
            headers[name] = headers[name] + b"\n" + value if name in headers else value
        return headers
