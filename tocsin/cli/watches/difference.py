"""What some changes would do to a watch, worked out with the server's own checks."""

import time
from typing import Any

from tocsin.cli.watches.options import require_zone
from tocsin.wire.numbers import convert
from tocsin.wire.watch_edits import RULES, Fields, completed, rules_of, without_defaults
from tocsin.wire.watches import Watch, WatchRules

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
