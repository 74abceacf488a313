"""The options of `tocsin serve` that put the event log on JetStream."""

import re
from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource

from tocsin.cli.options import EXISTING_FILE, option, together
from tocsin.persistence.jetstream.errors import LinkError
from tocsin.persistence.jetstream.settings import (
    DEFAULT_STREAM,
    Address,
    BrokerSettings,
    parse_addresses,
)

_OF_THE_CONNECTION = ("domain", "creds", "nkey", "ca", "cert", "key")
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}").fullmatch


def broker_addresses(
    _: click.Context, __: click.Parameter, text: str | None
) -> tuple[Address, ...]:
    try:
        return () if text is None else parse_addresses(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def broker_name(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name is not None and not _NAME(name):
        raise click.BadParameter("a name is 1 to 64 ASCII letters, digits, - and _")
    return name


nats_options = together(
    option(
        "--nats",
        callback=broker_addresses,
        metavar="URL[,URL...]",
        help="Keep the event log on JetStream: nats://[USER:PASSWORD@ or TOKEN@]HOST[:PORT],"
        " or tls://.",
    ),
    option(
        "--nats-stream",
        default=DEFAULT_STREAM,
        callback=broker_name,
        metavar="NAME",
        help="The stream; processes that name the same one share their events.",
    ),
    option(
        "--nats-domain",
        callback=broker_name,
        metavar="NAME",
        help="The JetStream domain, if it is not that of the broker at --nats.",
    ),
    option(
        "--nats-replicas",
        type=click.IntRange(1, 5),
        default=1,
        metavar="N",
        help="Copies of the stream in a cluster.",
    ),
    option(
        "--nats-max-bytes",
        type=click.IntRange(1024),
        metavar="BYTES",
        help="The stream's size; past it the oldest events go."
        "  [default: 10 GiB, or what the broker has room for]",
    ),
    option(
        "--nats-creds", type=EXISTING_FILE, help="A NATS credentials file: a user's JWT and seed."
    ),
    option("--nats-nkey", type=EXISTING_FILE, help="A file with a user's NKey seed."),
    option(
        "--nats-ca", type=EXISTING_FILE, help="Trust this CA, in PEM, for the broker's certificate."
    ),
    option("--nats-cert", type=EXISTING_FILE, help="A client certificate for the broker, in PEM."),
    option("--nats-key", type=EXISTING_FILE, help="Its private key, in PEM."),
)


def take_broker(options: dict[str, Any], *, in_a_cluster: bool = False) -> BrokerSettings | None:
    """Remove these options from a command's, and check them together."""
    addresses = options.pop("nats")
    settings = connection_settings(addresses, options) if addresses else None
    names = [name.removeprefix("nats_") for name in options if name.startswith("nats_")]
    details = {name: options.pop(f"nats_{name}") for name in names}
    if settings:
        return replace(settings, **details)
    source_of = click.get_current_context().get_parameter_source
    for name in names:
        given = source_of(f"nats_{name}") is not ParameterSource.DEFAULT
        if given and not (in_a_cluster and name in _OF_THE_CONNECTION):
            raise click.UsageError(f"--nats-{name.replace('_', '-')} needs --nats")
    return None


def connection_settings(addresses: tuple[Address, ...], options: dict[str, Any]) -> BrokerSettings:
    """How to reach a broker and log in, for --nats and --cluster alike."""
    details = {name: options[f"nats_{name}"] for name in _OF_THE_CONNECTION}
    settings = BrokerSettings(addresses, **details)
    if settings.key and not settings.cert:
        raise click.UsageError("--nats-key needs --nats-cert")
    if settings.creds and settings.nkey:
        raise click.UsageError("give --nats-creds or --nats-nkey, not both")

    from tocsin.persistence.jetstream.credentials import read_credentials  # imports nats

    try:
        read_credentials(settings)
    except LinkError as error:
        raise click.ClickException(str(error)) from None
    return settings
