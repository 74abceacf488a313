"""`tocsin watch import`."""

import os
import shlex
import socket
import sys
import time
import warnings
from pathlib import Path
from typing import IO, Any

import click

from tocsin.cli.files import is_json, read_path, read_text
from tocsin.cli.options import json_option, own_user
from tocsin.cli.remote import with_client
from tocsin.cli.watches.plan import difference
from tocsin.client import Client


@click.command("import")
@click.argument(
    "paths",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
)
@click.option(
    "--format",
    type=click.Choice(["crontab", "system-crontab", "systemd", "healthchecks"]),
    help="What the files are.  [default: by their names and content]",
)
@click.option("--timezone", help="The zone that the jobs run in.  [default: this machine's]")
@click.option("--host", help="The machine that runs them, for the names.  [default: this one]")
@click.option("--user", help="Whose crontab or user timers they are.  [default: you]")
@click.option(
    "--tocsin", metavar="COMMAND", help="How to call tocsin on that machine.  [default: as here]"
)
@click.option("--channels", type=click.File("rb"), help="The JSON of Healthchecks' channels.")
@click.option("--tag", "tags", multiple=True, help="A tag for each watch. Repeatable.")
@click.option("--paused", is_flag=True, help="Pause each new watch until its first signal.")
@click.option("--dry-run", is_flag=True, help="Make and change no watch.")
@json_option
@with_client(retry="5s")
def import_watches(
    client: Client,
    paths: tuple[Path, ...],
    format: str | None,
    timezone: str | None,
    host: str | None,
    user: str | None,
    tocsin: str | None,
    channels: IO[bytes] | None,
    **options: Any,
) -> None:
    """Make watches from crontabs, systemd timers or Healthchecks.

    FILE may be a folder, or - for standard input. For cron and systemd it prints the lines that
    make the jobs report, and edits nothing. What cannot be carried over is named.
    """
    files = _read_all(paths)
    if format == "healthchecks" or (format is None and any(is_json(text) for _, text in files)):
        from tocsin.cli.importing.healthchecks import import_checks

        if len(files) != 1:
            raise click.UsageError("import Healthchecks' checks from one file, by themselves")
        names = None if channels is None else read_text(channels)
        import_checks(client, files[0][1], channels=names, **options)
        return
    if channels is not None:
        raise click.UsageError("--channels goes with Healthchecks' checks")
    from tocsin.cli.importing.job import Setting
    from tocsin.cli.importing.schedulers import import_jobs, read_jobs

    setting = Setting(
        host=host or socket.gethostname().partition(".")[0],
        user=user or own_user(),
        timezone=_checked_zone(timezone or _own_zone()),
        tocsin=tuple(shlex.split(tocsin or "")) or _own_command(),
        url=client.url,
    )
    jobs = [it for file in files for it in read_jobs(*file, format, setting, len(files) > 1)]
    import_jobs(client, jobs, **options)


def _read_all(paths: tuple[Path, ...]) -> list[tuple[Path | None, str]]:
    """Each file once. Standard input has no path."""
    named = (Path(os.path.abspath(it)) if str(it) != "-" else None for it in paths)
    files = dict.fromkeys(it for each in named for it in _files_in(each))
    return [(path, read_path(path)) for path in files]


def _files_in(path: Path | None) -> list[Path | None]:
    """A folder's timers, or else the files that cron would read: not backups or hidden ones."""
    if path is None or not path.is_dir():
        return [path]
    crontabs = (it for it in path.glob("*") if it.is_file() and not set(it.name) & set(".~#"))
    return [*(sorted(path.glob("*.timer")) or sorted(crontabs))]


def _own_zone() -> str:
    import tzlocal

    try:
        with warnings.catch_warnings(action="ignore"):  # of a machine that names no zone
            tzlocal.reload_localzone()
            name = tzlocal.get_localzone_name()
    except (LookupError, ValueError):
        name = None
    if not name and (time.timezone or time.altzone):
        raise click.UsageError("this machine's zone has no IANA name: give --timezone")
    return name or "UTC"


def _checked_zone(name: str) -> str:
    """The zone's proper name. A bad one is one error here, and not one for every job."""
    return str(difference(None, {"cron": "@daily", "timezone": name})["timezone"][1])


def _own_command() -> tuple[str, ...]:
    """How to run `tocsin`, by its whole path, since a scheduler's PATH is short."""
    if Path(sys.argv[0]).name == "tocsin":
        return (os.path.abspath(sys.argv[0]),)
    return sys.executable, "-m", "tocsin"
