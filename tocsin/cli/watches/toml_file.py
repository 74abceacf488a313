"""Watches as TOML: reading a file of them, and writing one."""

import textwrap
import tomllib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import tomli_w

from tocsin.client.keys import checked_key
from tocsin.client.watches import checked_name
from tocsin.wire.numbers import convert
from tocsin.wire.watch_edits import RULES, Fields, from_toml, rules_of
from tocsin.wire.watches import Watch, WatchPatch

_MOST_PROBLEMS_SHOWN = 20

_Checked = TypeVar("_Checked")


def read_watches(text: str) -> dict[str, Fields]:
    """What the file says of each watch, or a ValueError that names those that are wrong."""
    document = _parse(text)
    watches = document.pop("watches", {})
    if not isinstance(watches, dict):
        raise ValueError("[[watches]] is for `tocsin apply`; here each goes under [watches.NAME]")
    if document:
        stray = next(iter(document))
        raise ValueError(f"it has {stray!r}, but each watch goes under a line [watches.NAME]")
    if not watches:
        raise ValueError("it has no watches")
    names_by_key: dict[str, str] = {}

    def check(name: str, table: Any) -> Fields:
        checked_name(name)
        fields = _fields(table, (*RULES, "key"))
        if "key" in fields and names_by_key.setdefault(fields["key"], name) != name:
            raise ValueError(f"it has the same key as {names_by_key[fields['key']]!r}")
        return fields

    return check_each(watches, check)


def check_each(
    watches: Mapping[str, Any], check: Callable[[str, Any], _Checked]
) -> dict[str, _Checked]:
    """The result of `check` for each watch. All its ValueErrors are raised as one."""
    checked, problems = {}, []
    for name, fields in watches.items():
        try:
            checked[name] = check(name, fields)
        except ValueError as error:
            problems.append(f"\n  {name!r}: {error}")
    if problems:
        shown = "".join(problems[:_MOST_PROBLEMS_SHOWN])
        raise ValueError(f"{len(problems):,} of {len(watches):,} watches are wrong{shown}")
    return checked


def exported_text(watches: Iterable[Watch], with_keys: bool) -> str:
    tables = {it.name: rules_of(it) | ({"key": it.key} if with_keys else {}) for it in watches}
    return tomli_w.dumps({"watches": tables})


def editable_text(watch: Watch) -> str:
    rules = rules_of(watch)
    advice = (
        "Delete a line to give that rule its default, or all lines to change nothing."
        f" The other rules are {', '.join(name for name in RULES if name not in rules)}."
    )
    heading = textwrap.fill(advice, 80, initial_indent="# ", subsequent_indent="# ")
    return f"{heading}\n{tomli_w.dumps({'name': watch.name} | rules, multiline_strings=True)}"


def read_edited(text: str) -> Fields:
    return _fields(_parse(text.removeprefix("\ufeff")), ("name", *RULES))


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"it is not TOML: {error}") from None


def _fields(table: Any, known: tuple[str, ...]) -> Fields:
    if not isinstance(table, dict):
        raise ValueError("a watch is a table of rules, under a line such as [watches.backup]")
    for field, value in table.items():
        if isinstance(value, dict):
            raise ValueError('a name with a dot in it needs quotes, as in [watches."db.backup"]')
        if field not in known:
            raise ValueError(f"{field!r} is not one of {', '.join(known)}")
    fields = from_toml(table)
    if "key" in fields:
        fields["key"] = checked_key(fields["key"])
    patch = convert(fields, WatchPatch)
    return {name: getattr(patch, name) for name in fields}
