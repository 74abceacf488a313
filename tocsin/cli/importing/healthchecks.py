"""Healthchecks' checks, laid over the watches that the server already has."""

from functools import cache, partial

import click
import msgspec

from tocsin.cli.display import print_json, print_note
from tocsin.cli.watches import views
from tocsin.cli.watches.plan import Step, print_results, record
from tocsin.client import Client, Watch, WatchRules
from tocsin.http.api.healthchecks.export import Imported, Importer
from tocsin.http.api.healthchecks.translation import marked_name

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
    # Asked for only if some check has a channel of a known name.
    targets = cache(lambda: {target.name for target in client.alert_targets()})
    checks = Importer(paused, tags, has_target=lambda name: name in targets()).read(text, channels)
    if not checks:
        raise ValueError("the file has no checks")
    watches = _laid_over(checks, client.list_watches())
    taken = len(watches)
    if dry_run:
        (print_json if as_json else views.print_rules)(watches)
    elif watches:
        steps = [Step(name, "created") for name in watches]
        record(steps, partial(client.set_watches, watches))
        taken -= sum(step.result == "refused" for step in steps)
        if as_json:
            print_json([step.as_json(with_changes=False) for step in steps])
        else:
            print_results(steps)
    if taken < len(checks):
        raise click.ClickException(f"{len(checks) - taken:,} left out, {taken:,} taken")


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
            print_note(f"{name}: {'; '.join(notes)}")
    return watches
