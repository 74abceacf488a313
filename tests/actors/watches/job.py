"""A watch driven as its actor drives it, on a clock that the test moves."""

from datetime import datetime

from tocsin.actors.keys import NO_ID
from tocsin.actors.runtime.kind import Shift
from tocsin.actors.watches import corrections, machine
from tocsin.actors.watches.alarms import next_alarm, next_tick
from tocsin.actors.watches.rules import read_rules
from tocsin.wire.durations import parse_duration
from tocsin.wire.watches import WatchRules


def ms(time):
    """Milliseconds for an ISO time, which is in UTC unless it has an offset."""
    parsed = datetime.fromisoformat(time)
    return round(datetime.fromisoformat(time if parsed.tzinfo else time + "Z").timestamp() * 1000)


def span(duration):
    return round(parse_duration(str(duration)) * 1000)


class Job:
    def __init__(self, at="2026-01-05T12:00:30", **rules):
        self.now = self.listening = ms(at)
        self.skew = 0
        self.rules = read_rules(WatchRules(**rules), self.now)
        self.refresh = None
        self.entries = []
        self.unread = []
        self._take(machine.create(self.rules, self.now, self.skew))

    @property
    def state(self):
        return self.status.state

    @property
    def deadline(self):
        return next_alarm(self.rules, self._heard())

    @property
    def open(self):
        return [run.id for run in self.status.runs]

    def events(self):
        """The events raised since the last call."""
        events, self.unread = self.unread, []
        return events

    def wait(self, duration):
        self._run_to(self.now + span(duration))

    def wait_until(self, time):
        self._run_to(ms(time))

    def down_for(self, duration):
        self.now = self.listening = self.now + span(duration)
        self.wait(0)

    def set_system_clock(self, seconds_ahead):
        self.skew, self.listening = seconds_ahead * 1000, self.now
        if self.rules.by_calendar:
            self._take(corrections.follow_skew(self.rules, self._heard(), self.now, self.skew))
        self.wait(0)

    def restart_on_a_clock_ahead_by(self, duration):
        self._shift = Shift(self.now + span(duration) - 1, -span(duration))
        self.down_for(duration)

    def put_the_clock_right(self):
        self.now = self.listening = self.now + self._shift.by
        self.refresh = self.refresh and self._shift.moved(self.refresh)
        self._take(corrections.shift(self.rules, self.status, self._shift, self.now, self.skew))
        self.wait(0)

    def beat(self, run=NO_ID, running=None):
        if run != self.status.steady_run:
            self._signal(machine.beat, run, running and span(running))
        self.refresh = self.now

    def keep_beating(self, *runs, every, times):
        for _ in range(times):
            self.wait(every)
            for run in runs or [NO_ID]:
                self.beat(run)

    def start(self, run=NO_ID, ago=0):
        began = self.now - span(ago)
        self._take(machine.start(self.rules, self._heard(), began, self.now, self.listening, run))
        self.refresh = self.now

    def finish(self, run=NO_ID, **outcome):
        self._signal(machine.finish, run, **outcome)
        self.refresh = None

    def fail(self, run=NO_ID):
        self.finish(run, failed=True, exit_code=1)

    def pause(self, duration=None, tag=None, until_signal=False):
        until = None if duration is None else self.now + span(duration)
        self._take(machine.pause(self.rules, self._heard(), until, self.now, tag, until_signal))

    def resume(self, tag=None):
        self._take(machine.resume(self.rules, self._heard(), self.now, tag))

    def change(self, **rules):
        old, self.rules = self.rules, read_rules(WatchRules(**rules), self.now)
        self._take(machine.change(old, self.rules, self._heard(), self.now, self.skew))

    def _signal(self, transition, *details, **more):
        self._take(
            transition(self.rules, self._heard(), self.now, self.listening, *details, **more)
        )

    def _heard(self):
        return machine.hear(self.status, self.refresh or 0)

    def _run_to(self, end):
        while (due := next_tick(self.rules, self.status)) is not None and due <= end:
            self.now = max(self.now, due)
            before = self.status
            self._signal(machine.tick)
            assert self.status != before, "a tick that changes nothing would come again at once"
        self.now = end

    def _take(self, step):
        self.status = step.status
        if step.entry is not None:
            self.entries.append(step.entry)
            if step.entry.event is not None:
                self.unread.append(step.entry.event)
