"""Which watch a ping by slug is for, and the watch that such a ping creates."""

import difflib
from typing import Any

import msgspec

from tocsin.actors.access.audit import Author
from tocsin.actors.assembly import Actors
from tocsin.actors.refusals import Conflict, Invalid
from tocsin.actors.watches.messages import Condition, Put
from tocsin.actors.watches.state import address
from tocsin.http.api.healthchecks.translation import NEW_CHECK, CheckSettings, changes, marked_name
from tocsin.http.api.watches.inputs import put_message
from tocsin.http.decoding import parameters, single_values
from tocsin.wire.watches import WatchRules

_CHECK_FIELDS = ("timeout", "schedule", "tz", "desc")  # Healthchecks' names for some of them
_RULES = tuple(it for it in WatchRules.__struct_fields__ if it not in ("key", "slug", "initial"))
RULE_PARAMETERS = (*_RULES, *_CHECK_FIELDS)
_LISTS = ("tags", "alerts", "depends_on", "start_keywords", "success_keywords", "failure_keywords")


def key_of_slug(actors: Actors, organization: str, slug: str) -> bytes | None:
    """A watch that has no slug goes by its name."""
    keys = actors.watches.directory(organization).with_slug(slug)
    if len(keys) > 1:
        raise Conflict("slug_ambiguous", "ambiguous slug")
    for key in keys.values():
        return key
    watch = actors.watches.get(address(organization, slug))
    return watch.key if watch is not None and watch.rules.slug is None else None


def creation(actors: Actors, organization: str, slug: str, query: bytes) -> Put:
    """The message that makes a slug's watch. Two pings that race choose the same name."""
    for name in (slug, marked_name(slug, slug)):
        if actors.watches.get(address(organization, name)) is None:
            rules, wall = _rules(slug, query), actors.runtime.clock.wall()
            by = Author("(ping key)", slug)
            return put_message(organization, name, rules, wall, by, Condition(must_be_new=True))
    raise Conflict("name_taken", "watches with other slugs have this name; rename them")


def _rules(slug: str, query: bytes) -> WatchRules:
    for name, _ in parameters(query):
        # Ignoring a misspelt rule would leave a watch that expects the wrong thing.
        if name not in RULE_PARAMETERS and (
            meant := difflib.get_close_matches(name.lower()[:40], RULE_PARAMETERS, 1, 0.75)
        ):
            raise Invalid("parameter_invalid", f"unknown rule {name[:40]!r}; write {meant[0]}")
    given: dict[str, Any] = single_values(query, RULE_PARAMETERS)
    given = {name: _read(name, text) for name, text in given.items() if text or name == "alerts"}
    if "timeout" in given:
        given.setdefault("every", given.pop("timeout"))
    if "tz" in given:
        given.setdefault("timezone", given.pop("tz"))
    check = CheckSettings(schedule=given.pop("schedule", None), desc=given.pop("desc", None))
    fields = msgspec.structs.asdict(NEW_CHECK) | {"slug": slug}
    if given.keys() & {"cron", "oncalendar"}:
        fields["every"] = None
    elif given.keys() & {"expire", "on_demand"} and not (check.schedule or "every" in given):
        fields |= {"every": None, "from_finish": False}
    # Healthchecks gives a run `grace` to end. A job that beats needs no such limit.
    fields["retire"] = None if "expire" in given else given.get("grace", NEW_CHECK.grace)
    try:
        return msgspec.convert(fields | changes(check, NEW_CHECK) | given, WatchRules, strict=False)
    except msgspec.ValidationError as error:
        raise Invalid("invalid_rules", str(error)[:300]) from None


def _read(name: str, text: str) -> str | list[str]:
    if name not in _LISTS:
        return text
    items = text.replace(",", " ").split() if name == "tags" else map(str.strip, text.split(","))
    return [item for item in items if item]
