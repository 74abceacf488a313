"""The options of `tocsin serve` that put the event log on JetStream."""

import re
from dataclasses import replace
from typing import Any

import click

from tocsin.cli.options import EXISTING_FILE, Parsed, is_given, option, together
from tocsin.persistence.jetstream.errors import LinkError
from tocsin.persistence.jetstream.settings import (
    DEFAULT_STREAM,
    Address,
    BrokerSettings,
    parse_addresses,
)

_OF_THE_CONNECTION = ("domain", "creds", "nkey", "ca", "cert", "key")


def _name(text: str) -> str:
    if not re.fullmatch("[A-Za-z0-9_-]{1,64}", text):
        raise ValueError("a name is 1 to 64 ASCII letters, digits, - and _")
    return text


BROKERS = Parsed("url[,url...]", parse_addresses)
NAME = Parsed("name", _name)

nats_options = together(
    option(
        "--nats",
        type=BROKERS,
        help="Keep the event log on JetStream: nats://[USER:PASSWORD@ or TOKEN@]HOST[:PORT],"
        " or tls://.",
    ),
    option(
        "--nats-stream",
        default=DEFAULT_STREAM,
        type=NAME,
        help="The stream; processes that name the same one share their events.",
    ),
    option(
        "--nats-domain",
        type=NAME,
        help="The JetStream domain, if it is not that of the broker at --nats.",
    ),
    option(
        "--nats-replicas",
        type=click.IntRange(1, 5),
        metavar="N",
        help="Copies of the stream.  [default: 3 if the brokers can hold them, else 1]",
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
    for name in names:
        if is_given(f"nats_{name}") and not (in_a_cluster and name in _OF_THE_CONNECTION):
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
