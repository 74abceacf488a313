"""The handling actor: whether a watch's alerts are withheld, and who has acknowledged its trouble.

A watch announces every change whatever happens here. This actor hears of it in the same turn, and
notes which revisions no target is to be told of. Most watches never have one.

| Message     | Transition                                                                        |
|-------------|-----------------------------------------------------------------------------------|
| Changed     | Trouble behind an obstacle begins a wait, and a recovery ends one. The recovery   |
|             | is withheld too, unless the trouble was alerted. Other trouble, or none, ends an  |
|             | acknowledgement                                                                   |
| Review      | Begins or ends a wait. What targets have not heard is then announced as RELEASED; |
|             | if they know it already, they are reminded                                        |
| Acknowledge | Sets or clears the acknowledgement                                                |
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, assert_never, final

from msgspec.structs import replace

from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.alerts import news
from tocsin.actors.alerts.silences import Silence, Silences
from tocsin.actors.refusals import Conflict, NotFound
from tocsin.actors.runtime.clock import MINUTE, SECOND, Clock
from tocsin.actors.runtime.kind import (
    NOTHING,
    AfterCommit,
    Decision,
    Effect,
    Event,
    Kind,
    Shift,
    Value,
)
from tocsin.actors.watches.actor import Watches
from tocsin.actors.watches.alarms import next_alarm
from tocsin.actors.watches.announcer import Announcer
from tocsin.actors.watches.state import Watch
from tocsin.wire.watches import TROUBLE, Trouble

RELEASED = "tocsin.alert.released"
# A past wait matters only until every target has read its events, which even a failing one does.
_WAITS_REMEMBERED = 32
NEVER = 2**62
_MOST_PARENTS = 20  # one is reason enough, and the rest are only shown
_LONGEST_WAIT = 5 * MINUTE  # for a parent that is not in trouble
_NEARLY_DUE = 5 * SECOND
_LEAST_TIME_TO_RETRY = 3 * SECOND
_LOOK_FOR_A_BEAT = SECOND // 2  # nobody is told of a healthy watch's beats


class Obstacles(NamedTuple):
    """What a watch's alerts must wait for."""

    silences: list[Silence]
    parents: list[Watch]
    review_at: int  # when time alone may change this

    @property
    def clear(self) -> bool:
        return not (self.silences or self.parents)


class Withholding(Value, frozen=True):
    after: int  # the last revision that is not withheld
    alerted: Trouble | None  # what the targets know of


class Acknowledgement(Value, frozen=True):
    by: Author
    at: int  # by the system clock
    note: str


class Handling(Value, frozen=True):
    wait: Withholding | None = None
    withheld: tuple[
        tuple[int, int], ...
    ] = ()  # for each past wait, a range (after, last] of revisions
    released_at: int = 0  # when trouble that had waited was announced
    resumed_at: int = 0  # when reminders could go on after a wait
    acknowledgement: Acknowledgement | None = None

    @property
    def unalerted(self) -> bool:
        """As far as targets know, the watch is well."""
        return self.wait is not None and self.wait.alerted is None

    def withholds(self, revision: int) -> bool:
        if self.wait is not None and revision > self.wait.after:
            return True
        return any(after < revision <= last for after, last in self.withheld)


_UNHANDLED = Handling()


@final
class Changed(Value, frozen=True):
    old: Watch
    new: Watch | None


@final
class Review(Value, frozen=True):
    pass


@final
class Acknowledge(Value, frozen=True):
    by: Author
    note: str | None  # None takes the acknowledgement back


class Handled(Event, frozen=True, tag="handling.changed"):
    handling: Handling | None


Message = Changed | Review | Acknowledge | Shift


class Handlings(Kind[Handling, Message]):
    """The id is the watch's public one, which a rename keeps."""

    name = "handling"
    events = (Handled,)
    state_type = Handling

    def __init__(
        self, watches: Watches, silences: Silences, announcer: Announcer, audit: Audit, clock: Clock
    ) -> None:
        super().__init__()
        self.on_commit: Callable[[str], None] = lambda watch_id: None
        self._watches, self._silences, self._announcer = watches, silences, announcer
        self._audit, self._clock = audit, clock

    def of(self, watch_id: str) -> Handling:
        return self.get(watch_id.encode()) or _UNHANDLED

    def may_wait(self, watch: Watch) -> bool:
        """Whether its alerts could be withheld. For most watches this is a quick no."""
        return bool(
            watch.rules.depends_on
            or watch.organization in self._silences.by_organization
            or self.get(watch.id.encode())
        )

    def obstacles(self, watch: Watch, now: int) -> Obstacles:
        wait = self.of(watch.id).wait
        return self._obstacles(watch, wait.alerted if wait else watch.status.announced, now)

    def _obstacles(self, watch: Watch, alerted: Trouble | None, now: int) -> Obstacles:
        """`alerted` is the trouble that its targets know of."""
        clock, watches = self._clock, self._watches
        wall, silencing, times = clock.to_wall(now), [], [NEVER]
        for silence in self._silences.covering(watch):
            if window := silence.terms.window(wall):
                start, end = map(clock.from_wall, window)
                times.append(end if start <= now else start)
                if start <= now:
                    silencing.append(silence)
        parents: list[Watch] = []
        for parent in _ancestors(watch, watches) if watch.status.announced else ():
            if len(parents) == _MOST_PARENTS:
                break
            if parent.status.state in TROUBLE:
                parents.append(parent)
            elif (until := _time_to_come_back(watch, parent, now)) > now:
                parents.append(parent)
                times.append(until)
            elif not alerted and _is_about_to_fall(
                watches.up_to_date(parent), watch.status.since_ms
            ):
                parents.append(parent)
                times.append(now + _LOOK_FOR_A_BEAT)
        return Obstacles(silencing, parents, min(times))

    def decide(self, id: bytes, state: Handling | None, message: Message, now: int) -> Decision:
        before, also = state or _UNHANDLED, list[Effect]()
        watch = self._watches.with_id(id.decode())
        match message:
            case Changed(old, new):
                after = _UNHANDLED if new is None else self._changed(before, old, new, now)
            case Review():
                if watch is None or not watch.status.announced or watch.status.paused:
                    return NOTHING
                after, also = self._reviewed(before, watch, now)
            case Acknowledge():
                after, also = self._acknowledged(before, watch, message, now)
            case Shift():
                released, resumed = map(message.moved, (before.released_at, before.resumed_at))
                after = replace(before, released_at=released, resumed_at=resumed)
            case _:
                assert_never(message)
        if after == before:
            return NOTHING
        handled = Handled(None if after == _UNHANDLED else after)
        return (handled, *also, AfterCommit(partial(self.on_commit, id.decode()))), None

    def _changed(self, state: Handling, old: Watch, new: Watch, now: int) -> Handling:
        was, trouble, revision = old.status.announced, new.status.announced, new.status.revision
        if was == trouble:
            return state
        state = replace(state, acknowledgement=None)
        if state.wait is None:
            waits = trouble is not None and not self._obstacles(new, was, now).clear
            return replace(state, wait=Withholding(old.status.revision, was)) if waits else state
        if trouble:
            return state
        return _without_wait(state, revision if state.unalerted else revision - 1)

    def _reviewed(self, state: Handling, watch: Watch, now: int) -> tuple[Handling, list[Effect]]:
        status = watch.status
        if not self.obstacles(watch, now).clear:
            wait = state.wait or Withholding(status.revision, status.announced)
            return replace(state, wait=wait), []
        if state.wait is None:
            return state, []
        after = _without_wait(state, status.revision)
        if state.wait.alerted == status.announced:
            return replace(after, resumed_at=now + 1), []
        released = self._announcer.announce(
            watch, RELEASED, status.revision, now, on_its_own_too=False
        )
        return replace(after, released_at=now), [*released]

    def _acknowledged(
        self, state: Handling, watch: Watch | None, message: Acknowledge, now: int
    ) -> tuple[Handling, list[Effect]]:
        by, note, present = message.by, message.note, state.acknowledgement
        if watch is None:
            raise NotFound("watch_not_found", "the watch has been deleted")
        if note is None:
            acknowledgement, action = None, "watch.unacknowledged"
        elif not watch.status.announced:
            raise Conflict("not_in_trouble", "the watch is in no trouble to acknowledge")
        elif present and (present.by, present.note) == (by, note):
            return state, []
        else:
            acknowledgement = Acknowledgement(by, self._clock.to_wall(now), note)
            action = "watch.acknowledged"
        noted = self._audit.note(by, action, watch.organization, watch.name, note or "", watch.id)
        return replace(state, acknowledgement=acknowledgement), [*noted]

    def evolve(self, state: Handling | None, change: Handled) -> Handling | None:
        return change.handling

    def latest(self, state: Handling) -> int:
        return max(state.released_at, state.resumed_at)


def _without_wait(state: Handling, last_withheld: int) -> Handling:
    assert state.wait is not None
    withheld, after = state.withheld, state.wait.after
    if after < last_withheld:
        withheld = (*withheld, (after, last_withheld))[-_WAITS_REMEMBERED:]
    return replace(state, wait=None, withheld=withheld)


def _ancestors(watch: Watch, watches: Watches) -> Iterator[Watch]:
    """Nearest first, and each once."""
    line, seen = [watch], {watch.id}
    for each in line:
        for parent in watches.parents(each):
            if parent.id not in seen:
                seen.add(parent.id)
                line.append(parent)
                yield parent


def _time_to_come_back(child: Watch, parent: Watch, now: int) -> int:
    """Until when the child may need, after the parent's recovery, to give its next signal."""
    outage = news.last_outage(parent, ended_after=now - _LONGEST_WAIT)
    if outage is None:
        return 0
    rules, (began, ended) = child.rules, outage
    wait = rules.expire_ms or (rules.every_ms or 0) + rules.grace_ms
    if child.status.failed:
        # The child got a signal through, so the failure may be its own. A blip must not hide it.
        wait = min(wait, max(ended - began, _LEAST_TIME_TO_RETRY))
    return ended + min(wait, _LONGEST_WAIT)


def _is_about_to_fall(parent: Watch, child_fell_at: int) -> bool:
    """Whether the parent has been silent since the child fell, and was then near its own alarm."""
    status = parent.status
    quiet_for = child_fell_at - max(status.armed_ms, status.signal_ms or 0)
    alarm = next_alarm(parent.rules, status)
    if quiet_for < 0 or alarm is None:
        return False
    return alarm - child_fell_at <= min(max(quiet_for, _NEARLY_DUE), _LONGEST_WAIT)
