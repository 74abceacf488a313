"""`tocsin silence`, `tocsin ack` and `tocsin report`."""

from typing import Any

import click

from tocsin.cli.display import (
    local_time,
    print_json,
    print_note,
    print_result,
    print_table,
    printable,
)
from tocsin.cli.options import Duration, json_option
from tocsin.cli.remote import with_client
from tocsin.cli.watches.options import TIME, require_zone
from tocsin.client import Client
from tocsin.senders.wording import report_lines
from tocsin.wire.durations import format_duration
from tocsin.wire.watches import Silence


@click.group()
def silence() -> None:
    """Add, list and remove maintenance windows, in which alerts wait."""


@silence.command("add")
@with_client()
@click.option("--tag", help="Silence the watches that have this tag.")
@click.option("--watch", metavar="NAME", help="Silence this watch.")
@click.option("--duration", "--for", "duration", type=Duration(0.1), help="How long a window is.")
@click.option("--from", "start", type=TIME, help="When it begins.  [default: now]")
@click.option("--until", type=TIME, help="When it ends: local time, unless it has an offset.")
@click.option("--cron", help="Open a window at each of these times.")
@click.option("--timezone", help="The zone of --cron; needed unless this machine is on UTC.")
@click.option("--reason", required=True, help="Why, for your colleagues.")
@json_option
def add_silence(client: Client, as_json: bool, **terms: Any) -> None:
    """Add a silence, and print its id. Trouble that outlasts it is alerted at its end."""
    require_zone(terms)
    tags_in_use = {it.tag for it in client.list_tags()} if terms["tag"] else set()
    added = client.silence(**terms)
    print_result(added, added.id, as_json)
    if added.tag and added.tag not in tags_in_use:
        print_note(f"no watch has the tag {added.tag!r} yet; see `tocsin watch tags`")


@silence.command("list")
@with_client()
@json_option
def list_silences(client: Client, as_json: bool) -> None:
    """Show the silences that are not over, each with its open or next window."""
    silences = client.list_silences()
    if as_json:
        print_json(silences)
    elif silences:
        heading = ("ID", "SILENCES", "STATE", "FROM", "UNTIL", "REPEATS", "AUTHOR", "REASON")
        print_table([heading, *map(_row, silences)])


def _row(it: Silence) -> tuple[str | None, ...]:
    return (
        it.id,
        it.watch or f"tag {it.tag}",
        "active" if it.active else "pending",
        local_time(it.opens_at),
        local_time(it.closes_at),
        it.cron and f"{it.cron} ({it.timezone}) for {format_duration(it.duration or 0)}",
        it.author,
        it.reason,
    )


@silence.command("remove")
@with_client()
@click.argument("id")
def remove_silence(client: Client, id: str) -> None:
    """End a silence."""
    if not client.delete_silence(id.strip()):
        raise click.ClickException(f"there is no silence {id!r}; see `tocsin silence list`")


@click.command()
@with_client()
@click.argument("name")
@click.option("--note", default="", help="What you are doing about it.")
@click.option("--undo", is_flag=True, help="Let the reminders go on.")
@json_option
def ack(client: Client, name: str, note: str, undo: bool, as_json: bool) -> None:
    """Acknowledge a watch's trouble, which stops its reminders."""
    watch = client.unacknowledge_watch(name) if undo else client.acknowledge_watch(name, note)
    taken = watch.alerting.acknowledged
    who = f"acknowledged by {taken.by}" if taken else "not acknowledged"
    print_result(watch, f"{watch.name}: {watch.state}, {who}.", as_json)


@click.command()
@with_client()
@click.option("--tag", help="Only the watches that have this tag.")
@json_option
def report(client: Client, tag: str | None, as_json: bool) -> None:
    """Show the uptime and outages of the last seven days."""
    found = client.weekly_report(tag)
    if as_json:
        print_json(found)
    else:
        click.echo("\n".join(map(printable, report_lines(found))))
