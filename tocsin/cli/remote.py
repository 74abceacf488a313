"""What the commands that call a server share: their options, their client and their errors."""

import functools
import importlib
import logging
import sys
from collections.abc import Callable
from typing import Any

import click

from tocsin.cli.display import printable
from tocsin.cli.options import Duration, option
from tocsin.client import Client, TocsinError
from tocsin.client.settings import DEFAULT_ORGANIZATION, DEFAULT_URL

_Command = Callable[..., Any]

json_option = option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")

_CREDENTIALS = [
    option("--token", help="A bearer token. TOCSIN_TOKEN keeps it out of the process list."),
    option("--org", default=DEFAULT_ORGANIZATION, help="The organization to act as."),
]


def with_client(*, retry: str = "0", credentials: bool = True) -> Callable[[_Command], _Command]:
    """Add the connection's options, and pass the command a `Client` made from them."""
    options = [
        option("--url", default=DEFAULT_URL, help="The server."),
        *(_CREDENTIALS if credentials else []),
        option("--timeout", type=Duration(0.1), default="10s", help="How long a reply may take."),
        option("--retry", type=Duration(), default=retry, help="How long to try a failing server."),
    ]

    def decorate(command: _Command) -> _Command:
        @functools.wraps(command)
        def connected(url: str, timeout: float, retry: float, **arguments: Any) -> Any:
            logging.basicConfig(format="tocsin: %(message)s")
            _import_httpcore_without_trio()
            token, organization = arguments.pop("token", None), arguments.pop("org", None)
            try:
                with Client(url, token, organization, timeout=timeout, retry_for=retry) as client:
                    return command(client, **arguments)
            except ValueError as error:
                raise click.UsageError(printable(str(error))) from None
            except TocsinError as error:
                raise click.ClickException(printable(str(error))) from None

        return functools.reduce(lambda inner, add: add(inner), reversed(options), connected)

    return decorate


def _import_httpcore_without_trio() -> None:
    """httpcore imports Trio if it can: a third of the run time of a command that never uses it."""
    if "trio" not in sys.modules:
        sys.modules["trio"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("httpcore")
        finally:
            del sys.modules["trio"]
