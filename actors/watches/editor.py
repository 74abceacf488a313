"""What people do to a watch: create, change, rename, pause and delete it. All of it is audited."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.keys import Accepted, Delete, Keys
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Conflict, Invalid, TooMany
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import Decision, Effect, Tell
from tocsin.actors.watches import checks, machine
from tocsin.actors.watches.announcer import Announcer
from tocsin.actors.watches.history import History
from tocsin.actors.watches.machine import Step
from tocsin.actors.watches.messages import (
    MoveIn,
    Patch,
    Pause,
    Put,
    Remove,
    Resume,
)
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


class Editor:
    """Part of the watches' `decide`."""

    def __init__(
        self,
        watches: "Watches",
        limits: Limits,
        clock: Clock,
        keys: Keys,
        announcer: Announcer,
        audit: Audit,
    ) -> None:
        self._watches, self._limits, self._clock = watches, limits, clock
        self._keys, self._announcer, self._audit = keys, announcer, audit

    def create(self, put: Put, now: int) -> Decision:
        key, most = put.key or put.identity.key, self._limits.of(put.organization).max_watches
        checks.check_condition(put.condition, None)
        checks.check_shows_no_key(self._watches, put.organization, put.name, put.rules, key)
        checks.check_key_is_free(self._watches, key)
        if len(self._watches.directories.get(put.organization, ())) >= most:
            raise TooMany(
                "too_many_watches", f"the organization has its {most} watches (--max-watches)"
            )
        rules = self._with_parents(put.rules, put.organization, put.name, put.parents)
        history, skew = History(ping_count=put.ping_count), self._clock.skew
        if (past := put.past) is None:
            status, entry = machine.create(rules, now, skew)
        else:
            finished, started = (it and min(it - skew, now) for it in past[:2])
            past = past._replace(finished_ms=finished, started_ms=started)
            status, entry = machine.take_over(rules, past, now, skew)
            history = replace(history, success_ms=None if status.failed else finished)
        identity = put.identity.id, key, put.identity.status_id
        watch = Watch(put.organization, put.name, *identity, now, now, rules, status, history)
        watch = stepped(watch, Stepped(now, status, entry))
        noted = self._note(put.by, "watch.created", watch)
        return (Created(watch), *noted, *self._watches.on_change(None, watch)), (True, watch)

    def replace_rules(self, watch: Watch, put: Put, now: int) -> Decision:
        checks.check_condition(put.condition, watch)
        checks.check_shows_no_key(self._watches, put.organization, put.name, put.rules, watch.key)
        if put.key not in (None, watch.key):
            raise Conflict(
                "key_fixed", "this watch has another key; leave key out, or rotate it with PATCH"
            )
        rules = self._with_parents(put.rules, watch.organization, watch.name, put.parents)
        effects, edited = self._edit(watch, rules, watch.key, watch.name, put.by, now)
        return effects, (False, edited)

    def patch(self, watch: Watch, patch: Patch, now: int) -> Decision:
        checks.check_condition(patch.condition, watch)
        try:
            body = patched(
                watch.rules, [it.name for it in self._watches.parents(watch)], patch.changes
            )
            rules = read_rules(body, self._clock.to_wall(now), watch.rules)
        except ValueError as error:
            raise Invalid("invalid_rules", str(error)) from None
        key, name = patch.key or watch.key, patch.changes.name or watch.name
        checks.check_shows_no_key(self._watches, watch.organization, name, rules, key)
        if key != watch.key:
            checks.check_key_is_free(self._watches, key)
        rules = self._with_parents(rules, watch.organization, watch.name, body.depends_on)
        return self._edit(watch, rules, key, name, patch.by, now)

    def _with_parents(
        self, rules: Rules, organization: str, name: str, parents: Sequence[str]
    ) -> Rules:
        return replace(
            rules, depends_on=checks.parent_ids(self._watches, organization, name, parents)
        )

    def _edit(
        self, watch: Watch, rules: Rules, key: bytes, name: str, by: Author | None, now: int
    ) -> Decision:
        """The reply is the watch as it will be."""
        edited = self._watches.up_to_date(watch)
        effects: list[Effect] = []
        if rules != watch.rules:
            step = machine.change(watch.rules, rules, edited.status, now, self._clock.skew)
            change = Stepped(now, *step)
            edited = stepped(replace(watch, rules=rules), change)
            effects += RulesChanged(rules), change, *self._announcer.announce(watch, step.entry)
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

    def pause_or_resume(self, watch: Watch, message: Pause | Resume, now: int) -> Decision:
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
        return (*self._watches.effects_of(watch, change), *noted), stepped(watch, change)

    def remove(self, watch: Watch, message: Remove) -> Decision:
        checks.check_condition(message.condition, watch)
        noted = self._note(message.by, "watch.deleted", watch)
        return (Removed(), *noted, *self._watches.on_change(watch, None)), None

    def _note(
        self, by: Author | None, action: str, watch: Watch, detail: str = ""
    ) -> tuple[Tell, ...]:
        return self._audit.note(by, action, watch.organization, watch.name, detail, watch.id)


def _differences(old: Rules, new: Rules) -> str:
    """Only the names of the rules: a description or a keyword may hold anything."""
    changed = (name for name, value in asdict(new).items() if value != getattr(old, name))
    return ", ".join(name.removesuffix("_ms") for name in changed)
