"""Healthchecks' checks, laid over the watches that the server already has."""

from typing import Any

import click
import msgspec

from tocsin.cli.display import print_json, print_table, printable
from tocsin.cli.watches import views
from tocsin.client import BatchRefused, Client, Watch, WatchRules
from tocsin.http.api.healthchecks.export import Imported, read_channels, read_checks
from tocsin.http.api.healthchecks.translation import marked_name

_OUTCOMES = {200: "updated", 201: "created"}
_SHOWN_RULES = set(WatchRules.__struct_fields__).intersection(Watch.__struct_fields__)


def import_checks(
    client: Client,
    text: str,
    *,
    paused: bool,
    dry_run: bool,
    as_json: bool,
    tags: tuple[str, ...] = (),
    channels: str | None = None,
) -> None:
    """A check that cannot be carried over is named, and does not hold up the others."""
    checks = read_checks(
        text,
        paused=paused,
        tags=tags,
        channels=None if channels is None else read_channels(channels),
        has_target=_Targets(client).has,
    )
    if not checks:
        raise ValueError("the file has no checks")
    watches = _laid_over(checks, client.list_watches())
    taken = len(watches)
    if dry_run:
        (print_json if as_json else views.print_rules)(watches)
    elif watches:
        taken = _apply(client, watches, as_json)
    if taken < len(checks):
        raise click.ClickException(f"{len(checks) - taken:,} left out, {taken:,} taken")


class _Targets:
    """Asks the server only if a check has a channel of a known name."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._names: set[str] | None = None

    def has(self, name: str) -> bool:
        if self._names is None:
            self._names = {target.name for target in self._client.alert_targets()}
        return name in self._names


def _laid_over(checks: list[Imported], present: list[Watch]) -> dict[str, WatchRules]:
    """A check that was imported before keeps its name here, and the rules that only Tocsin has."""
    by_key, taken = {watch.key: watch for watch in present}, {watch.name for watch in present}
    watches = {}
    for name, fields, notes in checks:
        if fields is not None:
            if (old := by_key.get(fields["key"])) is not None:
                name, fields = old.name, {it: getattr(old, it) for it in _SHOWN_RULES} | fields
            elif name in taken:
                notes.append(f"renamed, since another watch is named {name!r}")
                name = marked_name(name, fields["key"])
            taken.add(name)
            watches[name] = msgspec.convert(fields, WatchRules)
        if notes:
            click.echo(printable(f"{name}: {'; '.join(notes)}"), err=True)
    return watches


def _apply(client: Client, watches: dict[str, WatchRules], as_json: bool) -> int:
    """Returns how many the server took."""
    try:
        results = client.set_watches(watches)
    except BatchRefused as refusal:
        results = list(refusal.results)
    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "result": _OUTCOMES.get(it.status, "refused"),
            "key": it.key,
            "error": it.error,
        }
        for name, it in zip(watches, results, strict=True)
    ]
    if as_json:
        print_json(rows)
    else:
        cells = ((row["name"], row["result"], row["key"] or row["error"]) for row in rows)
        print_table([("NAME", "RESULT", "KEY"), *cells])
    return sum(row["result"] != "refused" for row in rows)
