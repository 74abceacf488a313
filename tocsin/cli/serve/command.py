"""`tocsin serve`."""

import dataclasses
import re
import signal
from typing import IO, Any

import click
import trio

from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Unavailable
from tocsin.cli.admin.connection import one_line
from tocsin.cli.files import read_text
from tocsin.cli.options import Decorator, Duration, Parsed, data_option, option
from tocsin.cli.serve.addresses import address_options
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


def _duration(name: str, help: str, least: float, most: float = 3650 * _DAY) -> Decorator:
    """Its value is in milliseconds."""
    milliseconds = Parsed("duration", lambda text: round(Duration(least, most).parse(text) * 1000))
    return option(
        name, type=milliseconds, default=format_duration(_default(name) / 1000), help=help
    )


def _count(name: str, help: str) -> Decorator:
    return option(name, type=click.IntRange(1), default=_default(name), metavar="N", help=help)


def _heartbeat_url(text: str) -> str:
    from tocsin.senders.endpoint import check_http_url  # loads httpx

    check_http_url(text.strip())
    return text.strip()


def _admin_token(text: str | None, file: IO[bytes] | None) -> str | None:
    """For a machine with no shell, where nobody could read admin.token. No error quotes it."""
    if file:
        if text is not None:
            raise click.UsageError("give --admin-token or --admin-token-file, not both")
        try:
            text = read_text(file)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--admin-token-file") from None
    if text is None:
        return None
    # Only a fast hash of it is stored, so it must be too long to guess.
    if not re.fullmatch("[!-~]{20,1000}", token := text.strip()) or token.endswith(".token"):
        raise click.UsageError(
            "the admin token must be 20 to 1,000 random ASCII characters without spaces,"
            " such as `openssl rand -hex 32` prints"
        )
    return token


@click.command()
@data_option
@option(
    "--restored",
    is_flag=True,
    help="The directory was put back from a volume's snapshot: make every subscription reset.",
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
@_count("--max-keys", "The most keys.")
@option("--watched-keys-only", is_flag=True, help="Refuse signals to keys that have no watch.")
@_count("--max-backlog", "The most unacknowledged events of a subscription; then it must reset.")
@_count("--max-subscriptions", "The most subscriptions of an organization.")
@_count("--max-watches", "The most watches of an organization.")
@_count("--max-watch-bytes", "The memory for all watches, with their history and output.")
@_count("--max-output-bytes", "The most output of jobs that is kept for an organization.")
@_count("--max-held-per-org", "The most events held for an organization's subscriptions.")
@_count("--max-held", "The most events held for all organizations.")
@_count(
    "--max-idempotency-keys",
    "The most idempotency keys kept for an organization. Each is kept two minutes at least.",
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
    help="How much log is written between snapshots.  [default: 16 MiB, or the snapshots' size]",
)
@option(
    "--heartbeat-url",
    type=Parsed("url", _heartbeat_url),
    help="POST to this URL while the server is ready.",
)
@_duration("--heartbeat-every", "The time between those POSTs.", 0.1, _DAY)
@option(
    "--admin-token",
    help="The first admin token, in place of a new one in admin.token."
    " TOCSIN_ADMIN_TOKEN keeps it out of the process list.",
)
@option("--admin-token-file", type=click.File("rb"), help="A file that holds that token.")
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
    # A running server reloads at SIGHUP. One that is starting or stopping must not die of it.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    from tocsin.server.serving import serve_until_signalled  # slow, and --help needs none of it

    configure_logging(options.pop("log_format"), options.pop("log_level"))
    names = options.keys() & {each.name for each in dataclasses.fields(Limits)}
    limits = Limits(**{name: options.pop(name) for name in names})
    options["cluster"] = take_cluster(options)
    options["broker"] = take_broker(options, in_a_cluster=options["cluster"] is not None)
    options["admin_token"] = _admin_token(options["admin_token"], options.pop("admin_token_file"))
    options["oidc"] = take_oidc(options)
    with one_line(SettingsError, Unavailable):
        trio.run(serve_until_signalled, Settings(express=not no_express, limits=limits, **options))
