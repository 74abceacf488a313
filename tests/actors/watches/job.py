"""A watch driven as its actor drives it, on a clock that the test moves."""

from datetime import datetime

from tocsin.actors.watches import machine
from tocsin.actors.watches.rules import read_rules
from tocsin.actors.watches.status import deadline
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
        self.rules = read_rules(WatchRules(**rules), self.now)
        self.refresh = None
        self.entries = []
        self.unread = []
        self._take(machine.create(self.rules, self.now))

    @property
    def state(self):
        return self.status.state

    @property
    def deadline(self):
        return deadline(self.rules, self._heard())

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

    def beat(self):
        self.refresh = self.now
        if self.status.needs_beats:
            self._take(machine.beat(self.rules, self.status, self.now, self.listening))

    def start(self, ago=0):
        self.refresh = self.now
        began = self.now - span(ago)
        self._take(machine.start(self.rules, self.status, began, self.now, self.listening))

    def finish(self, **outcome):
        self.refresh = None
        self._take(machine.finish(self.rules, self.status, self.now, self.listening, **outcome))

    def fail(self):
        self.finish(failed=True, exit_code=1)

    def pause(self, duration=None):
        until = None if duration is None else self.now + span(duration)
        self._take(machine.pause(self._heard(), until, self.now))

    def resume(self):
        self._take(machine.resume(self.rules, self._heard(), self.now))

    def change(self, **rules):
        old, self.rules = self.rules, read_rules(WatchRules(**rules), self.now)
        self._take(machine.change(old, self.rules, self._heard(), self.now))

    def _heard(self):
        return machine.hear(self.status, self.refresh or 0)

    def _run_to(self, end):
        while (due := deadline(self.rules, self.status)) is not None and due <= end:
            self.now = max(self.now, due)
            before = self.status
            self._take(machine.tick(self.rules, self._heard(), self.now, self.listening))
            assert self.status != before, "a tick that changes nothing would come again at once"
        self.now = end

    def _take(self, step):
        self.status = step.status
        if step.entry is not None:
            self.entries.append(step.entry)
            if step.entry.event is not None:
                self.unread.append(step.entry.event)
