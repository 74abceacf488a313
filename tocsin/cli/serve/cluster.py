"""The options of `tocsin serve` that make it a member of a cluster."""

import ipaddress
import logging
import os
from typing import Any
from urllib.parse import urlsplit

import click

from tocsin.cli.options import Parsed, is_given, option, together
from tocsin.cli.serve.nats import BROKERS, NAME, connection_settings
from tocsin.persistence.cluster.settings import DEFAULT_NAME, ClusterSettings

log = logging.getLogger(__name__)

SECRET = "TOCSIN_CLUSTER_SECRET"
_ADVISED_SECRET_LENGTH = 20
_LONGEST_URL = 270


def _own_url(text: str) -> str:
    text = text.strip()
    try:
        parts = urlsplit(text)
        host, port = parts.hostname, parts.port
    except ValueError:
        raise ValueError("it has a bad host or port") from None
    plain = parts.path in ("", "/") and not (parts.query or parts.fragment or "@" in parts.netloc)
    printable = all("!" <= each <= "~" for each in text) and len(text) <= _LONGEST_URL
    if parts.scheme not in ("http", "https") or not (host and plain and printable) or port == 0:
        raise ValueError("write http://HOST:PORT or https://HOST:PORT, with nothing after")
    if _is_unspecified(host):
        raise ValueError(f"other members cannot reach this one at {host}")
    return f"{parts.scheme}://{parts.netloc.lower()}"


def _is_unspecified(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_unspecified
    except ValueError:  # a name
        return False


cluster_options = together(
    option(
        "--cluster",
        type=BROKERS,
        help=f"Be one member of a cluster, whose log is on these NATS brokers. Needs {SECRET}.",
    ),
    option(
        "--advertise",
        type=Parsed("url", _own_url),
        help="Where the other members reach this one, as in http://this-host:8470.",
    ),
    option(
        "--cluster-name",
        default=DEFAULT_NAME,
        type=NAME,
        help="This cluster's name, if several share the brokers.",
    ),
)


def take_cluster(options: dict[str, Any]) -> ClusterSettings | None:
    """Remove these options from a command's. Call it before `take_broker`."""
    addresses, url, name = map(options.pop, ("cluster", "advertise", "cluster_name"))
    if not addresses:
        for given in ("advertise", "cluster_name"):
            if is_given(given):
                raise click.UsageError(f"--{given.replace('_', '-')} needs --cluster")
        return None
    if url is None:
        raise click.UsageError("--cluster needs --advertise, the URL of this member")
    # A secret that comes from a file often ends in a newline on one member and not on another.
    secret = os.environ.get(SECRET, "").strip()
    if not secret:
        raise click.UsageError(
            f"--cluster needs {SECRET}, the same on every member; `openssl rand -hex 32` makes one"
        )
    if len(secret) < _ADVISED_SECRET_LENGTH:
        log.warning("%s is short enough to be guessed by whoever can read the broker", SECRET)
    return ClusterSettings(connection_settings(addresses, options), url, secret, name)
