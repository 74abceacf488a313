"""What people do to a watch: create, change, rename, pause and delete it. All of it is audited."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.keys import Accepted, Delete, Keys
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Conflict, Invalid, Outdated, TooMany
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import Decision, Effect, Tell
from tocsin.actors.watches import machine
from tocsin.actors.watches.directory import settings_bytes
from tocsin.actors.watches.history import History
from tocsin.actors.watches.machine import Step
from tocsin.actors.watches.messages import Condition, MoveIn, Patch, Pause, Put, Remove, Resume
from tocsin.actors.watches.output import mask_keys
from tocsin.actors.watches.rules import Rules, patched, read_rules
from tocsin.actors.watches.state import (
    Created,
    KeyChanged,
    Removed,
    RulesChanged,
    Stepped,
    Watch,
    address,
    stepped,
)

if TYPE_CHECKING:
    from tocsin.actors.watches.actor import Watches

MOST_ANCESTORS = 2_000  # the search for a cycle must fit in a turn


class Editor:
    """Part of the watches' `decide`."""

    def __init__(
        self, watches: "Watches", limits: Limits, clock: Clock, keys: Keys, audit: Audit
    ) -> None:
        self._watches, self._limits, self._clock = watches, limits, clock
        self._keys, self._audit = keys, audit

    def create(self, put: Put, now: int) -> Decision:
        organization, name, identity = put.organization, put.name, put.identity
        key, most = put.key or identity.key, self._limits.of(organization).max_watches
        _check_condition(put.condition, None)
        self._check_shows_no_key(organization, name, put.rules, key)
        self._check_key_is_free(key)
        if len(self._watches.directories.get(organization, ())) >= most:
            raise TooMany(
                "too_many_watches", f"the organization has its {most} watches (--max-watches)"
            )
        self._check_memory(organization)
        rules = self._with_parents(put.rules, organization, name, put.parents)
        history, skew = History(ping_count=put.ping_count), self._clock.skew
        if (past := put.past) is None:
            status, entry = machine.create(rules, now, skew)
        else:
            finished, started = (it and min(it - skew, now) for it in past[:2])
            past = past._replace(finished_ms=finished, started_ms=started)
            status, entry = machine.take_over(rules, past, now, skew)
            history = replace(history, success_ms=None if status.failed else finished)
        assert entry is not None
        ids, history = (identity.id, key, identity.status_id), history.adding(entry, None)
        watch = Watch(organization, name, *ids, now, now, rules, status, history)
        noted = self._note(put.by, "watch.created", watch)
        return (Created(watch), *noted, *self._watches.on_change(None, watch)), (True, watch)

    def replace_rules(self, watch: Watch, put: Put, now: int) -> Decision:
        _check_condition(put.condition, watch)
        self._check_shows_no_key(put.organization, put.name, put.rules, watch.key)
        if put.key not in (None, watch.key):
            raise Conflict(
                "key_fixed", "this watch has another key; leave key out, or rotate it with PATCH"
            )
        rules = self._with_parents(put.rules, watch.organization, watch.name, put.parents)
        effects, edited = self._edit(watch, rules, watch.key, watch.name, put.by, now)
        return effects, (False, edited)

    def patch(self, watch: Watch, patch: Patch, now: int) -> Decision:
        _check_condition(patch.condition, watch)
        try:
            body = patched(
                watch.rules, [it.name for it in self._watches.parents(watch)], patch.changes
            )
            rules = read_rules(body, self._clock.to_wall(now), watch.rules)
        except ValueError as error:
            raise Invalid("invalid_rules", str(error)) from None
        key, name = patch.key or watch.key, patch.changes.name or watch.name
        self._check_shows_no_key(watch.organization, name, rules, key)
        if key != watch.key:
            self._check_key_is_free(key)
        rules = self._with_parents(rules, watch.organization, watch.name, body.depends_on)
        return self._edit(watch, rules, key, name, patch.by, now)

    def _edit(
        self, watch: Watch, rules: Rules, key: bytes, name: str, by: Author | None, now: int
    ) -> Decision:
        """The reply is the watch as it will be."""
        if settings_bytes(name, rules) > settings_bytes(watch.name, watch.rules):
            self._check_memory(watch.organization)
        edited = self._watches.up_to_date(watch)
        effects: list[Effect] = []
        if rules != watch.rules:
            step = machine.change(watch.rules, rules, edited.status, now, self._clock.skew)
            change = Stepped(now, *step)
            edited = stepped(replace(watch, rules=rules), change)
            effects += RulesChanged(rules), change, *self._watches.announced(watch, step.entry)
            effects += self._note(by, "watch.changed", watch, _differences(watch.rules, rules))
        if key != watch.key:
            # The step stores the latest beat, which only the old key has kept.
            edited = replace(edited, key=key, written_at=now)
            effects += KeyChanged(key), Stepped(now, edited.status, None)
            effects += [Tell(self._keys, it, Accepted(Delete())) for it in (watch.key, key)]
            effects += self._note(by, "watch.key_rotated", watch)
        if name != watch.name:
            edited = replace(edited, name=name, written_at=now)
            effects += (
                Removed(),
                Tell(self._watches, address(watch.organization, name), MoveIn(edited)),
            )
            effects += self._note(by, "watch.renamed", edited, f"was {watch.name}")
        return [*effects, *self._watches.on_change(watch, edited)] if effects else (), edited

    def pause_or_resume(
        self, id: bytes, watch: Watch, message: Pause | Resume, now: int
    ) -> Decision:
        status, tag = self._watches.up_to_date(watch).status, message.tag
        if tag is not None and tag not in watch.rules.tags:
            step, action = Step(status), ""  # it has lost the tag since it was looked up
        elif type(message) is Pause:
            kept = replace(status, runs=()) if message.forgets_runs else status
            step = machine.pause(watch.rules, kept, message.until, now, tag, message.until_signal)
            action = "watch.paused"
        elif type(message) is Resume and message.afresh:
            step, action = machine.resume_afresh(watch.rules, status, now), "watch.resumed"
        else:
            step, action = machine.resume(watch.rules, status, now, tag), "watch.resumed"
        if step == Step(status):
            return (), replace(watch, status=status)
        change = Stepped(now, *step)
        noted = self._note(message.by, action, watch, "" if tag is None else f"tag {tag}")
        return (*self._watches.effects_of(id, watch, change), *noted), stepped(watch, change)

    def remove(self, watch: Watch, message: Remove) -> Decision:
        _check_condition(message.condition, watch)
        noted = self._note(message.by, "watch.deleted", watch)
        return (Removed(), *noted, *self._watches.on_change(watch, None)), None

    def _note(
        self, by: Author | None, action: str, watch: Watch, detail: str = ""
    ) -> tuple[Tell, ...]:
        return self._audit.note(by, action, watch.organization, watch.name, detail, watch.id)

    def _check_memory(self, organization: str) -> None:
        if self._watches.is_short_of_memory(organization):
            raise TooMany(
                "too_many_watches",
                "the server's watches have used up their memory (--max-watch-bytes); delete some",
            )

    def _check_key_is_free(self, key: bytes) -> None:
        if key in self._watches.by_key:
            raise Conflict("key_watched", "another watch has this key; delete it, or use a new key")

    def _check_shows_no_key(self, organization: str, name: str, rules: Rules, own: bytes) -> None:
        shown = " ".join((name, *rules.tags, *(rules.alerts or ())))
        if self._watches.without_keys(organization, mask_keys(shown, own.__eq__)) != shown:
            raise Invalid(
                "key_in_name",
                "names and tags appear in alerts and badges, so keep keys out of them",
            )

    def _with_parents(
        self, rules: Rules, organization: str, name: str, parents: Sequence[str]
    ) -> Rules:
        """With the parents' public ids as `depends_on`. The watch of this name may be new."""
        if not parents:
            return rules
        watches, found = self._watches, []
        for parent_name in dict.fromkeys(parents):
            if parent_name == name:
                raise Invalid("dependency_cycle", "a watch cannot depend on itself")
            if (parent := watches.named(organization, parent_name)) is None:
                raise Invalid(
                    "parent_not_found", f"depends_on names {parent_name!r}; create it first"
                )
            found.append(parent)
        if (child := watches.named(organization, name)) and watches.has_children(child):
            self._check_no_cycle(child, [it for it in found if it.id not in child.rules.depends_on])
        return replace(rules, depends_on=tuple(parent.id for parent in found))

    def _check_no_cycle(self, child: Watch, parents: Sequence[Watch]) -> None:
        seen: set[str] = set()
        for parent in parents:
            waiting = [parent.id]
            while waiting:
                if (id := waiting.pop()) == child.id:
                    raise Invalid("dependency_cycle", f"{parent.name!r} depends on this watch")
                if id not in seen and (ancestor := self._watches.with_id(id)):
                    seen.add(id)
                    waiting += ancestor.rules.depends_on
                if len(seen) > MOST_ANCESTORS:
                    raise Invalid(
                        "too_many_ancestors",
                        f"depends_on may lead to {MOST_ANCESTORS} watches at most",
                    )


def _check_condition(condition: Condition | None, watch: Watch | None) -> None:
    if condition is None:
        return
    if condition.etags is not None:
        if watch is None:
            raise Outdated("watch_gone", "this watch has been deleted or renamed")
        if not {"*", watch.etag}.intersection(condition.etags):
            raise Outdated("watch_changed", "somebody has changed this watch; read it again")
    if condition.must_be_new and watch is not None:
        raise Outdated("watch_exists", "the organization has a watch of this name already")


def _differences(old: Rules, new: Rules) -> str:
    """Only the names of the rules: a description or a keyword may hold anything."""
    changed = (name for name, value in asdict(new).items() if value != getattr(old, name))
    return ", ".join(name.removesuffix("_ms") for name in changed)
