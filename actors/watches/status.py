"""What a watch knows of its job, and the state that follows from it. Times are the server's own."""

from typing import Literal

from tocsin.actors.runtime.kind import Value
from tocsin.wire.watches import State, Trouble


class OpenRun(Value, frozen=True):
    """A run that has begun and not ended. Runs that overlap without ids count as one."""

    id: str
    began_ms: int
    start_ms: int | None  # its latest start, if it sent one
    heard_ms: int
    alive_ms: int  # it has been alive since then, and no run has failed
    next_slot_ms: int | None = None  # the slot after its own
    expired: bool = False  # silent for `expire`
    silent: bool = False  # silent for `grace`
    too_long: bool = False
    alarm_ms: int | None = None  # when its trouble began
    outlived: bool = False  # a later run has succeeded
    taken_over: bool = False  # it began under another monitor, so its id is not known

    @property
    def latest_start_ms(self) -> int:
        return self.began_ms if self.start_ms is None else self.start_ms

    @property
    def trouble(self) -> Literal["expired", "overdue"] | None:
        if self.expired:
            return "expired"
        return "overdue" if self.silent or self.too_long else None


class Hold(Value, frozen=True):
    """An alarm's wait for a signal that a break may have kept out. A new deadline ends it."""

    trouble: Trouble
    due_ms: int
    until_ms: int  # unless there is another break
    checked_ms: int
    checks: int = 0


class PausePeriod(Value, frozen=True):
    tag: str | None  # None for the watch's own pause
    set_ms: int
    until_ms: int | None
    until_signal: bool = False


class Status(Value, frozen=True):
    since_ms: int  # when the state began
    armed_ms: int  # the creation or last resume: silence before it does not count
    met_ms: int  # the beginning of the latest run, or of the schedule
    signal_ms: int | None = None
    runs: tuple[OpenRun, ...] = ()  # in the order in which they were opened
    slot_ms: int | None = None  # the oldest slot that is not met
    missed_ms: int | None = None  # the slot that was missed
    skew_ms: int = 0  # the clock's skew when a calendar's slots were worked out
    failed: bool = False
    expired: bool = False  # with no run open
    pauses: tuple[PausePeriod, ...] = ()
    lapsed: tuple[PausePeriod, ...] = ()  # they come back if a wrong clock ended them
    holds: tuple[Hold, ...] = ()
    announced: Trouble | None = None  # the trouble that subscribers last heard of
    revision: int = 0
    # Since the last success: the failures, and the missed slots that were tolerated.
    failures: int = 0
    excused: tuple[int, ...] = ()
    skewed_ms: int = 0  # since when `skew_ms` has not been 0

    @property
    def trouble(self) -> Trouble | None:
        if self.failed:
            return "failed"
        if self.expired:
            return "expired"
        trouble: Trouble | None = None if self.missed_ms is None else "missed"
        for run in self.runs:
            if run.alarm_ms is not None and trouble != "expired":
                trouble = run.trouble
        return trouble

    @property
    def state(self) -> State:
        if self.pauses:
            return "paused"
        if trouble := self.trouble:
            return trouble
        if self.runs:
            return "running"
        return "new" if self.signal_ms is None else "idle"

    @property
    def at_rest(self) -> bool:
        """Idle or new, with nothing for a success to end."""
        return not (
            self.runs
            or self.pauses
            or self.announced
            or self.failed
            or self.expired
            or self.missed_ms
            or self.failures
            or self.excused
        )

    @property
    def paused(self) -> bool:
        return bool(self.pauses)

    @property
    def paused_until_ms(self) -> int | None:
        ends = [pause.until_ms for pause in self.pauses if pause.until_ms is not None]
        return max(ends) if ends and len(ends) == len(self.pauses) else None

    @property
    def paused_until_signal(self) -> bool:
        return bool(self.pauses) and any(pause.until_signal for pause in self.pauses)

    @property
    def setbacks(self) -> int:
        """What counts against `tolerate`."""
        return self.failures + len(self.excused)

    @property
    def steady_run(self) -> str | None:
        """The run, if any, whose beat would do no more than move the time of the last signal."""
        if len(self.runs) != 1 or self.failed or self.failures:
            return None
        run = self.runs[0]
        return None if run.expired or run.silent or self.paused_until_signal else run.id

    def run(self, id: str) -> OpenRun | None:
        for run in self.runs:
            if run.id == id:
                return run
        return None
