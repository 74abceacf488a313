"""Which other sites' pages may call the API, and the header fields that tell a browser so.

No cookie counts here, so a page can do only what its ticket, token or key allows.
"""

from collections.abc import Iterable

ANY_ORIGIN = "*"
_OPERATORS_PATHS = ("/v1/admin", "/metrics")

Fields = list[tuple[bytes, bytes]]

_VARY: Fields = [(b"vary", b"origin")]
_EXPOSED = (
    b"access-control-expose-headers",
    b"retry-after, tocsin-version, www-authenticate, etag, tocsin-reset-cause, tocsin-watched",
)


class Cors:
    def __init__(self, origins: Iterable[str]) -> None:
        self._allowed: dict[bytes | None, Fields] = {
            origin: [*_VARY, (b"access-control-allow-origin", origin), _EXPOSED]
            for origin in map(str.encode, origins)
        }
        self._others = self._allowed.get(ANY_ORIGIN.encode(), _VARY)

    def fields(self, path: str, origin: bytes | None) -> Fields:
        """For any reply to a request with this Origin."""
        if path.startswith(_OPERATORS_PATHS):
            return []
        return self._allowed.get(origin, self._others)

    def lines(self, path: str, origin: bytes | None) -> bytes:
        return b"".join([b"%b: %b\r\n" % field for field in self.fields(path, origin)])

    def allows(self, path: str, origin: bytes | None) -> bool:
        return len(self.fields(path, origin)) > len(_VARY)


def preflight_fields(methods: Iterable[str], asked_headers: str) -> dict[str, str]:
    """Whatever headers the page asks for: tracing libraries add their own."""
    return {
        "access-control-allow-methods": ", ".join(sorted(methods)),
        "access-control-allow-headers": asked_headers,
        "access-control-max-age": "7200",
    }
