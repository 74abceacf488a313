"""The options of `tocsin serve` that shape its log."""

import click

from tocsin.cli.options import option, together
from tocsin.server.logs import FORMATS, LEVELS

log_options = together(
    option(
        "--log-format",
        type=click.Choice(FORMATS, case_sensitive=False),
        default="text",
        help="Either way, a record is one line on standard error.",
    ),
    option(
        "--log-level",
        type=click.Choice(LEVELS, case_sensitive=False),
        default="info",
        help="The least that is logged.",
    ),
)
