"""The reasons to refuse an edit that lie in the watch as it stands, or in other watches."""

from collections.abc import Sequence

from tocsin.actors.refusals import Conflict, Invalid, Outdated
from tocsin.actors.watches.lookups import WatchLookups
from tocsin.actors.watches.messages import Condition
from tocsin.actors.watches.output import mask_keys
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import Watch, address

MOST_ANCESTORS = 2_000  # the search for a cycle must fit in a turn


def check_condition(condition: Condition | None, watch: Watch | None) -> None:
    if condition is None:
        return
    if condition.etags is not None:
        if watch is None:
            raise Outdated("watch_gone", "this watch has been deleted or renamed")
        if not {"*", watch.etag}.intersection(condition.etags):
            raise Outdated("watch_changed", "somebody has changed this watch; read it again")
    if condition.must_be_new and watch is not None:
        raise Outdated("watch_exists", "the organization has a watch of this name already")


def check_key_is_free(watches: WatchLookups, key: bytes) -> None:
    if key in watches.by_key:
        raise Conflict("key_watched", "another watch has this key; delete it, or use a new key")


def check_shows_no_key(
    watches: WatchLookups, organization: str, name: str, rules: Rules, own: bytes
) -> None:
    shown = " ".join((name, *rules.tags, *(rules.alerts or ())))
    if watches.without_keys(organization, mask_keys(shown, own.__eq__)) != shown:
        raise Invalid(
            "key_in_name", "names and tags appear in alerts and badges, so keep keys out of them"
        )


def parent_ids(
    watches: WatchLookups, organization: str, name: str, parents: Sequence[str]
) -> tuple[str, ...]:
    """The public ids for the `depends_on` of the watch with this name, which may be new."""
    found = []
    for parent_name in dict.fromkeys(parents):
        if parent_name == name:
            raise Invalid("dependency_cycle", "a watch cannot depend on itself")
        if (parent := watches.get(address(organization, parent_name))) is None:
            raise Invalid("parent_not_found", f"depends_on names {parent_name!r}; create it first")
        found.append(parent)
    if found and (child := watches.get(address(organization, name))):
        added = [parent for parent in found if parent.id not in child.rules.depends_on]
        if watches.has_children(child):
            _check_no_cycle(watches, child, added)
    return tuple(parent.id for parent in found)


def _check_no_cycle(watches: WatchLookups, child: Watch, parents: Sequence[Watch]) -> None:
    seen: set[str] = set()
    for parent in parents:
        waiting = [parent.id]
        while waiting:
            if (id := waiting.pop()) == child.id:
                raise Invalid("dependency_cycle", f"{parent.name!r} depends on this watch")
            if id not in seen and (ancestor := watches.with_id(id)):
                seen.add(id)
                waiting += ancestor.rules.depends_on
            if len(seen) > MOST_ANCESTORS:
                raise Invalid(
                    "too_many_ancestors", f"depends_on may lead to {MOST_ANCESTORS} watches at most"
                )
