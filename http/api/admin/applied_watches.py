"""The watches of a configuration, by the rules that `tocsin watch apply` follows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from uuid import UUID

from msgspec import UNSET
from msgspec.structs import asdict

from tocsin.actors.access.audit import Author
from tocsin.actors.assembly import Actors
from tocsin.actors.refusals import Conflict, Invalid
from tocsin.actors.runtime.kind import Addressed
from tocsin.actors.watches.messages import Condition, Remove
from tocsin.actors.watches.state import address
from tocsin.http.api.watches.inputs import patch_message, put_message
from tocsin.http.replies import TooLarge
from tocsin.wire.configuration import MOST_ENTRIES, AppliedWatch
from tocsin.wire.watch_edits import OTHER_KEY, RULES, completed, to_prune, without_defaults
from tocsin.wire.watches import WatchPatch, WatchRules

_IS_NEW = Condition(None, True)


def watch_message(actors: Actors, by: Author, entry: AppliedWatch) -> Addressed:
    rules = {name: it for name, it in asdict(entry).items() if name in RULES and it is not UNSET}
    id, key = address(entry.organization, entry.name), entry.key or None
    if (old := actors.watches.get(id)) is None:
        body, now = WatchRules(key=key, **without_defaults(rules)), actors.runtime.clock.wall()
        put = put_message(entry.organization, entry.name, body, now, by, _IS_NEW)
        return actors.watches, id, put
    if key is not None and UUID(key).bytes != old.key:
        raise Conflict("key_differs", OTHER_KEY)
    return actors.watches, id, patch_message(WatchPatch(**completed(rules)), by)


def removals(
    actors: Actors, by: Author, entries: Sequence[AppliedWatch], all_may_go: bool
) -> Iterator[tuple[str, Addressed]]:
    named, needed = defaultdict(set), set()
    for entry in entries:
        named[entry.organization].add(entry.name)
        needed |= {(entry.organization, parent) for parent in entry.depends_on or ()}
    room = MOST_ENTRIES
    for organization, names in named.items():
        present = actors.watches.directory(organization)
        if len(present) - len(names) > room:
            raise TooLarge("too_many_entries", "prune this many with `tocsin watch apply`")
        try:
            doomed = to_prune(present.names(), names, all_may_go)
        except ValueError as error:
            raise Invalid("prune_refused", f"in {organization}, {error}") from None
        room -= len(doomed)
        for name in doomed:
            if (organization, name) in needed:
                raise Invalid("prune_refused", f"an entry depends on {name!r}, which would go")
            yield "", (actors.watches, address(organization, name), Remove(by))
