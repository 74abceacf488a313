"""The watch actor: it feeds the state machine, stores each step and announces it."""

import re
from collections.abc import Callable
from functools import partial
from typing import assert_never, get_args
from uuid import UUID

from msgspec.structs import replace

from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.keys import NO_ID, Accepted, Beat, Delete, Keys, Watcher, refresh_of
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Conflict, Invalid, NotFound, TooMany
from tocsin.actors.runtime.kind import AfterCommit, Decision, Effect, Kind, Shift, Tell, Tick
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.watches import corrections, machine, state
from tocsin.actors.watches.alarms import next_tick
from tocsin.actors.watches.announcer import Announcer
from tocsin.actors.watches.directory import Directory
from tocsin.actors.watches.history import History
from tocsin.actors.watches.machine import Step
from tocsin.actors.watches.messages import Describe, DropOutput, Message, Pause, Put, Remove, Resume
from tocsin.actors.watches.runs import Ending
from tocsin.actors.watches.state import (
    Created,
    OutputDropped,
    Removed,
    RulesChanged,
    Shifted,
    Stepped,
    Watch,
    address,
    stepped,
)
from tocsin.actors.watches.status import Status
from tocsin.wire.notifications import UUID_FORM

_UUID = re.compile(UUID_FORM, re.IGNORECASE)


class Watches(Kind[Watch, Message]):
    """The id is `address(organization, name)`."""

    name = "watch"
    events = get_args(state.WatchEvent)
    queries = (Describe,)
    state_type = Watch
    evolve = staticmethod(state.evolve)

    def __init__(
        self, limits: Limits, runtime: Runtime, keys: Keys, announcer: Announcer, audit: Audit
    ) -> None:
        super().__init__()
        self.directories: dict[str, Directory] = {}  # by organization
        self.by_key: dict[bytes, Watcher] = {}
        self._addresses: dict[str, bytes] = {}  # by public id and by status id
        # Called with the old and the new watch once a change is durable. It is spared the steps
        # of a watch that neither is nor was announced as being in trouble.
        self.on_commit: Callable[[Watch | None, Watch | None], None] | None = None
        self._limits, self._runtime, self._clock = limits, runtime, runtime.clock
        self._keys, self._announcer, self._audit = keys, announcer, audit

    def directory(self, organization: str) -> Directory:
        return self.directories.get(organization) or Directory()

    def with_id(self, id: str) -> Watch | None:
        """The watch that an event names."""
        watch = self._look_up(id)
        return watch if watch is not None and watch.id == id else None

    def with_status_id(self, status_id: str) -> Watch | None:
        watch = self._look_up(status_id)
        return watch if watch is not None and watch.status_id == status_id else None

    def _look_up(self, id: str) -> Watch | None:
        found = self._addresses.get(id)
        return None if found is None else self.get(found)

    def up_to_date(self, watch: Watch) -> Watch:
        """The watch with its latest beat, for showing."""
        return replace(watch, status=self._status(watch))

    def _status(self, watch: Watch) -> Status:
        key = self._keys.get(watch.key)
        return watch.status if key is None else machine.hear(watch.status, refresh_of(key))

    def decide(self, id: bytes, watch: Watch | None, message: Message, now: int) -> Decision:
        if watch is None:
            if type(message) is Put:
                return self._create(message, now)
            raise NotFound("watch_not_found", "the organization has no watch of this name")
        if type(message) is Describe:
            return (), self.up_to_date(watch)
        if type(message) is DropOutput:
            without = replace(watch, history=watch.history.without_output())
            return (OutputDropped(), *self._report(watch, without)), None
        if type(message) is Shift:
            return self._shift(watch, message, now), None
        if self._is_behind_the_clock(watch):
            step = corrections.follow_skew(watch.rules, self._status(watch), now, self._clock.skew)
            change = Stepped(now, *step)
            effects, reply = self.decide(id, stepped(watch, change), message, now)
            return (*self._effects(watch, change), *effects), reply
        if type(message) is Beat:
            return self._beat(watch, message, now), None
        if type(message) is Delete:
            return self._finish(watch, message, now), None
        if type(message) is Tick:
            listening = self._runtime.listening_since
            step = machine.tick(watch.rules, self._status(watch), now, listening)
            return self._effects(watch, Stepped(now, *step)), None
        if type(message) is Put:
            return self._change(watch, message, now)
        if type(message) is Pause or type(message) is Resume:
            return self._pause_or_resume(watch, message, now)
        if type(message) is Remove:
            noted = self._note(message.by, "watch.deleted", watch)
            return (Removed(), *noted, *self._report(watch, None)), None
        assert_never(message)

    def _beat(self, watch: Watch, beat: Beat, now: int) -> list[Effect]:
        if watch.ended.ending(beat.run, now):
            return []  # its run's finish has overtaken it
        rules, status, listening = watch.rules, self._status(watch), self._runtime.listening_since
        if beat.reset is None:
            step = machine.beat(rules, status, now, listening, beat.run, beat.running)
        else:
            step = machine.start(rules, status, min(beat.reset, now), now, listening, beat.run)
        effects = self._effects(watch, Stepped(now, *step))
        return [*effects, Tell(self._keys, watch.key, Accepted(beat))]

    def _finish(self, watch: Watch, delete: Delete, now: int) -> list[Effect]:
        run, failed = delete.run, delete.failed
        if (earlier := watch.ended.ending(run, now)) and (earlier.failed or not failed):
            return []  # a retry; only a failure overrules what the run has reported
        rules, status, listening = watch.rules, self._status(watch), self._runtime.listening_since
        step = machine.finish(
            rules, status, now, listening, run, failed=failed, exit_code=delete.exit_code
        )
        output = delete.output if failed and delete.output else None
        change = Stepped(now, *step, output, None if run == NO_ID else Ending(run, failed))
        effects = self._effects(watch, change)
        if output:
            effects += self._make_room(watch, stepped(watch, change))
        if run == NO_ID or not step.status.runs:  # else the other runs still need the key
            effects.append(Tell(self._keys, watch.key, Accepted(delete)))
        return effects

    def _make_room(self, old: Watch, new: Watch) -> list[Tell]:
        """Keep the organization's output within its limit, at the cost of the oldest."""
        organization, directory = new.organization, self.directories[new.organization]
        held = directory.output_bytes + new.history.output_bytes - old.history.output_bytes
        excess = held - self._limits.of(organization).max_output_bytes
        names = directory.oldest_outputs(excess, but=new.name)
        return [Tell(self, address(organization, name), DropOutput()) for name in names]

    def _pause_or_resume(self, watch: Watch, message: Pause | Resume, now: int) -> Decision:
        status, tag = self._status(watch), message.tag
        if tag is not None and tag not in watch.rules.tags:
            step, action = Step(status), ""  # it has lost the tag since it was looked up
        elif type(message) is Pause:
            step, action = machine.pause(status, message.until, now, tag), "watch.paused"
        else:
            step, action = machine.resume(watch.rules, status, now, tag), "watch.resumed"
        if step == Step(status):
            return (), replace(watch, status=status)
        change = Stepped(now, *step)
        noted = self._note(message.by, action, watch, "" if tag is None else f"tag {tag}")
        return (*self._effects(watch, change), *noted), stepped(watch, change)

    def _shift(self, watch: Watch, message: Shift, now: int) -> list[Effect]:
        step = corrections.shift(watch.rules, watch.status, message, now, self._clock.skew)
        shifted = Shifted(now, message.after, message.by)
        return [shifted, *self._effects(state.shifted(watch, shifted), Stepped(now, *step))]

    def _create(self, put: Put, now: int) -> Decision:
        key, most = put.key or put.identity.key, self._limits.of(put.organization).max_watches
        self._check_shows_no_key(put, key)
        if key in self.by_key:
            raise Conflict("key_watched", "another watch has this key; delete it, or use a new key")
        if len(self.directories.get(put.organization, ())) >= most:
            raise TooMany(
                "too_many_watches", f"the organization has its {most} watches (--max-watches)"
            )
        status, entry = machine.create(put.rules, now, self._clock.skew)
        id, status_id = put.identity.id, put.identity.status_id
        watch = Watch(
            put.organization, put.name, id, key, status_id, now, now, put.rules, status, History()
        )
        watch = stepped(watch, Stepped(now, status, entry))
        noted = self._note(put.by, "watch.created", watch)
        return (Created(watch), *noted, *self._report(None, watch)), (True, watch)

    def _change(self, watch: Watch, put: Put, now: int) -> Decision:
        self._check_shows_no_key(put, watch.key)
        if put.key not in (None, watch.key):
            raise Conflict(
                "key_fixed", "this watch has another key; leave key out, or delete the watch first"
            )
        if put.rules == watch.rules:
            return (), (False, self.up_to_date(watch))
        step = machine.change(watch.rules, put.rules, self._status(watch), now, self._clock.skew)
        change = Stepped(now, *step)
        changed = stepped(replace(watch, rules=put.rules), change)
        effects: tuple[Effect, ...] = (
            RulesChanged(put.rules),
            change,
            *self._announcer.announce(watch, step.entry),
            *self._note(put.by, "watch.changed", watch),
            *self._report(watch, changed),
        )
        return effects, (False, changed)

    def _check_shows_no_key(self, put: Put, own: bytes) -> None:
        shown = _UUID.findall(" ".join((put.name, *put.rules.tags)))
        if any(key == own or key in self.by_key for key in (UUID(it).bytes for it in shown)):
            raise Invalid(
                "key_in_name",
                "names and tags appear in alerts and badges, so keep keys out of them",
            )

    def _effects(self, watch: Watch, change: Stepped) -> list[Effect]:
        effects: list[Effect] = [change, *self._announcer.announce(watch, change.entry)]
        if watch.status.announced or change.status.announced:
            effects += self._report(watch, stepped(watch, change))
        return effects

    def _report(self, old: Watch | None, new: Watch | None) -> list[AfterCommit]:
        return [] if self.on_commit is None else [AfterCommit(partial(self.on_commit, old, new))]

    def _note(
        self, by: Author | None, action: str, watch: Watch, detail: str = ""
    ) -> tuple[Tell, ...]:
        return self._audit.note(by, action, watch.organization, watch.name, detail)

    def _is_behind_the_clock(self, watch: Watch) -> bool:
        return watch.status.skew_ms != self._clock.skew and watch.rules.cron is not None

    def deadline(self, watch: Watch) -> int | None:
        return 0 if self._is_behind_the_clock(watch) else next_tick(watch.rules, watch.status)

    def latest(self, watch: Watch) -> int:
        return watch.written_at

    def index(self, id: bytes, old: Watch | None, new: Watch | None) -> None:
        if old is not None and new is not None and old.rules is new.rules and old.id == new.id:
            self.directories[new.organization].update(old, new)
            if (run := new.status.steady_run) != old.status.steady_run:
                self.by_key[new.key] = Watcher(self, id, run)
            return
        if old is not None:
            directory = self.directories[old.organization]
            directory.remove(old)
            if not directory:
                del self.directories[old.organization]
            del self.by_key[old.key], self._addresses[old.id], self._addresses[old.status_id]
        if new is not None:
            if new.organization not in self.directories:
                self.directories[new.organization] = Directory()
            self.directories[new.organization].add(new)
            self.by_key[new.key] = Watcher(self, id, new.status.steady_run)
            self._addresses[new.id] = self._addresses[new.status_id] = id
