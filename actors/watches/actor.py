"""The watch actor: it feeds the state machine, stores each step and announces it."""

from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, assert_never, get_args

from msgspec.structs import replace

from tocsin.actors.access.audit import Audit
from tocsin.actors.keys import NO_ID, Accepted, Beat, Delete, Keys, Ping, refresh_of
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import Conflict
from tocsin.actors.runtime.kind import Decision, Effect, Shift, Tell, Tick, to_plain
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.watches import corrections, machine, state
from tocsin.actors.watches.alarms import next_tick
from tocsin.actors.watches.announcer import Announcer
from tocsin.actors.watches.directory import Filter, in_slices
from tocsin.actors.watches.editor import Editor
from tocsin.actors.watches.entries import HistoryEntry
from tocsin.actors.watches.history import KEPT_WHEN_SHORT, KIND_OF_PING
from tocsin.actors.watches.lookups import WatchLookups
from tocsin.actors.watches.machine import Step
from tocsin.actors.watches.messages import (
    Changed,
    Describe,
    MakeRoom,
    Message,
    MoveIn,
    Patch,
    Pause,
    Put,
    Remove,
    Resume,
)
from tocsin.actors.watches.runs import MOST_OPEN, Ending, retry_window_ms
from tocsin.actors.watches.slots import no_slot_before, slot_left
from tocsin.actors.watches.state import (
    Created,
    OutputDropped,
    Shifted,
    Stepped,
    Succeeded,
    SucceededAgain,
    Watch,
    address,
    no_such_watch,
    stepped,
)
from tocsin.actors.watches.status import Status
from tocsin.wire.watches import EVENT_TYPE_PREFIX

_FINISHED = f"{EVENT_TYPE_PREFIX}finished"
_OUTPUT_BYTES_WHEN_SHORT = 1_000_000  # of an organization: room for its latest failures
_NAMES_AT_ONCE, _WATCHES_AT_ONCE = 2_048, 128
_WATCHES_PER_PART, _BYTES_PER_PART = 64, 512 * 1024


class Watches(WatchLookups):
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
        # Given the old and the new watch, it returns more effects for the same turn. It is called
        # for every edit, and for the steps of a watch that is or was announced as in trouble.
        self.on_change: Callable[[Watch | None, Watch | None], Sequence[Effect]] = lambda *_: ()
        self._limits, self._runtime, self._clock = limits, runtime, runtime.clock
        self._keys, self._announcer = keys, announcer
        self._editor = Editor(self, limits, runtime.clock, keys, audit)

    def up_to_date(self, watch: Watch) -> Watch:
        """The watch with its latest beat, for showing."""
        return replace(watch, status=self._status(watch))

    async def walk(self, organization: str, tag: str | None = None) -> AsyncGenerator[list[Watch]]:
        """Durable watches in order of name. Other tasks run between slices, which may be empty."""
        directory, after = self.directory(organization), None
        while names := await directory.find(Filter(tag=tag), after, _NAMES_AT_ONCE):
            async for some in in_slices(names, _WATCHES_AT_ONCE):
                yield await self._runtime.read(partial(self.all_named, organization, some))
            after = names[-1]

    def is_short_of_memory(self, organization: str) -> bool:
        """Past the limit, only the organizations that hold more than an equal share are short."""
        if self.memory_bytes <= (limit := self._limits.max_watch_bytes):
            return False
        return self.directory(organization).memory_bytes * len(self.directories) > limit

    def _status(self, watch: Watch) -> Status:
        key = self._keys.get(watch.key)
        return watch.status if key is None else machine.hear(watch.status, refresh_of(key))

    def decide(self, id: bytes, watch: Watch | None, message: Message, now: int) -> Decision:
        if watch is None:
            if type(message) is Put:
                return self._editor.create(message, now)
            if type(message) is MoveIn:
                return (Created(message.watch),), None
            raise no_such_watch()
        is_behind = watch.status.skew_ms != self._clock.skew and watch.rules.by_calendar
        if (
            type(message) is Ping
            and not is_behind
            and (quick := self._routine(watch, message, now))
        ):
            return quick, None
        if type(message) is Changed:
            return self.on_change(message.old, watch), None
        if type(message) is Describe:
            return (), self.up_to_date(watch)
        if type(message) is MakeRoom:
            return self._make_room(id, watch, message), None
        if type(message) is Shift:
            return self._shift(id, watch, message, now), None
        if is_behind:
            change = self._follow_skew(watch, now)
            further, reply = self.decide(id, stepped(watch, change), message, now)
            return (*self.effects_of(id, watch, change), *further), reply
        if type(message) is Tick:
            listening = self._runtime.listening_since
            status, entry = machine.tick(watch.rules, self._status(watch), now, listening)
            return self.effects_of(id, watch, Stepped(now, status, entry)), None
        if type(message) is Ping:
            return self._ping(id, watch, message, now), None
        if type(message) is Beat:
            return self._beat(id, watch, message, now), None
        if type(message) is Delete:
            return self._finish(id, watch, message, now), None
        if type(message) is Put:
            return self._editor.replace_rules(watch, message, now)
        if type(message) is Patch:
            return self._editor.patch(watch, message, now)
        if type(message) is MoveIn:
            raise Conflict("name_taken", "the organization has a watch of that name already")
        if type(message) is Pause or type(message) is Resume:
            return self._editor.pause_or_resume(id, watch, message, now)
        if type(message) is Remove:
            return self._editor.remove(watch, message)
        assert_never(message)

    def _routine(self, watch: Watch, ping: Ping, now: int) -> Sequence[Effect]:
        """A quicker `machine.finish` for a bare success of a scheduled watch at rest.

        It is empty for any other ping.
        """
        rules, status, history = watch.rules, watch.status, watch.history
        if ping.run or ping.output or ping.cut or not (status.slot_ms and status.at_rest):
            return ()
        if (
            ping.kind != "success"
            or rules.counted_as("success", ping.origin.method, ping.text) != "success"
        ):
            return ()
        if self._keys.get(watch.key) is not None:
            return ()
        listening = self._runtime.listening_since if status.slot_ms < now else 0
        slot = slot_left(rules, status, status.slot_ms, now, listening)
        if rules.from_finish and not rules.every_ms:
            slot = no_slot_before(rules, status, slot, now)
        is_news = slot != status.slot_ms or status.signal_ms is None
        origin = None if ping.origin == history.origin else ping.origin
        again = status.signal_ms and history.has_room_for(origin)
        change = (SucceededAgain if again else Succeeded)(
            now, slot, is_news, ping.exit_code, origin
        )
        if is_news and (
            told := self._announcer.announce(watch, _FINISHED, status.revision + 1, now)
        ):
            return change, *told
        return (change,)

    def _ping(self, id: bytes, watch: Watch, ping: Ping, now: int) -> list[Effect]:
        kind = watch.rules.counted_as(ping.kind, ping.origin.method, ping.text)
        if kind == "start":
            return self._beat(id, watch, Beat(now, None, ping.run), now, ping)
        if kind in ("success", "failure"):
            exit_code = ping.exit_code if kind == ping.kind else None
            delete = Delete(kind == "failure", exit_code, None, ping.run)
            return self._finish(id, watch, delete, now, ping)
        step = machine.note(watch.status, "logged" if kind == "log" else "ignored", now)
        return self._signalled(id, watch, step, ping, now)

    def _beat(
        self, id: bytes, watch: Watch, beat: Beat, now: int, ping: Ping | None = None
    ) -> list[Effect]:
        if watch.ended.ending(beat.run, now):
            return []  # it comes late, after its run's finish
        is_finish = watch.rules.scheduled and beat.reset is None and beat.running is None
        if is_finish and _echoes_a_short_run(watch, beat.run, now):
            return []
        rules, status, listening = watch.rules, self._status(watch), self._runtime.listening_since
        most = KEPT_WHEN_SHORT if self.is_short_of_memory(watch.organization) else MOST_OPEN
        if beat.reset is None:
            step = machine.beat(rules, status, now, listening, beat.run, beat.running, most)
        else:
            step = machine.start(
                rules, status, min(beat.reset, now), now, listening, beat.run, most
            )
        effects = self._signalled(id, watch, step, ping or beat, now)
        return [*effects, Tell(self._keys, watch.key, Accepted(beat))]

    def _finish(
        self, id: bytes, watch: Watch, delete: Delete, now: int, ping: Ping | None = None
    ) -> list[Effect]:
        run, failed = delete.run, delete.failed
        if (earlier := watch.ended.ending(run, now)) and (earlier.failed or not failed):
            return []  # a retry; only a failure overrules what the run has reported
        if _echoes_a_short_run(watch, run, now):
            return []
        rules, status, listening = watch.rules, self._status(watch), self._runtime.listening_since
        step = machine.finish(
            rules, status, now, listening, run, failed=failed, exit_code=delete.exit_code
        )
        too_short = step.entry is not None and step.entry.too_short
        ending = None if run == NO_ID else Ending(run, failed or too_short)
        effects = self._signalled(id, watch, step, ping or delete, now, ending)
        others_need_the_key = run != NO_ID and step.status.runs
        if not others_need_the_key and self._keys.get(watch.key) is not None:
            effects.append(Tell(self._keys, watch.key, Accepted(delete)))
        return effects

    def _signalled(
        self,
        id: bytes,
        watch: Watch,
        step: Step,
        signal: Beat | Delete | Ping,
        now: int,
        ending: Ending | None = None,
    ) -> list[Effect]:
        """The effects of a signal's step, with the signal's output and origin in its entry."""
        status, entry = step
        if entry is None or entry.cause not in KIND_OF_PING:
            return self.effects_of(id, watch, Stepped(now, status, entry))
        output, cut = (None, False) if isinstance(signal, Beat) else (signal.output, signal.cut)
        origin, run = signal.origin, signal.run if type(signal) is Ping else NO_ID
        same = origin is not None and origin == watch.history.origin
        entry = replace(entry, cut=cut, run=run, origin=None if same else origin)
        change = Stepped(now, status, entry, output or None, ending, same)
        effects = self.effects_of(id, watch, change)
        return [*effects, Tell(self, id, MakeRoom())] if output else effects

    def _make_room(self, id: bytes, watch: Watch, message: MakeRoom) -> list[Effect]:
        organization, directory = watch.organization, self.directories[watch.organization]
        limit = self._limits.of(organization).max_output_bytes
        if self.is_short_of_memory(organization):
            limit = min(limit, _OUTPUT_BYTES_WHEN_SHORT)
        if directory.output_bytes <= limit or not message.most:
            return []
        if (holder := address(organization, directory.least_worth_keeping())) != id:
            return [Tell(self, holder, message)]
        changed = [Tell(self, id, Changed(watch))] if watch.status.announced else []
        return [OutputDropped(), *changed, Tell(self, id, MakeRoom(message.most - 1))]

    def _follow_skew(self, watch: Watch, now: int) -> Stepped:
        before, skew = self._status(watch), self._clock.skew
        step = corrections.follow_skew(watch.rules, before, now, skew)
        if not corrections.is_put_right(before, skew):
            return Stepped(now, *step)
        return _corrected(watch, before, step, before.skewed_ms, now)

    def _shift(self, id: bytes, watch: Watch, message: Shift, now: int) -> list[Effect]:
        step = corrections.shift(watch.rules, watch.status, message, now, self._clock.skew)
        shifted = Shifted(now, message.after, message.by)
        since_ms = corrections.moved_stamp(message, now, watch.status.since_ms)
        before = replace(watch.status, since_ms=since_ms)
        change = _corrected(
            state.shifted(watch, shifted), before, step, message.after + message.by, now
        )
        return [shifted, *self.effects_of(id, watch, change)]

    def effects_of(self, id: bytes, watch: Watch, change: Stepped) -> list[Effect]:
        if self.is_short_of_memory(watch.organization) and watch.history.is_long:
            change = replace(change, shortens=True)
        effects: list[Effect] = [change, *self.announced(watch, change.entry)]
        if watch.status.announced or change.status.announced:
            effects.append(Tell(self, id, Changed(watch)))
        return effects

    def announced(self, watch: Watch, entry: HistoryEntry | None) -> Sequence[Effect]:
        if entry is None or entry.event is None:
            return ()
        type = EVENT_TYPE_PREFIX + entry.event
        return self._announcer.announce(watch, type, entry.revision, entry.time_ms)

    def deadline(self, watch: Watch) -> int | None:
        if watch.status.skew_ms != self._clock.skew and watch.rules.by_calendar:
            return 0  # its slots must follow the system clock
        return next_tick(watch.rules, watch.status)

    def latest(self, watch: Watch) -> int:
        return watch.written_at

    def dump(self, table: Mapping[bytes, Watch]) -> Iterator[Any]:
        """Watches with much output make shorter parts."""
        part: list[tuple[bytes, Watch]] = []
        size = 0
        for id, watch in table.items():
            part.append((id, watch))
            size += watch.history.output_bytes
            if len(part) == _WATCHES_PER_PART or size >= _BYTES_PER_PART:
                yield to_plain(part)
                part, size = [], 0
        if part:
            yield to_plain(part)


def _echoes_a_short_run(watch: Watch, run: str, now: int) -> bool:
    """Whether a finish without an id repeats that of a run which has just failed as too short.

    It would have no duration, and so pass for a success.
    """
    status = watch.status
    if run != NO_ID or not (watch.rules.min_duration_ms and status.failures) or status.run(NO_ID):
        return False
    last, _ = next(watch.history.failures(), (None, None))
    if last is None or not last.too_short or last.time_ms != status.signal_ms:
        return False
    return now - last.time_ms < retry_window_ms(NO_ID)


def _corrected(watch: Watch, before: Status, step: Step, since_ms: int, now: int) -> Stepped:
    rules, history = watch.rules, watch.history
    withdrawn = corrections.false_outages(rules, history, before, step.status, since_ms, now)
    return Stepped(now, *step, withdrawn=withdrawn)
