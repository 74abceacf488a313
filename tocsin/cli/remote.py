"""What the commands that call a server share: their options, their client and their errors."""

import functools
import importlib
import logging
import sys
from typing import Any

import click

from tocsin.cli.display import printable
from tocsin.cli.options import Command, Decorator, Duration, Parsed, option, together
from tocsin.client import Client, TocsinError
from tocsin.client.settings import DEFAULT_ORGANIZATION, DEFAULT_URL, checked_organization

ORGANIZATION = Parsed("org", checked_organization)

_CREDENTIALS = [
    option("--token", help="A bearer token. TOCSIN_TOKEN keeps it out of the process list."),
    option(
        "--org",
        type=ORGANIZATION,
        default=DEFAULT_ORGANIZATION,
        help="The organization to act as.",
    ),
]


def connection_options(
    *, retry: str, credentials: bool, duration: type[Duration] = Duration
) -> Decorator:
    """Add the options that `connect` takes."""
    return together(
        option("--url", default=DEFAULT_URL, help="The server."),
        *(_CREDENTIALS if credentials else []),
        option("--timeout", type=duration(0.1), default="10s", help="How long a reply may take."),
        option("--retry", type=duration(), default=retry, help="How long to try a failing server."),
    )


def connect(
    url: str, timeout: float, retry: float, token: str | None = None, org: str | None = None
) -> Client:
    logging.basicConfig(format="tocsin: %(message)s")
    _import_httpcore_quickly()
    return Client(url, token, org, timeout=timeout, retry_for=retry)


def with_client(*, retry: str = "0", credentials: bool = True) -> Decorator:
    """Add the connection's options, and pass the command a `Client` made from them."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def connected(url: str, timeout: float, retry: float, **arguments: Any) -> Any:
            token, organization = arguments.pop("token", None), arguments.pop("org", None)
            try:
                with connect(url, timeout, retry, token, organization) as client:
                    return command(client, **arguments)
            except ValueError as error:
                raise click.UsageError(printable(str(error))) from None
            except TocsinError as error:
                raise click.ClickException(printable(str(error))) from None

        return connection_options(retry=retry, credentials=credentials)(connected)

    return decorate


def _import_httpcore_quickly() -> None:
    """It imports Trio and HTTP/2 if it can, which would double the time that a beat takes."""
    unused = {"trio", "h2"}
    if unused.isdisjoint(sys.modules):
        sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
        try:
            importlib.import_module("httpcore")
        finally:
            for name in unused:
                del sys.modules[name]
