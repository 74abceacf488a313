"""What a watch knows of its job, and the state and deadlines that follow from it."""

from typing import NamedTuple

from msgspec import Struct

from tocsin.actors.watches.rules import Rules
from tocsin.wire.watches import State, Trouble


class Hold(Struct, frozen=True, array_like=True, gc=False):
    """The one wait granted to an alarm. It lapses when the alarm's own deadline moves."""

    trouble: Trouble
    due_ms: int
    until_ms: int


class Status(Struct, frozen=True, array_like=True, gc=False):
    since_ms: int  # when the state began
    armed_ms: int  # the creation or last resume: silence before it does not count
    signal_ms: int | None = None
    run_ms: int | None = None  # when the open run began: the first start since the last finish
    start_ms: int | None = None  # the open run's latest start, if it sent one
    slot_ms: int | None = None  # the oldest slot that is not met
    failed: bool = False
    expired: bool = False
    overdue: bool = False
    missed: bool = False
    paused: bool = False
    paused_until_ms: int | None = None
    holds: tuple[Hold, ...] = ()
    announced: Trouble | None = None  # the trouble that subscribers last heard of
    revision: int = 0

    @property
    def trouble(self) -> Trouble | None:
        if self.failed:
            return "failed"
        if self.expired:
            return "expired"
        if self.overdue:
            return "overdue"
        return "missed" if self.missed else None

    @property
    def state(self) -> State:
        if self.paused:
            return "paused"
        if trouble := self.trouble:
            return trouble
        if self.run_ms is not None:
            return "running"
        return "new" if self.signal_ms is None else "idle"

    @property
    def needs_beats(self) -> bool:
        """Whether a beat would do more than move the time of the last signal."""
        return self.run_ms is None or self.expired


class Alarm(NamedTuple):
    trouble: Trouble
    due_ms: int
    timeout_ms: int


def alarms(rules: Rules, status: Status) -> list[Alarm]:
    """The alarms that are set and have not gone off, in order of precedence."""
    found: list[Alarm] = []
    if status.paused:
        return found
    always_on = not (rules.scheduled or rules.on_demand)
    if rules.expire_ms and not status.expired and (always_on or status.run_ms is not None):
        quiet_ms = max(status.armed_ms, status.signal_ms or 0)
        found.append(Alarm("expired", quiet_ms + rules.expire_ms, rules.expire_ms))
    if status.run_ms is not None and not status.overdue and (limit_ms := rules.longest_run_ms):
        found.append(Alarm("overdue", status.run_ms + limit_ms, limit_ms))
    if status.slot_ms is not None and not status.missed:
        found.append(Alarm("missed", status.slot_ms + rules.grace_ms, rules.grace_ms))
    return found


def hold_on(alarm: Alarm, status: Status) -> Hold | None:
    for hold in status.holds:
        if hold.trouble == alarm.trouble and hold.due_ms == alarm.due_ms:
            return hold
    return None


def deadline(rules: Rules, status: Status) -> int | None:
    """When the watch next changes unless a signal comes."""
    if status.paused:
        return status.paused_until_ms
    earliest_ms = None
    for alarm in alarms(rules, status):
        hold = hold_on(alarm, status)
        at_ms = alarm.due_ms if hold is None else hold.until_ms
        if earliest_ms is None or at_ms < earliest_ms:
            earliest_ms = at_ms
    return earliest_ms
