"""`tocsin watch apply` and `export`."""

import os
import re
import stat
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import IO

import click

from tocsin.cli.display import counted, print_json, print_table
from tocsin.cli.options import json_option
from tocsin.cli.remote import with_client
from tocsin.cli.text_file import read_text
from tocsin.cli.watches import views
from tocsin.cli.watches.plan import Step, carry_out, plan
from tocsin.cli.watches.toml_file import exported_text, read_watches
from tocsin.client import Client

is_json = re.compile(r"\s*(\[\s*)?\{").match


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@click.option("--prune", is_flag=True, help="Delete the watches that the file does not name.")
@click.option("--prune-all", is_flag=True, help="The same, even if none of them would be left.")
@click.option("--tag", help="Prune only among the watches with this tag.")
@json_option
@with_client(retry="5s")
def apply(
    client: Client,
    file: IO[bytes],
    dry_run: bool,
    prune: bool,
    prune_all: bool,
    tag: str | None,
    as_json: bool,
) -> None:
    """Create or update the watches of a TOML file; - is standard input.

    Watches and rules that it says nothing of are left alone.
    """
    prune |= prune_all
    if tag is not None and not prune:
        raise click.UsageError("--tag goes with --prune")
    try:
        text = read_text(file)
        if is_json(text) and not prune:
            from tocsin.cli.importing.healthchecks import import_checks

            import_checks(client, text, paused=False, dry_run=dry_run, as_json=as_json)
            return
        wanted = read_watches(text)
        watches = client.list_watches()
        prunable = [it.name for it in watches if prune and (tag is None or tag in it.tags)]
        steps = plan(watches, wanted, prunable, prune_all)
    except ValueError as error:
        raise click.UsageError(f"the file was not applied: {error}") from None
    carry_out(client, steps, dry_run)
    if as_json:
        print_json([step.as_json() for step in steps])
    elif dry_run:
        print_differences(steps)
    else:
        rows = ((step.name, step.result, step.error or step.key) for step in steps)
        print_table([("NAME", "RESULT", "KEY"), *rows])
    if refused := sum(step.result == "refused" for step in steps):
        done = sum(step.result not in ("refused", "kept") for step in steps)
        raise click.ClickException(
            f"{refused:,} refused, {done:,} {'not' if dry_run else 'applied'}"
        )


def print_differences(steps: list[Step]) -> None:
    for step in steps:
        if step.result != "unchanged":
            click.echo(f"{views.value(step.name)}: would be {step.result}")
            for line in [step.error] if step.error else views.difference_lines(step.changes):
                click.echo(f"  {line}")
    counts = Counter(step.result for step in steps)
    summary = ", ".join(f"{count:,} {result}" for result, count in counts.items())
    click.echo(f"A dry run: {summary}.")


@click.command()
@click.argument("names", nargs=-1)
@click.option("--tag", help="Only watches with this tag.")
@click.option("--keys", "with_keys", is_flag=True, help="Include the keys, which are secrets.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write this file, which only you can read.",
)
@with_client()
def export(
    client: Client, names: tuple[str, ...], tag: str | None, with_keys: bool, output: Path | None
) -> None:
    """Print watches as the TOML that `apply` reads: all, or those named."""
    if names and tag is not None:
        raise click.UsageError("give names or --tag, not both")
    watches = list(map(client.get_watch, names)) or client.list_watches(tag=tag)
    if not watches:
        raise click.ClickException(
            "there are no watches" if tag is None else "no watch has that tag"
        )
    if with_keys and not all(watch.key for watch in watches):
        raise click.ClickException("--keys needs a token with the permission `watch`")
    content = exported_text(watches, with_keys).encode()
    if output is None or str(output) == "-":
        if with_keys and _others_can_read_stdout():
            click.echo("Note: others can read that file; --output makes a private one", err=True)
        click.echo(content, nl=False)
        return
    try:
        _write_privately(output, content)
    except OSError as error:
        raise click.ClickException(f"cannot write {output}: {error.strerror}") from None
    click.echo(f"Wrote {counted(len(watches), 'watch', 'watches')} to {output}.", err=True)


def _others_can_read_stdout() -> bool:
    try:
        mode = os.fstat(sys.stdout.fileno()).st_mode
    except OSError:
        return False
    return stat.S_ISREG(mode) and bool(mode & (stat.S_IRGRP | stat.S_IROTH))


def _write_privately(path: Path, content: bytes) -> None:
    """Write with mode 0600. A rename does it, so that a failure leaves an older file whole."""
    if path.exists() and not path.is_file():  # a pipe or a device
        path.write_bytes(content)
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        draft.write_bytes(content)
        draft.replace(path)
