"""The options of `tocsin serve` that make it a member of a cluster."""

import logging
import os
import re
from typing import Any

import click

from tocsin.cli.options import Parsed, is_given, option, together
from tocsin.cli.serve.nats import BROKERS, NAME, connection_settings
from tocsin.persistence.cluster.settings import DEFAULT_NAME, ClusterSettings

log = logging.getLogger(__name__)

SECRET = "TOCSIN_CLUSTER_SECRET"
_ADVISED_SECRET_LENGTH = 20


def _own_url(text: str) -> str:
    url = text.strip().lower().removesuffix("/")
    found = re.fullmatch(r"(?a)https?://([\w.-]{1,253}|\[[\w:.%]{2,60}\])(?::([1-9]\d{0,4}))?", url)
    if not found or int(found[2] or 0) > 65_535:
        raise ValueError("write http://HOST:PORT or https://HOST:PORT, with nothing after")
    if re.fullmatch(r"0\.0\.0\.0|\[[0:]+\]", found[1]):
        raise ValueError(f"other members cannot reach this one at {found[1]}")
    return url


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
