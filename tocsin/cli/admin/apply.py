"""`tocsin apply`."""

import re
import tomllib
from typing import IO

import click

from tocsin.cli.admin.connection import Admin, with_admin
from tocsin.cli.display import counted, print_json, print_table, printable
from tocsin.cli.files import read_text
from tocsin.cli.options import json_option, option
from tocsin.wire.configuration import Changes, Configuration
from tocsin.wire.watch_edits import from_toml

_PLACE = re.compile(r" - at `\$\.(\w+)\[([0-9]+)\]\.?([^`]*)`\Z")


@click.command()
@with_admin(creates=True)
@click.argument("file", type=click.File("rb"))
@option("--dry-run", is_flag=True, help="Show the difference, and change nothing.")
@click.option("--prune", is_flag=True, help="Delete the other watches of the file's organizations.")
@click.option("--prune-all", is_flag=True, help="Prune even if that deletes every one of them.")
@json_option
def apply(
    admin: Admin, file: IO[bytes], dry_run: bool, prune: bool, prune_all: bool, as_json: bool
) -> None:
    """Configure a server from a TOML file.

    The file may have tokens, grants, limits, targets, watches and silences. All of it takes
    effect, or none. What it does not name is left as it is.
    """
    try:
        document = tomllib.loads(text := read_text(file))
        _check_sections(document)
    except (ValueError, RecursionError) as error:
        raise click.ClickException(printable(f"the file was not applied: {error}")) from None
    if watches := document.get("watches"):
        document["watches"] = [from_toml(it) if isinstance(it, dict) else it for it in watches]
    flags = {"dry_run": dry_run, "prune": prune, "prune_all": prune_all}
    path = "/v1/admin/apply?" + "&".join(f"{name}={str(on).lower()}" for name, on in flags.items())
    try:
        changes = admin.call("POST", path, document, reply=Changes).changes
    except click.ClickException as error:
        raise click.ClickException(_with_its_line(error.message, text)) from None
    if as_json:
        print_json(changes)
        return
    if changes:
        print_table([(it.action, it.organization, it.name, it.detail) for it in changes])
    number = counted(len(changes), "change", "changes")
    click.echo(f"{number} to make; this was a dry run." if dry_run else f"{number} made.")


def _check_sections(document: dict[str, object]) -> None:
    sections = Configuration.__struct_fields__
    for name, entries in document.items():
        if name not in sections or not isinstance(entries, list):
            headings = ", ".join(f"[[{each}]]" for each in sections)
            raise ValueError(f"{name!r} is misplaced: each entry goes under one of {headings}")


def _with_its_line(message: str, text: str) -> str:
    """The server names an entry by its place in the JSON, which the file's author never saw."""
    found = _PLACE.search(message)
    if found is None:
        return message
    section, number, field = found[1], int(found[2]), found[3]
    headings = list(re.finditer(rf"(?m)^[ \t]*\[\[\s*{section}\s*\]\]", text))
    place = [f"[[{section}]] number {number + 1}"]
    if number < len(headings):
        place[0] += " on line " + str(text.count("\n", 0, headings[number].start()) + 1)
    if field:
        place.append(field)
    return f"the file was not applied: {', '.join(place)}: {message[: found.start()]}"
