"""`tocsin key`: heartbeats from a shell."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import click

from tocsin.cli.display import print_result
from tocsin.cli.options import Duration, json_option
from tocsin.cli.remote import with_client
from tocsin.client import Client, KeyStatus, new_key
from tocsin.client.keys import checked_key
from tocsin.wire.output import OutputTail

_NAGIOS_VERDICTS = ("OK", "WARNING", "CRITICAL", "UNKNOWN")
_NAGIOS_CODES = {"normal": 0, "retirable": 1, "expired": 2, "missing": 2}
_NAGIOS_UNKNOWN = 3

_key_argument = click.argument("secret", metavar="KEY", envvar="TOCSIN_KEY")


@click.group()
def key() -> None:
    """Make, refresh, check and delete keys. They need no token."""


@key.command()
def new() -> None:
    """Print a new random key."""
    click.echo(new_key())


@key.command()
@_key_argument
@click.option("--start", is_flag=True, help="Also begin a run. `check --retire` counts from it.")
@with_client(retry="5s", credentials=False)
def beat(client: Client, secret: str, start: bool) -> None:
    """Create or refresh KEY."""
    if start:
        client.start(secret)
    else:
        client.beat(secret)


@key.command()
@_key_argument
@click.option(
    "--exit",
    "exit_code",
    type=click.IntRange(0, 255),
    default=0,
    help="The job's exit code. To a watch, any but 0 is a failure.",
)
@with_client(retry="5s", credentials=False)
def delete(client: Client, secret: str, exit_code: int) -> None:
    """Delete KEY, which ends its run."""
    client.finish(secret, exit_code)


@key.command()
@_key_argument
@click.option("-m", "--message", help="The text.  [default: standard input]")
@with_client(retry="5s", credentials=False)
def log(client: Client, secret: str, message: str | None) -> None:
    """Add text to the history of KEY's watch, and change no state."""
    checked_key(secret)  # before the wait for input
    if message is None:
        tail = OutputTail()
        while sys.stdin and (chunk := sys.stdin.buffer.read(65_536)):
            tail.feed(chunk)
        message = tail.text()
    client.log(secret, message)


class _NagiosPlugin(click.Command):
    """Any error is UNKNOWN, on standard output: click's exit codes would read as verdicts."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _unknown_on_error(ctx, "--json" in args):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _unknown_on_error(ctx, ctx.params["as_json"]):
            ctx.exit(super().invoke(ctx))


@contextmanager
def _unknown_on_error(ctx: click.Context, as_json: bool) -> Iterator[None]:
    try:
        yield
    except click.ClickException as error:
        reason = error.format_message()
        print_result({"state": "unknown", "error": reason}, f"UNKNOWN: {reason}", as_json)
        ctx.exit(_NAGIOS_UNKNOWN)


@key.command(cls=_NagiosPlugin)
@_key_argument
@click.option("--expire", type=Duration(), help="Critical if the last beat is this old.")
@click.option("--retire", type=Duration(), help="Warn if the run began this long ago.")
@json_option
@with_client(credentials=False)
def check(
    client: Client, secret: str, expire: float | None, retire: float | None, as_json: bool
) -> int:
    """Check KEY, as a Nagios plugin does.

    Exits with 0 if it is normal, 1 if it is past --retire, 2 if it is missing or past --expire,
    and 3 if it could not be checked.
    """
    status = client.check(secret, expire=expire, retire=retire)
    code = _NAGIOS_CODES[status.state]
    print_result(
        status, f"{_NAGIOS_VERDICTS[code]}: the key is {status.state}{_ages(status)}", as_json
    )
    return code


def _ages(status: KeyStatus) -> str:
    if status.refresh is None or status.reset is None:
        return ""
    now = datetime.now(UTC)
    silence, run = (
        max(0, int((now - at).total_seconds())) for at in (status.refresh, status.reset)
    )
    return f", last beat {silence} s ago, started {run} s ago | silence={silence}s run={run}s"
