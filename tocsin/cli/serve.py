"""`tocsin serve`."""

import dataclasses
import re
import signal
from collections.abc import Callable
from typing import Any

import click
import trio

from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Unavailable
from tocsin.cli.admin_token_options import admin_token_options, take_admin_token
from tocsin.cli.cluster_options import cluster_options, take_cluster
from tocsin.cli.cors_options import cors_option
from tocsin.cli.errors import one_line
from tocsin.cli.heartbeat_options import heartbeat_options
from tocsin.cli.log_options import log_options
from tocsin.cli.nats_options import nats_options, take_broker
from tocsin.cli.oidc_options import oidc_options, take_oidc
from tocsin.cli.options import EXISTING_FILE, Duration, data_option, option
from tocsin.cli.proxy_options import proxy_option
from tocsin.server.logs import configure_logging
from tocsin.server.settings import Settings, SettingsError
from tocsin.wire.durations import format_duration

_DAY = 86_400
_DEFAULTS = {
    each.name: each.default for kind in (Settings, Limits) for each in dataclasses.fields(kind)
}


def _default(name: str) -> Any:
    return _DEFAULTS[name.removeprefix("--").replace("-", "_")]


def _duration(
    name: str, help: str, least: float, most: float = 3650 * _DAY
) -> Callable[[Any], Any]:
    return option(
        name,
        type=Duration(least, most),
        default=format_duration(_default(name) / 1000),
        callback=lambda _context, _option, seconds: round(seconds * 1000),
        help=help,
    )


def _count(name: str, help: str) -> Callable[[Any], Any]:
    return option(name, type=click.IntRange(1), default=_default(name), metavar="N", help=help)


def _address(_context: click.Context, _option: click.Parameter, text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and "/" not in host and port.isascii() and port.isdigit() and int(port) < 65_536):
        raise click.BadParameter(f"{text!r} is not HOST:PORT, as in 127.0.0.1:8470 or [::]:8470")
    return host.removeprefix("[").removesuffix("]"), int(port)


def _public_url(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    url = (text or "").strip().rstrip("/").removesuffix("/ui")
    if url and not re.fullmatch(r"(?ai)https?://[\w.:\[\]-]{1,260}(/[\w./~%-]{0,200})?", url):
        raise click.BadParameter("write it as https://HOST[:PORT][/PATH], with no user or query")
    return url or None


@click.command()
@data_option
@option(
    "--restored",
    is_flag=True,
    help="The directory was rolled back, as to a volume's snapshot: every subscription must reset.",
)
@option(
    "--bind",
    default="{}:{}".format(*_default("bind")),
    callback=_address,
    metavar="HOST:PORT",
    help="Where to listen.",
)
@option(
    "--public-url",
    callback=_public_url,
    metavar="URL",
    help="Where people reach this server, for the links in alerts.",
)
@option("--certfile", type=EXISTING_FILE, help="A certificate chain, in PEM: serve TLS and HTTP/2.")
@option("--keyfile", type=EXISTING_FILE, help="Its private key, in PEM.")
@cors_option
@proxy_option
@nats_options
@cluster_options
@_duration("--drain", "How long to go on answering after SIGTERM, with ready at 503.", 0, 600)
@option("--no-express", is_flag=True, help="Serve every request through Quart, which is slower.")
@option(
    "--metrics-name-organizations",
    is_flag=True,
    help="Name every organization in /metrics, and not only the token's own.",
)
@option("--issuer", default=_default("issuer"), help="What events give as their ownerissuer.")
@_duration("--poll-wait", "How long a poll waits for an event.", 0, 60)
@_duration("--ack-wait", "How long before an unacknowledged event comes again.", 0.1, 3600)
@_duration("--event-retention", "How long an event may stay unacknowledged.", 1)
@_duration("--key-retention", "How long a key lasts without a beat; 8d at least.", 8 * _DAY)
@_duration("--subscription-retention", "How long an unused subscription lasts.", 120)
@_count("--max-keys", "Keys in all.")
@option("--watched-keys-only", is_flag=True, help="Refuse signals to keys that have no watch.")
@_count("--max-backlog", "Unacknowledged events of a subscription, before it must reset.")
@_count("--max-subscriptions", "Subscriptions of an organization.")
@_count("--max-watches", "Watches of an organization.")
@_count("--max-output-bytes", "Output of jobs kept for an organization.")
@_count("--max-held-per-org", "Events held for an organization's subscriptions.")
@_count("--max-held", "Events held in all.")
@_count(
    "--max-idempotency-keys",
    "Publishes of an organization that a retry can find, and all of the last two minutes.",
)
@option(
    "--publish-rate",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Events a second for an organization; 0 is no limit.",
)
@option(
    "--snapshot-after",
    type=click.IntRange(1024),
    metavar="BYTES",
    help="Log between snapshots.  [default: 16 MiB, or the snapshots' size]",
)
@heartbeat_options
@admin_token_options
@oidc_options
@log_options
def serve(no_express: bool, **options: Any) -> None:
    """Run the server.

    Every option is also TOCSIN_<NAME> in the environment. A duration is seconds, or 90s, 5m, 1h30m
    or 35d.
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # while starting and stopping; between, a reload
    from tocsin.server.serving import (
        serve_until_signalled,  # half a second that --help can do without
    )

    configure_logging(options.pop("log_format"), options.pop("log_level"))
    names = options.keys() & {each.name for each in dataclasses.fields(Limits)}
    limits = Limits(**{name: options.pop(name) for name in names})
    options["cluster"] = take_cluster(options)
    options["broker"] = take_broker(options, in_a_cluster=options["cluster"] is not None)
    options["admin_token"] = take_admin_token(options)
    options["oidc"] = take_oidc(options)
    with one_line(SettingsError, Unavailable):
        trio.run(serve_until_signalled, Settings(express=not no_express, limits=limits, **options))
