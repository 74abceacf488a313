"""What a partial list of rules means for a watch, in `watch edit` and in both kinds of file."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from tocsin.wire.durations import format_duration
from tocsin.wire.watches import Watch, WatchPatch, WatchRules

Fields = dict[str, Any]
"""Rules by name, as the API takes them. None stands for a rule's default."""

RULES = tuple(name for name in WatchPatch.__struct_fields__ if name not in ("name", "key"))
SCHEDULES = ("every", "cron", "oncalendar")
DURATIONS = ("expire", "retire", "every", "grace", "remind", "min_duration")

# A file cannot change a key: an old file would bring back one that was replaced after a leak.
OTHER_KEY = "the watch has another key, which only `tocsin watch rotate-key` changes"

_DEFAULTS = msgspec.structs.asdict(WatchRules()) | {"grace": 300}


def rules_of(watch: Watch | WatchRules) -> Fields:
    """The rules that are not at their defaults, with durations as text."""
    rules = {}
    for name in RULES:
        if (value := getattr(watch, name)) not in (None, _DEFAULTS[name]):
            in_seconds = name in DURATIONS and not isinstance(value, str)
            rules[name] = format_duration(value) if in_seconds else value
    return rules


def from_toml(table: Mapping[str, Any]) -> Fields:
    """TOML has no null, so "" asks for a rule's default. `oncalendar` may be a list."""
    fields = {name: None if name in RULES and it == "" else it for name, it in table.items()}
    if isinstance(expressions := fields.get("oncalendar"), list):
        fields["oncalendar"] = "\n".join(map(str, expressions)) or None
    return fields


def without_defaults(fields: Mapping[str, Any]) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def completed(changes: Mapping[str, Any]) -> Fields:
    """With the resets that follow: a new kind of schedule takes the place of the old one."""
    displaced: tuple[str, ...] = ()
    if changes.get("on_demand"):
        displaced = (*SCHEDULES, "timezone", "from_finish")
    elif changes.get("every") is not None:
        displaced = (*SCHEDULES, "timezone", "on_demand")
    elif any(changes.get(name) for name in SCHEDULES):
        displaced = (*SCHEDULES, "on_demand")
        if names_its_zone(changes.get("cron")):
            displaced += ("timezone",)
    return dict.fromkeys(displaced) | dict(changes)


def names_its_zone(cron: str | None) -> bool:
    return (cron or "").lstrip().upper().startswith(("CRON_TZ", "TZ"))


def to_prune(present: Collection[str], named: Collection[str], all_may_go: bool) -> list[str]:
    """The watches that a file does not name; a ValueError if it looks like the wrong file."""
    unnamed = sorted(set(present).difference(named))
    if unnamed and len(unnamed) == len(present) and not all_may_go:
        raise ValueError(
            f"the file names none of the watches that exist, so --prune would delete all"
            f" {len(unnamed):,}: if that is meant, write --prune-all"
        )
    return unnamed
