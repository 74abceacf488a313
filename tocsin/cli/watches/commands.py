"""`tocsin watch`: the rules that turn a key's silence into events and alerts."""

from datetime import datetime
from typing import Any, get_args

import click
import msgspec

from tocsin.cli.display import counted, print_json, print_note, print_result, print_table
from tocsin.cli.importing.command import import_watches
from tocsin.cli.options import Duration, json_option
from tocsin.cli.remote import with_client
from tocsin.cli.watches import views
from tocsin.cli.watches.apply import apply, export
from tocsin.cli.watches.editing import edit, rename, rotate_key, set_watch
from tocsin.cli.watches.options import TAG, TIME
from tocsin.client import Client, Watch
from tocsin.wire.watches import STATES, Order


@click.group(commands=[set_watch, edit, rename, rotate_key, apply, export, import_watches])
def watch() -> None:
    """Create, edit, list, pause and import watches."""


@watch.command("list")
@click.option(
    "--state",
    "states",
    type=click.Choice(["trouble", *STATES], case_sensitive=False),
    multiple=True,
    help="Only watches in this state. Repeatable.",
)
@click.option("--tag", type=TAG, help="Only watches with this tag.")
@click.option("--search", help="Only names that contain this text.")
@click.option("--order", type=click.Choice(get_args(Order)), default="trouble", show_default=True)
@json_option
@with_client()
def list_watches(client: Client, order: Order, as_json: bool, **filters: Any) -> None:
    """List watches, those in trouble first."""
    watches = client.list_watches(order=order, **filters)
    if as_json:
        print_json(watches)
    elif watches:
        views.print_watches(watches)
    else:
        hint = " match" if any(filters.values()) else " yet: `tocsin watch set` makes one"
        print_note(f"No watches{hint}.")


@watch.command()
@click.argument("name")
@json_option
@with_client()
def show(client: Client, name: str, as_json: bool) -> None:
    """Show a watch with its recent runs and its last failure."""
    found, history = client.get_watch(name), client.watch_history(name)
    if as_json:
        print_json(msgspec.structs.asdict(found) | {"history": history})
    else:
        views.print_watch(found, client.url)
        views.print_recent(history)


@watch.command()
@click.argument("name")
@json_option
@with_client()
def history(client: Client, name: str, as_json: bool) -> None:
    """Show a watch's changes, runs and outages, newest first."""
    (print_json if as_json else views.print_history)(client.watch_history(name))


@watch.command()
@click.argument("name")
@json_option
@with_client()
def logs(client: Client, name: str, as_json: bool) -> None:
    """Show a watch's pings with their output, oldest first."""
    found = client.watch_history(name)
    if as_json:
        print_json(found.pings[::-1])
    else:
        views.print_log(found)


@watch.command()
@json_option
@with_client()
def tags(client: Client, as_json: bool) -> None:
    """List the tags in use."""
    found = client.list_tags()
    if as_json:
        print_json(found)
    else:
        rows = ((it.tag, it.watches, it.in_trouble) for it in found)
        print_table([("TAG", "WATCHES", "IN TROUBLE"), *rows])


@watch.command()
@click.argument("name", required=False)
@click.option("--tag", help="Pause every watch with this tag.")
@click.option("--for", "duration", type=Duration(), help="Resume after this long.")
@click.option("--until", type=TIME, help="Resume at this time: local, unless it has an offset.")
@click.option("--until-signal", is_flag=True, help="Resume at the job's next signal, if sooner.")
@json_option
@with_client(retry="5s")
def pause(
    client: Client,
    name: str | None,
    tag: str | None,
    duration: float | None,
    until: datetime | None,
    until_signal: bool,
    as_json: bool,
) -> None:
    """Stop a watch from raising events and alerts."""
    if duration is not None and until is not None:
        raise click.UsageError("give --for or --until, not both")
    selected = _name_or_tag(name, tag)
    act = client.pause_watch if tag is None else client.pause_tagged
    _report("Paused", act(selected, until or duration, until_signal=until_signal), as_json)


@watch.command()
@click.argument("name", required=False)
@click.option("--tag", help="Resume every watch with this tag.")
@json_option
@with_client(retry="5s")
def resume(client: Client, name: str | None, tag: str | None, as_json: bool) -> None:
    """End a watch's pause."""
    selected = _name_or_tag(name, tag)
    act = client.resume_watch if tag is None else client.resume_tagged
    result = act(selected)
    held = client.list_watches(tag=tag, states=["paused"]) if tag is not None else []
    if isinstance(result, int) and held and not as_json:
        click.echo(f"Resumed {result - len(held):,} of {counted(result, 'watch', 'watches')}.")
    else:
        _report("Resumed", result, as_json)
    for each in held:
        print_note(f"{each.name} has a pause of its own or of another tag: resume it by name")


def _name_or_tag(name: str | None, tag: str | None) -> str:
    given = [each for each in (name, tag) if each is not None]
    if len(given) != 1:
        raise click.UsageError("give either a watch's name or --tag")
    return given[0]


def _report(verb: str, result: Watch | int, as_json: bool) -> None:
    if result == 0:
        raise click.ClickException("no watch has that tag")
    if isinstance(result, int):
        print_result({"matched": result}, f"{verb} {counted(result, 'watch', 'watches')}.", as_json)
    else:
        print_result(result, f"{verb} {result.name}: {views.state(result)}.", as_json)


@watch.command()
@click.argument("name")
@with_client()
def delete(client: Client, name: str) -> None:
    """Delete a watch and its history."""
    if not client.delete_watch(name):
        raise click.ClickException(f"there is no watch named {name!r}")
