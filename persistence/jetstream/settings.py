"""Which broker and which stream. Importing this does not import nats-py."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

DEFAULT_STREAM = "TOCSIN"
_DEFAULT_PORT = 4222


@dataclass
class Address:
    url: str  # without credentials, and so fit for a log
    login: dict[str, str] = field(default_factory=dict, repr=False)
    tls_first: bool = False  # learned by trying: this broker speaks only after the TLS handshake


@dataclass(frozen=True)
class BrokerSettings:
    addresses: tuple[Address, ...]
    stream: str = DEFAULT_STREAM
    domain: str | None = None
    replicas: int | None = None
    max_bytes: int | None = None
    creds: Path | None = None
    nkey: Path | None = None
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None

    @property
    def api_prefix(self) -> str:
        return f"$JS.{self.domain}.API" if self.domain else "$JS.API"

    @property
    def subject(self) -> str:
        return f"tocsin.{self.stream}"


def parse_addresses(text: str) -> tuple[Address, ...]:
    """Raises ValueError, which never quotes the text: any part of a bad URL may be a password."""
    urls = [url.strip() for url in text.split(",") if url.strip()] or [""]
    addresses = []
    for number, url in enumerate(urls, 1):
        try:
            addresses.append(_parse(url))
        except ValueError as error:
            which = "the URL" if len(urls) == 1 else f"URL {number} of {len(urls)}"
            raise ValueError(
                f"{which} {error}; write nats://[USER:PASSWORD@]HOST[:PORT],"
                " and percent-encode any of , / ? # [ ] in a password"
            ) from None
    return tuple(addresses)


def _parse(url: str) -> Address:
    try:
        parts = urlsplit(url if "://" in url else f"nats://{url}")
        host, port = parts.hostname, parts.port
    except ValueError:
        raise ValueError("has a bad host or port") from None
    if parts.scheme not in ("nats", "tls"):
        raise ValueError("starts with neither nats:// nor tls://")
    if not host or port == 0 or any(character.isspace() for character in host):
        raise ValueError("has a bad host or port")
    if parts.path not in ("", "/") or parts.query or parts.fragment:
        raise ValueError("goes on after the host and port")
    login = {}
    if parts.password is not None:
        login = {"user": unquote(parts.username or ""), "password": unquote(parts.password)}
    elif parts.username:
        login = {"token": unquote(parts.username)}
    host = f"[{host}]" if ":" in host else host
    return Address(f"{parts.scheme}://{host}:{port or _DEFAULT_PORT}", login)
