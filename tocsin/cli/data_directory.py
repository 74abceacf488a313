"""Catching a `--data` that is not the server's, where a token or a target would have no effect."""

from pathlib import Path

import click
from click.core import ParameterSource

from tocsin.persistence import manifest


def require_directory(data: Path) -> None:
    if not data.is_dir():
        raise click.ClickException(f"{data} is not a data directory; see --data")


def refuse_absent_default(data: Path) -> None:
    """Only a directory that was named is created: the default depends on the current folder."""
    by_default = click.get_current_context().get_parameter_source("data") is ParameterSource.DEFAULT
    if by_default and not data.exists():
        raise click.ClickException(
            f"there is no {data} in this folder; name the server's data directory with --data"
        )


def note_if_never_served(data: Path) -> None:
    if not (data / manifest.NAME).exists():
        click.echo(
            f"Note: no server has used {data.absolute()} yet; if yours is running, check --data",
            err=True,
        )
