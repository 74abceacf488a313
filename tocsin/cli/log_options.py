"""The options of `tocsin serve` that shape its log."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from tocsin.cli.options import option
from tocsin.server.logs import FORMATS, LEVELS

_Command = TypeVar("_Command", bound=Callable[..., Any])

_format = option(
    "--log-format",
    type=click.Choice(FORMATS, case_sensitive=False),
    default="text",
    help="Either way, a record is one line on standard error.",
)
_level = option(
    "--log-level",
    type=click.Choice(LEVELS, case_sensitive=False),
    default="info",
    help="The least that is logged.",
)


def log_options(command: _Command) -> _Command:
    return _format(_level(command))
