"""The watch actor: it feeds the state machine, stores each step and announces it."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from tocsin.actors.keys import Beat, Delete, Keys, Watcher, refresh_of
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Conflict, NotFound, TooMany
from tocsin.actors.runtime.kind import Decision, Effect, Kind, Tick
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.watches import machine, state
from tocsin.actors.watches.announcer import Announcer
from tocsin.actors.watches.directory import Directory
from tocsin.actors.watches.history import History
from tocsin.actors.watches.machine import Step
from tocsin.actors.watches.messages import Describe, Pause, Put, Remove, Resume
from tocsin.actors.watches.secrecy import check_shows_no_key, output_text
from tocsin.actors.watches.state import Created, Removed, RulesChanged, Stepped, Watch, stepped
from tocsin.actors.watches.status import Status, deadline


class Watches(Kind[Watch]):
    """The id is `address(organization, name)`."""

    name = "watch"
    events = state.EVENTS
    queries = (Describe,)
    state_type = Watch
    evolve = staticmethod(state.evolve)

    def __init__(self, limits: Limits, runtime: Runtime, keys: Keys, announcer: Announcer) -> None:
        super().__init__()
        self.directories: dict[str, Directory] = {}  # by organization
        # Told of every new state, as `index` is: of loading and of undoing too.
        self.observers: list[Callable[[Watch | None, Watch | None], None]] = []
        self._addresses: dict[str, bytes] = {}  # by public id and by status id
        self._limits, self._runtime, self._keys, self._announcer = limits, runtime, keys, announcer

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
        address = self._addresses.get(id)
        return None if address is None else self.get(address)

    def up_to_date(self, watch: Watch, now: int) -> Watch:
        """The watch with its latest beat, for showing."""
        return replace(watch, status=self._status(watch, now))

    def _status(self, watch: Watch, now: int) -> Status:
        status, key = watch.status, self._keys.get(watch.key)
        if watch.written_at > now:
            status = machine.rewind(watch.rules, status, now)
        if key is None:
            return status
        refresh = refresh_of(key)
        if refresh <= now:
            return machine.hear(status, refresh)
        # Stamped by a clock that was ahead. If far ahead, every restart would renew it.
        soon = refresh - now <= (watch.rules.expire_ms or 0)
        return machine.hear(status, self._runtime.clock.started) if soon else status

    def decide(self, id: bytes, watch: Watch | None, message: Any, now: int) -> Decision:
        if type(message) is Put:
            return (
                self._create(message, now) if watch is None else self._change(watch, message, now)
            )
        if watch is None:
            raise NotFound("watch_not_found", "the organization has no watch of this name")
        rules, status = watch.rules, self._status(watch, now)
        listening = self._runtime.writable_since or now
        output = None
        match message:
            case Tick():
                step = machine.tick(rules, status, now, listening)
            case Beat(None, int(running)) if status.run_ms is None:
                # An overlapping run's finish has closed this one too, but it is no success.
                step = machine.start(rules, status, max(0, now - running), now, listening)
            case Beat(None):
                step = machine.beat(rules, status, now, listening)
            case Beat(int(began)):
                step = machine.start(rules, status, min(began, now), now, listening)
            case Delete(failed, exit_code, body):
                step = machine.finish(
                    rules, status, now, listening, failed=failed, exit_code=exit_code
                )
                output = output_text(body, self._keys.watchers) if failed and body else None
            case Pause(until):
                step = machine.pause(status, until, now)
            case Resume():
                step = machine.resume(rules, status, now)
            case Remove():
                return (Removed(),), None
            case _:
                return (), replace(watch, status=status)
        if step == Step(watch.status) and watch.written_at <= now:
            return (), watch
        change = Stepped(now, step.status, step.entry, output)
        # Nobody reads the reply to a tick or a signal, and those must be cheap.
        reply = stepped(watch, change) if type(message) in (Pause, Resume) else None
        return self._effects(watch, change), reply

    def _effects(self, watch: Watch, change: Stepped) -> list[Effect]:
        if change.entry is None or change.entry.event is None:
            return [change]
        return [change, *self._announcer.announce(watch, change.entry)]

    def _create(self, put: Put, now: int) -> Decision:
        key, most = put.key or put.identity.key, self._limits.max_watches
        check_shows_no_key(put, key, self._keys.watchers)
        if key in self._keys.watchers:
            raise Conflict("key_watched", "another watch has this key; delete it, or use a new key")
        if len(self.directories.get(put.organization, ())) >= most:
            raise TooMany(
                "too_many_watches", f"the organization has its {most} watches (--max-watches)"
            )
        status, entry = machine.create(put.rules, now)
        id, status_id = put.identity.id, put.identity.status_id
        watch = Watch(
            put.organization, put.name, id, key, status_id, now, now, put.rules, status, History()
        )
        watch = stepped(watch, Stepped(now, status, entry, None))
        return (Created(watch),), (True, watch)

    def _change(self, watch: Watch, put: Put, now: int) -> Decision:
        check_shows_no_key(put, watch.key, self._keys.watchers)
        if put.key not in (None, watch.key):
            raise Conflict(
                "key_fixed", "this watch has another key; leave key out, or delete the watch first"
            )
        if put.rules == watch.rules:
            return (), (False, self.up_to_date(watch, now))
        status, entry = machine.change(watch.rules, put.rules, self._status(watch, now), now)
        change = Stepped(now, status, entry, None)
        changed = stepped(replace(watch, rules=put.rules), change)
        return (RulesChanged(put.rules), *self._effects(watch, change)), (False, changed)

    def deadline(self, watch: Watch) -> int | None:
        # Stamps from a clock that was ahead would put every alarm off: a tick puts them right.
        if watch.written_at > self._runtime.clock.now():
            return 0
        return deadline(watch.rules, watch.status)

    def index(self, id: bytes, old: Watch | None, new: Watch | None) -> None:
        self._update_lookups(id, old, new)
        for observe in self.observers:
            observe(old, new)

    def _update_lookups(self, id: bytes, old: Watch | None, new: Watch | None) -> None:
        if old is not None and new is not None and old.rules is new.rules:
            self.directories[new.organization].restate(new)
            if old.status.needs_beats != new.status.needs_beats:
                self._keys.watchers[new.key] = Watcher(self, id, new.status.needs_beats)
            return
        if old is not None:
            directory = self.directories[old.organization]
            directory.remove(old)
            if not directory:
                del self.directories[old.organization]
            del self._keys.watchers[old.key], self._addresses[old.id]
            del self._addresses[old.status_id]
        if new is not None:
            if new.organization not in self.directories:
                self.directories[new.organization] = Directory()
            self.directories[new.organization].add(new)
            self._keys.watchers[new.key] = Watcher(self, id, new.status.needs_beats)
            self._addresses[new.id] = self._addresses[new.status_id] = id
