"""The options of `tocsin serve` that say where it is, and who may call it from where."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_network

from tocsin.cli.options import EXISTING_FILE, Parsed, list_of, option, together
from tocsin.server.settings import Settings


def _host_and_port(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and "/" not in host and port.isascii() and port.isdigit() and int(port) < 65_536):
        raise ValueError(f"{text!r} is not HOST:PORT, as in 127.0.0.1:8470 or [::]:8470")
    return host.removeprefix("[").removesuffix("]"), int(port)


def _public_url(text: str) -> str | None:
    url = text.strip().rstrip("/").removesuffix("/ui")
    if url and not re.fullmatch(r"(?ai)https?://[\w.:\[\]-]{1,260}(/[\w./~%-]{0,200})?", url):
        raise ValueError("write it as https://HOST[:PORT][/PATH], with no user or query")
    return url or None


def _origin(text: str) -> str:
    """As a browser sends it: in lower case and ASCII, with no default port and no final slash."""
    import httpx  # which --help can do without

    if text == "*":
        return text
    try:
        url = httpx.URL(text.lower())
        origin = f"{url.scheme}://{url.netloc.decode()}"
        bare = url.raw_path == b"/" and not (url.userinfo or url.fragment)
        if url.scheme and url.host and bare and "*" not in text:
            return origin
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise ValueError(
        f"{text!r} is not an origin: give a scheme, a whole host name and maybe a port,"
        " as in https://app.example.org"
    )


def _network(text: str) -> IPv4Network | IPv6Network:
    try:
        return ip_network(text, strict=False)
    except ValueError as error:
        raise ValueError(f"{error}; write one like 127.0.0.1 or 10.0.0.0/8") from None


cors_option = option(
    "--cors-origin",
    "cors_origins",
    multiple=True,
    callback=list_of(_origin),
    metavar="ORIGIN",
    help="Let pages of this origin call the API, or of any with '*'. Repeatable.",
)

address_options = together(
    option(
        "--bind",
        default="{}:{}".format(*Settings.bind),
        type=Parsed("host:port", _host_and_port),
        help="Where to listen.",
    ),
    option(
        "--public-url",
        type=Parsed("url", _public_url),
        help="Where people reach this server, for the links in alerts.",
    ),
    option(
        "--certfile", type=EXISTING_FILE, help="A certificate chain, in PEM: serve TLS and HTTP/2."
    ),
    option("--keyfile", type=EXISTING_FILE, help="Its private key, in PEM."),
    cors_option,
    option(
        "--trusted-proxy",
        "trusted_proxies",
        multiple=True,
        callback=list_of(_network),
        metavar="NETWORK",
        help="A proxy whose X-Forwarded-For says where a signal came from. Repeatable.",
    ),
)
