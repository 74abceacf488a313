"""The options of `tocsin serve` that make it a member of a cluster."""

import ipaddress
import logging
import os
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import click
from click.core import ParameterSource

from tocsin.cli.options import option, together
from tocsin.cli.serve.nats import broker_addresses, broker_name, connection_settings
from tocsin.persistence.cluster.settings import DEFAULT_NAME, ClusterSettings

log = logging.getLogger(__name__)

SECRET = "TOCSIN_CLUSTER_SECRET"
_ADVISED_SECRET_LENGTH = 20
_LONGEST_URL = 270


def _own_url(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    text = text.strip()
    try:
        parts = urlsplit(text)
        host, port = parts.hostname, parts.port
    except ValueError:
        raise click.BadParameter("it has a bad host or port") from None
    plain = parts.path in ("", "/") and not (parts.query or parts.fragment or "@" in parts.netloc)
    printable = all("!" <= each <= "~" for each in text) and len(text) <= _LONGEST_URL
    if parts.scheme not in ("http", "https") or not (host and plain and printable) or port == 0:
        raise click.BadParameter("write http://HOST:PORT or https://HOST:PORT, with nothing after")
    with suppress(ValueError):
        if ipaddress.ip_address(host).is_unspecified:
            raise click.BadParameter(f"other members cannot reach this one at {host}")
    return f"{parts.scheme}://{parts.netloc.lower()}"


cluster_options = together(
    option(
        "--cluster",
        callback=broker_addresses,
        metavar="URL[,URL...]",
        help=f"Be one member of a cluster, whose log is on these NATS brokers. Needs {SECRET}.",
    ),
    option(
        "--advertise",
        callback=_own_url,
        metavar="URL",
        help="Where the other members reach this one, as in http://this-host:8470.",
    ),
    option(
        "--cluster-name",
        default=DEFAULT_NAME,
        callback=broker_name,
        metavar="NAME",
        help="Tells clusters apart that use the same brokers.",
    ),
)


def take_cluster(options: dict[str, Any]) -> ClusterSettings | None:
    """Remove these options from a command's. Call it before `take_broker`."""
    addresses, url, name = map(options.pop, ("cluster", "advertise", "cluster_name"))
    if not addresses:
        source_of = click.get_current_context().get_parameter_source
        for given in ("advertise", "cluster_name"):
            if source_of(given) is not ParameterSource.DEFAULT:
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
