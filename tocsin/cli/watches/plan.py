"""What some changes would do to the server's watches, by its own rules, and making them."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal

from tocsin.cli.display import print_table
from tocsin.cli.watches.options import require_zone
from tocsin.cli.watches.toml_file import check_each
from tocsin.client import BatchRefused, Client, Refused, Watch, WatchPatch, WatchRules
from tocsin.wire.numbers import convert
from tocsin.wire.watch_edits import (
    OTHER_KEY,
    RULES,
    Fields,
    completed,
    rules_of,
    to_prune,
    without_defaults,
)
from tocsin.wire.watches import Initial, WatchResult

Difference = dict[str, tuple[Any, Any]]
"""For each rule that changes, its value before and after. None stands for the default."""


def difference(old: Watch | None, changes: Fields) -> Difference:
    """Raises ValueError if the rules that would result are wrong."""
    before = {} if old is None else rules_of(old)
    asked = without_defaults(before | completed(changes))
    if old is not None and asked == before:
        return {}
    require_zone(asked)
    return between(before, _as_stored(asked))


def between(before: Fields, after: Fields) -> Difference:
    pairs = ((name, (before.get(name), after.get(name))) for name in ("name", *RULES))
    return {name: pair for name, pair in pairs if pair[0] != pair[1]}


def new_values(changed: Difference) -> Fields:
    return {name: after for name, (_, after) in changed.items()}


def _as_stored(fields: Fields) -> Fields:
    """The rules as the server would keep them, so that 90 and "1m30s" are no difference."""
    # Slow to load, and few commands need it.
    from tocsin.actors.watches.rules import read_rules, to_request

    asked = convert(fields, WatchRules)
    rules = read_rules(asked, time.time_ns() // 1_000_000)
    return rules_of(to_request(rules, tuple(dict.fromkeys(asked.depends_on))))


@dataclass
class Step:
    name: str
    result: Literal["created", "updated", "unchanged", "deleted", "kept", "refused"]
    old: Watch | None = None
    changes: Difference = field(default_factory=dict)
    key: str | None = None
    error: str | None = None
    depth: int = 0  # the longest chain of watches that it will depend on

    def refuse(self, error: str | None) -> None:
        self.result, self.error = "refused", error

    def as_json(self, with_changes: bool = True) -> dict[str, object]:
        changes = {name: {"from": old, "to": new} for name, (old, new) in self.changes.items()}
        fields = {name: getattr(self, name) for name in ("name", "result", "key", "error")}
        return fields | {"changes": changes} if with_changes else fields


def step_for(name: str, old: Watch | None, fields: Fields) -> Step:
    """Raises ValueError if the rules that would result are wrong."""
    key = fields.get("key")
    changes = difference(old, {rule: value for rule, value in fields.items() if rule != "key"})
    if old is None:
        return Step(name, "created", None, changes, key)
    if old.name != name:
        changes = {"name": (old.name, name)} | changes
    step = Step(name, "updated" if changes else "unchanged", old, changes, old.key)
    if key and old.key and key != old.key:
        step.refuse(f"key_differs: {OTHER_KEY}")
    return step


def plan(
    watches: Sequence[Watch],
    wanted: Mapping[str, Fields],
    prunable: Sequence[str] = (),
    all_may_go: bool = False,
) -> list[Step]:
    """A `prunable` watch that is not wanted is deleted, or renamed if a new name has its key."""
    by_name, by_key = {it.name: it for it in watches}, {it.key: it for it in watches if it.key}
    unnamed = set(prunable).difference(wanted)
    renamed = {
        name: owner
        for name, fields in wanted.items()
        if name not in by_name
        and (owner := by_key.get(fields.get("key", "")))
        and owner.name in unnamed
    }
    doomed = to_prune(prunable, [*wanted, *(it.name for it in renamed.values())], all_may_go)
    remaining = (by_name.keys() - unnamed) | wanted.keys()

    def check(name: str, fields: Fields) -> Step:
        if missing := set(fields.get("depends_on") or ()) - remaining:
            raise ValueError(f"it depends on {min(missing)!r}, which would not exist")
        step = step_for(name, by_name.get(name) or renamed.get(name), fields)
        if step.result == "created" and step.key in by_key:
            step.refuse(f"key_watched: {by_key[step.key].name!r} has that key")
        return step

    deletions = [Step(name, "deleted", by_name[name]) for name in doomed]
    steps = check_each(wanted, check)
    new_names = {watch.name: name for name, watch in renamed.items()}
    parents = {
        new_names.get(it.name, it.name): [new_names.get(name, name) for name in it.depends_on]
        for it in watches
        if it.depends_on and (it.name in remaining or it.name in new_names)
    }
    for name, step in steps.items():
        if "depends_on" in step.changes:
            parents[name] = step.changes["depends_on"][1] or []
    for name, depth in _depths(parents).items():
        if name in steps:
            steps[name].depth = depth
    return [*steps.values(), *deletions]


def _depths(parents: Mapping[str, Sequence[str]]) -> dict[str, int]:
    depths: dict[str, int] = {}
    try:
        for name in TopologicalSorter(parents).static_order():
            depths[name] = max((depths[it] + 1 for it in parents.get(name, ())), default=0)
    except CycleError as error:
        cycle = " -> ".join(map(repr, reversed(error.args[1])))
        raise ValueError(f"depends_on would make a cycle: {cycle}") from None
    return depths


def carry_out(
    client: Client, steps: Sequence[Step], dry_run: bool, initial: Initial | None = None
) -> None:
    """A watch that has changed since the plan is refused, and any refusal stops the deletions."""
    if not dry_run:
        # Parents go first, so that each exists by then and has shed its old dependencies.
        changing = [step for step in steps if step.result in ("created", "updated")]
        turn = attrgetter("depth", "result")
        for (_, result), some in groupby(sorted(changing, key=turn), turn):
            if result == "created":
                _create(client, list(some), initial)
            else:
                _update(client, list(some))
    any_refused = any(step.result == "refused" for step in steps)
    for step in steps:
        if step.result == "deleted" and step.old is not None:
            if any_refused:
                step.result = "kept"
            elif not dry_run:
                try:
                    client.delete_watch(step.name, if_match=step.old.etag)
                except Refused as refusal:
                    step.refuse(refusal.reason)


def _create(client: Client, steps: Sequence[Step], initial: Initial | None) -> None:
    rules = {
        it.name: WatchRules(key=it.key, initial=initial, **new_values(it.changes)) for it in steps
    }
    record(steps, partial(client.set_watches, rules, only_new=True))


def _update(client: Client, steps: Sequence[Step]) -> None:
    patches = {it.old.name: WatchPatch(**new_values(it.changes)) for it in steps if it.old}
    etags = {it.old.name: it.old.etag for it in steps if it.old}
    record(steps, partial(client.edit_watches, patches, if_match=etags))


def record(steps: Sequence[Step], send: Callable[[], Sequence[WatchResult]]) -> None:
    """Send a batch, and note each item's key or refusal in its step."""
    try:
        results = send()
    except BatchRefused as refusal:
        results = refusal.results
    for step, result in zip(steps, results, strict=True):
        if result.status >= 300:
            step.refuse(result.error)
        else:
            step.result = "created" if result.status == 201 else "updated"
            step.key = result.key or step.key


def print_results(steps: Sequence[Step]) -> None:
    rows = ((step.name, step.result, step.error or step.key) for step in steps)
    print_table([("NAME", "RESULT", "KEY"), *rows])
