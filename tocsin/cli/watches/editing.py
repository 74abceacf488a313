"""The commands that change one watch."""

import os
import sys
import tempfile

import click

from tocsin.cli.display import print_json, print_note, print_result
from tocsin.cli.options import Parsed, json_option
from tocsin.cli.remote import with_client
from tocsin.cli.watches import views
from tocsin.cli.watches.options import require_zone, with_rules
from tocsin.cli.watches.plan import between, difference, new_values
from tocsin.cli.watches.toml_file import editable_text, read_edited
from tocsin.client import Client, Refused, Watch, WatchPatch, WatchRules
from tocsin.client.errors import IgnoreRefusal
from tocsin.client.keys import checked_key
from tocsin.client.watches import checked_name
from tocsin.wire.watch_edits import RULES, Fields, rules_of, without_defaults


@click.command("set")
@click.argument("name")
# Not from TOCSIN_KEY: a job's own key must not end up on another watch.
@click.option("--key", help="The key to watch.  [default: a new one]")
@with_rules
@json_option
@with_client(retry="5s")
def set_watch(client: Client, name: str, key: str | None, rules: Fields, as_json: bool) -> None:
    """Create a watch, or replace all its rules.

    To change some and keep the others, use `edit`.
    """
    key = None if key is None else checked_key(key)
    require_zone(rules)
    old = _find(client, name)
    new = client.set_watch(name, WatchRules(key=key, **without_defaults(rules)))
    changed = between(rules_of(old or new), rules_of(new))
    if reset := [
        f"{rule} (was {views.value(before)})"
        for rule, (before, _) in changed.items()
        if before is not None and rule not in rules
    ]:
        print_note(
            f"Note: `set` replaces all rules, so it reset {', '.join(reset)}; `edit` keeps them"
        )
    if as_json:
        print_json(new)
    else:
        views.print_watch(new, client.url)


def _find(client: Client, name: str) -> Watch | None:
    with IgnoreRefusal("watch_not_found"):
        return client.get_watch(name)
    return None


def _rule_name(word: str) -> str:
    """A rule goes by its name in a file, or by its option's."""
    name = word.lower().replace("-", "_")
    if name not in RULES and (name := f"{name}s") not in RULES:
        raise ValueError(f"{word!r} is not one of {', '.join(RULES)}")
    return name


@click.command()
@click.argument("name")
@with_rules
@click.option("--add-tag", "added", multiple=True, help="Add a tag to the others. Repeatable.")
@click.option("--remove-tag", "removed", multiple=True, help="Take a tag off. Repeatable.")
@click.option(
    "--reset",
    type=Parsed("rule", _rule_name),
    multiple=True,
    help="Give a rule its default. Repeatable.",
)
@click.option("--if-match", metavar="ETAG", help="Only if `show --json` still gives this etag.")
@json_option
@with_client(retry="5s")
def edit(
    client: Client,
    name: str,
    rules: Fields,
    added: tuple[str, ...],
    removed: tuple[str, ...],
    reset: tuple[str, ...],
    if_match: str | None,
    as_json: bool,
) -> None:
    """Change the rules that the options name, and keep the others.

    Without options, it opens the rules in $VISUAL or $EDITOR.
    """
    if both := sorted(rules.keys() & reset):
        raise click.UsageError(f"{both[0]} is both given and reset")
    changes = rules | dict.fromkeys(reset)
    old = client.get_watch(name)
    if if_match is not None and if_match.strip('"') != old.etag.strip('"'):
        raise click.ClickException(f"{name!r} has changed since that etag, so it was left alone")
    if added or removed:
        tags = (*(changes.get("tags", old.tags) or ()), *added)
        changes["tags"] = tuple(tag for tag in tags if tag not in removed)
    new = _save(client, old, changes) if changes else _edit_in_editor(client, old)
    if as_json:
        print_json(new)
    else:
        changed = between(_with_name(old), _with_name(new))
        click.echo("\n".join(views.difference_lines(changed)) or "Nothing changed.")


def _with_name(watch: Watch) -> Fields:
    return {"name": watch.name} | rules_of(watch)


def _save(client: Client, old: Watch, changes: Fields) -> Watch:
    """Make the changes, unless the watch has changed since `old` was read."""
    name = checked_name(changes.get("name") or old.name)
    rules = {rule: value for rule, value in changes.items() if rule != "name"}
    patch: Fields = new_values(difference(old, rules)) | (
        {"name": name} if name != old.name else {}
    )
    if not patch:
        return old
    try:
        return client.edit_watch(old.name, WatchPatch(**patch), if_match=old.etag)
    except Refused as refusal:
        if refusal.code not in ("watch_changed", "watch_not_found"):
            raise
    present = _find(client, old.id)
    if present is None:
        raise click.ClickException(f"{old.name!r} was deleted meanwhile, so nothing was saved")
    theirs = between(_with_name(old), _with_name(present))
    if new_values(theirs) == patch:  # our change was saved, and only its reply was lost
        return present
    lines = "".join(f"\n  {line}" for line in views.difference_lines(theirs))
    raise click.ClickException(
        f"{old.name!r} was changed by someone else meanwhile, so nothing was saved{lines}"
    )


def _edit_in_editor(client: Client, old: Watch) -> Watch:
    if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise click.UsageError("give the rules to change as options, or set EDITOR")
    shown = editable_text(old)
    text = click.edit(shown, extension=".toml", require_save=False)
    if text is None or text == shown:
        return old
    try:
        before, after = read_edited(shown), read_edited(text)
        if not after:
            return old
        return _save(client, old, new_values(between(before, after)))
    except Exception:
        with tempfile.NamedTemporaryFile("wb", prefix="tocsin-", suffix=".toml", delete=False) as f:
            f.write(text.encode())
        print_note(f"Your text is kept in {f.name}")
        raise


@click.command()
@click.argument("name")
@click.argument("new_name")
@json_option
@with_client(retry="5s")
def rename(client: Client, name: str, new_name: str, as_json: bool) -> None:
    """Rename a watch. It keeps its key, state and history."""
    new = _save(client, client.get_watch(name), {"name": checked_name(new_name)})
    print_result(new, f"Renamed {name} to {new.name}.", as_json)


@click.command("rotate-key")
@click.argument("name")
@click.option("--key", help="The key to give it.  [default: a new one]")
@json_option
@with_client(retry="5s")
def rotate_key(client: Client, name: str, key: str | None, as_json: bool) -> None:
    """Give a watch a new key, and print it. The old one stops counting at once."""
    new = client.rotate_watch_key(name, key)
    print_result(new, new.key or "", as_json)
