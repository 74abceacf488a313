"""`tocsin ping-key`: the key with which jobs reach watches by slug."""

import click

from tocsin.cli.remote import with_client
from tocsin.client import Client


@click.group("ping-key")
def ping_key() -> None:
    """Show, set and rotate the key for pings by slug."""


@ping_key.command()
@with_client()
def show(client: Client) -> None:
    """Print the ping key."""
    key = client.get_ping_key()
    if key is None:
        raise click.ClickException("there is no ping key yet: `tocsin ping-key rotate` makes one")
    click.echo(key)


# Healthchecks' keys may begin with a hyphen.
@ping_key.command(
    "set", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("key", envvar="TOCSIN_PING_KEY")
@with_client(retry="5s")
def set_key(client: Client, key: str) -> None:
    """Put KEY in force, such as the one that jobs have from Healthchecks.

    TOCSIN_PING_KEY keeps it out of the process list.
    """
    click.echo(client.set_ping_key(key.strip()))


@ping_key.command()
@with_client(retry="5s")
def rotate(client: Client) -> None:
    """Make a new ping key, and print it. The old one stops working at once."""
    click.echo(client.set_ping_key())
