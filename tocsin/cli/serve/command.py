"""`tocsin serve`."""

import dataclasses
import signal
from collections.abc import Callable
from typing import Any

import click
import trio

from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Unavailable
from tocsin.cli.errors import one_line
from tocsin.cli.options import Duration, data_option, option, parsed_by
from tocsin.cli.serve.addresses import address_options
from tocsin.cli.serve.admin_token import admin_token_options, take_admin_token
from tocsin.cli.serve.cluster import cluster_options, take_cluster
from tocsin.cli.serve.nats import nats_options, take_broker
from tocsin.cli.serve.oidc import oidc_options, take_oidc
from tocsin.server.logs import FORMATS, LEVELS, configure_logging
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
        callback=parsed_by(lambda seconds: round(seconds * 1000)),
        help=help,
    )


def _count(name: str, help: str) -> Callable[[Any], Any]:
    return option(name, type=click.IntRange(1), default=_default(name), metavar="N", help=help)


def _heartbeat_url(text: str) -> str:
    from tocsin.senders.endpoint import check_http_url  # loads httpx

    check_http_url(text.strip())
    return text.strip()


@click.command()
@data_option
@option(
    "--restored",
    is_flag=True,
    help="The directory was rolled back, as to a volume's snapshot: every subscription must reset.",
)
@address_options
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
@option(
    "--heartbeat-url",
    callback=parsed_by(_heartbeat_url),
    metavar="URL",
    help="POST to this URL while the server is ready.",
)
@_duration("--heartbeat-every", "The time between those POSTs.", 0.1, _DAY)
@admin_token_options
@oidc_options
@option(
    "--log-format",
    type=click.Choice(FORMATS, case_sensitive=False),
    default="text",
    help="The form of the log's lines, on standard error.",
)
@option(
    "--log-level",
    type=click.Choice(LEVELS, case_sensitive=False),
    default="info",
    help="The lowest level that is logged.",
)
def serve(no_express: bool, **options: Any) -> None:
    """Run the server.

    Every option is also TOCSIN_<NAME> in the environment. A duration is seconds, or 90s, 5m, 1h30m
    or 35d.
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # while starting and stopping; between, a reload
    from tocsin.server.serving import serve_until_signalled  # slow, and --help needs none of it

    configure_logging(options.pop("log_format"), options.pop("log_level"))
    names = options.keys() & {each.name for each in dataclasses.fields(Limits)}
    limits = Limits(**{name: options.pop(name) for name in names})
    options["cluster"] = take_cluster(options)
    options["broker"] = take_broker(options, in_a_cluster=options["cluster"] is not None)
    options["admin_token"] = take_admin_token(options)
    options["oidc"] = take_oidc(options)
    with one_line(SettingsError, Unavailable):
        trio.run(serve_until_signalled, Settings(express=not no_express, limits=limits, **options))
