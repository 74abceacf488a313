"""Carries the server's time across a stop, and keeps it in step with the system clock.

While the server runs, its time needs no system clock. Only the length of a stop is taken from it,
and a wrong clock at a start makes that length wrong. So recent stops are remembered, and one is
measured again when the system clock is put right: the server's time moves by the difference, and
with it every stamp made since. Older stamps stay, and so have their true ages again.

A cluster's new leader goes on from the last one's time, and treats any difference between their
system clocks as a step of its own clock. It measures a stop only if it has not heard a leader since
its start.

The skew is how far the system clock is ahead of the server's time.
"""

import logging
from collections.abc import Iterator

from msgspec.structs import replace

from tocsin.actors.refusals import Refusal
from tocsin.actors.runtime.clock import DAY, LEAST_STEP, MINUTE, SECOND
from tocsin.actors.runtime.kind import Addressed, AnyKind, Decision, Event, Kind, Shift, Value
from tocsin.actors.runtime.leaders_time import KnownTime, LeadersTime
from tocsin.actors.runtime.system import Awaited, Runtime

log = logging.getLogger(__name__)

ID = b"timekeeper"
_LEAST_ERROR = 10 * SECOND  # in a stop's length; a smaller one is not corrected
_IN_DOUBT_FOR = DAY
_MOST_STOPS = 8
# A busy server stores its time each second, so every stamp is within this of the stored time.
_UNSTORED = 2 * SECOND


class Downtime(Value, frozen=True):
    """A stop whose length may be wrong."""

    ended_at: int
    length: int | None  # None if the system clock was behind the data at its end
    skew: int  # what the skew would be if the length is right

    def error(self, skew: int) -> int | None:
        """What to add to its length, if this skew is right. None if the stop is not the cause."""
        error = skew - self.skew
        if self.length is None:
            return error if error > -_UNSTORED - SECOND else None
        # Never longer: a clock that is fast for a moment must not age anything.
        return error if -self.length - _UNSTORED <= error <= -_LEAST_ERROR else None


class Reading(Event, frozen=True, tag="time.read"):
    """The message, the event and the state."""

    at: int
    skew: int
    unconfirmed: int = 0  # time that has passed only by the system clock's word
    stops: tuple[Downtime, ...] = ()
    migrated: bool = False  # from format 1, where a stamp may be later than the present


class Readings(Kind[Reading, Reading]):
    name = "time"
    events = (Reading,)
    state_type = Reading

    def decide(self, id: bytes, state: Reading | None, message: Reading, now: int) -> Decision:
        return (message,), None

    def evolve(self, state: Reading | None, change: Reading) -> Reading:
        return change


class Timekeeper:
    def __init__(self, runtime: Runtime) -> None:
        self.readings, self.leaders = Readings(), LeadersTime(runtime.clock)
        self._runtime, self._clock = runtime, runtime.clock
        self._reading = Reading(self._clock.now(), 0)
        self._skew_at_start = 0
        self._started = False

    def surely_come(self) -> int:
        """The time to delete by. It counts a stop only gradually, a second for each second run.

        So a start with the clock a year ahead deletes nothing before somebody can notice.
        """
        return self._clock.now() - self._reading.unconfirmed

    async def start(self, *, after_another_leader: bool = False) -> None:
        """Set the clock. Call it before anything else takes a turn."""
        clock, last = self._clock, self.readings.get(ID)
        migrated = last is not None and last.migrated
        clock.follow_the_wall()
        if last and after_another_leader:
            self._carry_on(last)
        elif last:
            self._reading = last = replace(last, migrated=False)
            self._runtime.move_clock(last.at - clock.now())
            if not await self._measure_a_stop_again():
                self._count_the_stop(last)
        self._skew_at_start, self._started = clock.skew, True
        self._runtime.date_commits_with(self._present_reading)
        await self._commit([*(self._pull_backs() if migrated else ()), self._present_reading()])
        if clock.skew or (last and last.skew):
            await self._runtime.ask_deadlines_again()

    def stop(self) -> None:
        self._started = False

    def time_to_share(self) -> tuple[int, int] | None:
        return (self._clock.now(), self._clock.skew) if self._started else None

    def _carry_on(self, last: Reading) -> None:
        clock, move, known = self._clock, self._runtime.move_clock, self.leaders.known()
        if known is None or known.now < last.at:
            known = KnownTime(last.at + _UNSTORED, last.skew, exact=False)
        self._reading = last = replace(last, at=known.now, skew=known.skew, migrated=False)
        move(known.now - clock.now())
        gap = clock.skew - known.skew
        if abs(gap) < LEAST_STEP:
            # The two system clocks agree, so the gap is the time that entries took to arrive.
            move(max(gap, 0))
            clock.skew = known.skew
        elif not known.exact:
            self._count_the_stop(last)
            move(max(known.now - clock.now(), 0))
        else:
            log.warning("the system clock is %+.1f s from the last leader's", gap / 1e3)

    def _count_the_stop(self, last: Reading) -> None:
        clock = self._clock
        length = clock.skew - last.skew
        went_back = length < -_UNSTORED
        self._runtime.move_clock(_UNSTORED if went_back else length)
        self._reading = replace(
            last, at=clock.now(), unconfirmed=last.unconfirmed + (0 if went_back else length)
        )
        if went_back:
            log.warning(
                "the system clock is %.0f s behind the data; ages stay right", -length / 1e3
            )
        if length < -_LEAST_ERROR or length > MINUTE:
            self._doubt(Downtime(clock.now(), None if went_back else length, last.skew))

    async def keep_up(self) -> None:
        """Call it each second."""
        clock, reading = self._clock, self._reading
        now = clock.now()
        self._reading = Reading(
            now,
            reading.skew,
            max(reading.unconfirmed - (now - reading.at), 0),
            tuple(stop for stop in reading.stops if now - stop.ended_at < _IN_DOUBT_FOR),
        )
        step = clock.follow_the_wall()
        if step:
            log.warning("the system clock stepped by %+.1f s; ages stay right", step / 1e3)
            self._runtime.turned_away()  # cron slots that it stepped over had no time to be met
        corrected = await self._measure_a_stop_again()
        if step < 0 and not corrected and clock.skew < self._skew_at_start - _LEAST_ERROR:
            # If the clock is put right during a stop, that step must not count as its length.
            self._doubt(Downtime(now, None, self._skew_at_start))
        if step or corrected:
            await self._runtime.ask_deadlines_again()
            await self._commit([self._present_reading()])

    def _doubt(self, stop: Downtime) -> None:
        self._reading = replace(self._reading, stops=(*self._reading.stops, stop)[-_MOST_STOPS:])

    def _present_reading(self) -> Addressed:
        return (
            self.readings,
            ID,
            replace(self._reading, at=self._clock.now(), skew=self._clock.skew),
        )

    async def _measure_a_stop_again(self) -> bool:
        """Whether the system clock, as it is now, has corrected the length of one."""
        clock, before = self._clock, self._reading
        for stop in before.stops:
            if (error := stop.error(clock.skew)) is not None:
                break
        else:
            return False
        shift = Shift(stop.ended_at - 1, error)
        shifts = [(kind, id, shift) for kind, id, _ in self._later_than(shift.after) if error]
        rest = None if stop.length is None else stop.length + error
        left = (Downtime(stop.ended_at + error, rest, stop.skew),) if rest and rest > MINUTE else ()
        earlier = before.stops[: before.stops.index(stop)]
        self._runtime.move_clock(error)
        unconfirmed = max(before.unconfirmed + error, 0)
        self._reading = Reading(clock.now(), clock.skew, unconfirmed, (*earlier, *left))
        if not await self._commit([*shifts, self._present_reading()]):
            self._runtime.move_clock(-error)
            self._reading = before
        elif abs(error) >= _LEAST_ERROR:
            log.warning("the system clock was wrong at a start; corrected by %+.0f s", error / 1e3)
        return True

    def _pull_backs(self) -> list[Addressed]:
        """Shifts that bring format 1's stamps from the future back to the present."""
        now = self._clock.now()
        return [(kind, id, Shift(now, now - latest)) for kind, id, latest in self._later_than(now)]

    def _later_than(self, time: int) -> Iterator[tuple[AnyKind, bytes, int]]:
        for kind in self._runtime.kinds:
            for table in kind.tables:
                for id, state in table.items():
                    if (latest := kind.latest(state)) > time:
                        yield kind, id, latest

    async def _commit(self, messages: list[Addressed]) -> bool:
        caller = Awaited()
        try:
            self._runtime.send_ahead(messages, caller)
            return not isinstance((await caller.reply())[-1], Refusal)
        except Refusal:
            return False
