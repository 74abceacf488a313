"""`tocsin watch apply` and `export`."""

from collections import Counter
from pathlib import Path
from typing import IO

import click

from tocsin.cli.display import counted, print_json, print_note, printable
from tocsin.cli.files import is_json, make_stdout_private, read_text, write_privately
from tocsin.cli.options import json_option
from tocsin.cli.remote import with_client
from tocsin.cli.watches import views
from tocsin.cli.watches.options import TAG
from tocsin.cli.watches.plan import Step, carry_out, plan, print_results
from tocsin.cli.watches.toml_file import exported_text, read_watches
from tocsin.client import Client


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@click.option("--prune", is_flag=True, help="Delete the watches that the file does not name.")
@click.option("--prune-all", is_flag=True, help="Prune even if that deletes every one of them.")
@click.option("--tag", type=TAG, help="Prune only among the watches with this tag.")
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
    """Create or update the watches of a TOML file.

    FILE may be - for standard input. Watches and rules that it does not name are left as they are.
    """
    prune |= prune_all
    if tag is not None and not prune:
        raise click.UsageError("--tag goes with --prune")
    try:
        text = read_text(file)
        if is_json(text) and not prune:
            # A list of Healthchecks' checks. Reading it loads the server's code.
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
        _print_differences(steps)
    else:
        print_results(steps)
    if refused := sum(step.result == "refused" for step in steps):
        done = sum(step.result not in ("refused", "kept") for step in steps)
        raise click.ClickException(
            f"{refused:,} refused, {done:,} {'acceptable' if dry_run else 'applied'}"
        )


def _print_differences(steps: list[Step]) -> None:
    for step in steps:
        if step.result != "unchanged":
            details = (
                [printable(step.error)] if step.error else views.difference_lines(step.changes)
            )
            click.echo("\n  ".join([f"{printable(step.name)}: would be {step.result}", *details]))
    counts = Counter(step.result for step in steps)
    summary = ", ".join(f"{count:,} {result}" for result, count in counts.items())
    click.echo(f"A dry run: {summary}.")


@click.command()
@click.argument("names", nargs=-1)
@click.option("--tag", type=TAG, help="Only watches with this tag.")
@click.option("--keys", "with_keys", is_flag=True, help="Include the keys, which are secrets.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write this file, so that only you can read it.",
)
@with_client()
def export(
    client: Client, names: tuple[str, ...], tag: str | None, with_keys: bool, output: Path | None
) -> None:
    """Print all watches, or some, as the TOML that `apply` reads."""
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
        if with_keys:
            make_stdout_private()
        click.echo(content, nl=False)
        return
    try:
        write_privately(output, content)
    except OSError as error:
        raise click.ClickException(f"cannot write {output}: {error.strerror}") from None
    print_note(f"Wrote {counted(len(watches), 'watch', 'watches')} to {output}.")
