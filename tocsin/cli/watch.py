"""`tocsin watch`: the rules that turn a key's silence into events and alerts."""

import time
from datetime import UTC, datetime
from typing import IO, Any

import click
import msgspec

from tocsin.cli import watch_display
from tocsin.cli.display import counted, print_json, print_table, printable
from tocsin.cli.options import Duration
from tocsin.cli.remote import json_option, with_client
from tocsin.client import BatchRefused, Client, Refused, Watch, WatchRules
from tocsin.client.keys import checked_key
from tocsin.wire.watches import STATES

_OUTCOMES = {200: "updated", 201: "created"}
_ZONE_PREFIXES = ("CRON_TZ", "TZ")
_DROPPABLE = ("expire", "retire", "every", "cron", "on_demand", "remind", "tags", "alerts")


@click.group()
def watch() -> None:
    """Create, list, pause and delete watches."""


# The rules take no TOCSIN_* variables: a job's own TOCSIN_KEY must not end up on another watch.
@watch.command("set")
@click.argument("name")
@click.option("--expire", type=Duration(), help="The longest silence.")
@click.option("--retire", type=Duration(), help="The longest run.")
@click.option("--every", type=Duration(), help="A schedule: the time from one run to the next.")
@click.option("--cron", help="A schedule: five crontab fields, in quotes.")
@click.option("--timezone", help="The IANA zone of --cron; needed unless this machine is on UTC.")
@click.option("--grace", type=Duration(), help="How late a run may be.  [default: 5m]")
@click.option("--on-demand", is_flag=True, help="Count --expire only during a run.")
@click.option("--remind", type=Duration(), help="Repeat the alert this often during trouble.")
@click.option("--key", help="The key to watch.  [default: a new one]")
@click.option("--tag", "tags", multiple=True, help="A tag. Repeatable.")
@click.option("--alert", "alerts", multiple=True, help="Alert only this target. Repeatable.")
@click.option("--no-alerts", is_flag=True, help="Alert no target.")
@json_option
@with_client(retry="5s")
def set_watch(
    client: Client,
    name: str,
    key: str | None,
    alerts: tuple[str, ...],
    no_alerts: bool,
    as_json: bool,
    **rules: Any,
) -> None:
    """Create a watch, or replace all its rules."""
    if alerts and no_alerts:
        raise click.UsageError("give --alert or --no-alerts, not both")
    rules["key"] = None if key is None else checked_key(key)
    rules["alerts"] = alerts if alerts or no_alerts else None
    new = WatchRules(**rules)
    _require_zone(name, new)
    old = _find(client, name)
    result = client.set_watch(name, new)
    if dropped := [rule for rule in _DROPPABLE if getattr(old, rule, None) and not rules[rule]]:
        click.echo(f"Note: `set` replaces all rules, so it dropped {', '.join(dropped)}", err=True)
    if as_json:
        print_json(result)
    else:
        watch_display.print_watch(result, client.url)


def _find(client: Client, name: str) -> Watch | None:
    try:
        return client.get_watch(name)
    except Refused as refusal:
        if refusal.code != "watch_not_found":
            raise
        return None


def _require_zone(name: str, rules: WatchRules) -> None:
    """The API assumes UTC and cron the local zone; where they differ, every run would be missed."""
    if not rules.cron or rules.timezone or rules.cron.lstrip().upper().startswith(_ZONE_PREFIXES):
        return
    if time.timezone or time.altzone:
        raise click.UsageError(
            f"{name!r} has a cron schedule and no timezone, and this machine is not on UTC:"
            " give the zone that cron runs in, such as Europe/Helsinki or UTC"
        )


@watch.command("list")
@click.option(
    "--state",
    "states",
    type=click.Choice(["trouble", *STATES], case_sensitive=False),
    multiple=True,
    help="Only watches in this state. Repeatable.",
)
@click.option("--tag", help="Only watches with this tag.")
@click.option("--search", help="Only names that contain this text.")
@json_option
@with_client()
def list_watches(client: Client, as_json: bool, **filters: Any) -> None:
    """List watches, those in trouble first."""
    watches = client.list_watches(order="trouble", **filters)
    if as_json:
        print_json(watches)
    elif watches:
        watch_display.print_watches(watches)
    else:
        hint = " match" if any(filters.values()) else " yet: `tocsin watch set` makes one"
        click.echo(f"No watches{hint}.", err=True)


@watch.command()
@click.argument("name")
@json_option
@with_client()
def show(client: Client, name: str, as_json: bool) -> None:
    """Show a watch, its recent runs and its last failure."""
    found, history = client.get_watch(name), client.watch_history(name)
    if as_json:
        print_json(msgspec.structs.asdict(found) | {"history": history})
    else:
        watch_display.print_watch(found, client.url)
        watch_display.print_history(history)


class _Time(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    name = "time"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> datetime:
        try:
            return datetime.fromisoformat(value).astimezone(UTC)
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is not a time such as '2030-01-31 08:00'", param)


@watch.command()
@click.argument("name", required=False)
@click.option("--tag", help="Pause every watch with this tag.")
@click.option("--for", "duration", type=Duration(), help="Resume after this long.")
@click.option("--until", type=_Time(), help="Resume at this time: local, unless it has an offset.")
@json_option
@with_client(retry="5s")
def pause(
    client: Client,
    name: str | None,
    tag: str | None,
    duration: float | None,
    until: datetime | None,
    as_json: bool,
) -> None:
    """Stop a watch from raising events and alerts."""
    if duration is not None and until is not None:
        raise click.UsageError("give --for or --until, not both")
    selected = _name_or_tag(name, tag)
    act = client.pause_watch if tag is None else client.pause_tagged
    _report("Paused", act(selected, until or duration), as_json)


@watch.command()
@click.argument("name", required=False)
@click.option("--tag", help="Resume every watch with this tag.")
@json_option
@with_client(retry="5s")
def resume(client: Client, name: str | None, tag: str | None, as_json: bool) -> None:
    """End a watch's pause."""
    selected = _name_or_tag(name, tag)
    act = client.resume_watch if tag is None else client.resume_tagged
    _report("Resumed", act(selected), as_json)


def _name_or_tag(name: str | None, tag: str | None) -> str:
    given = [each for each in (name, tag) if each is not None]
    if len(given) != 1:
        raise click.UsageError("give either a watch's name or --tag")
    return given[0]


def _report(verb: str, result: Watch | int, as_json: bool) -> None:
    if result == 0:
        raise click.ClickException("no watch has that tag")
    if as_json:
        print_json({"matched": result} if isinstance(result, int) else result)
    elif isinstance(result, int):
        click.echo(f"{verb} {counted(result, 'watch', 'watches')}.")
    else:
        click.echo(f"{verb} {printable(result.name)}: {watch_display.state(result)}.")


@watch.command()
@click.argument("name")
@with_client()
def delete(client: Client, name: str) -> None:
    """Delete a watch and its history."""
    if not client.delete_watch(name):
        raise click.ClickException(f"there is no watch named {name!r}")


@watch.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Show what the file says, and change nothing.")
@json_option
@with_client(retry="5s")
def apply(client: Client, file: IO[bytes], dry_run: bool, as_json: bool) -> None:
    """Create or update many watches from FILE.

    It is TOML, or the JSON of Healthchecks' list-checks API; - is standard input.
    Watches that it does not name are left alone.
    """
    # It checks rules with the server's own code, which the other commands need not load.
    from tocsin.cli.watch_file import read_watches

    entries = read_watches(file)
    for entry in entries:
        _require_zone(entry.name, entry.rules)
        if entry.note:
            click.echo(printable(f"{entry.name}: {entry.note}"), err=True)
    rules = {entry.name: entry.rules for entry in entries}
    if dry_run:
        if as_json:
            print_json(rules)
        else:
            watch_display.print_rules(rules)
        return
    try:
        results = client.set_watches(rules)
    except BatchRefused as refusal:
        results = list(refusal.results)
    rows = []
    for entry, result in zip(entries, results, strict=True):
        if entry.paused and result.status == 201:
            client.pause_watch(entry.name)
        outcome = _OUTCOMES.get(result.status, "refused")
        rows.append(
            {"name": entry.name, "result": outcome, "key": result.key, "error": result.error}
        )
    if as_json:
        print_json(rows)
    else:
        cells = ((row["name"], row["result"], row["key"] or row["error"]) for row in rows)
        print_table([("NAME", "RESULT", "KEY"), *cells])
    if refused := sum(row["result"] == "refused" for row in rows):
        raise click.ClickException(f"{refused:,} refused, {len(rows) - refused:,} applied")
