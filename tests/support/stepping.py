"""Drives the actors one step at a time, for a Hypothesis state machine, which cannot await."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import trio.testing
from anyio.from_thread import start_blocking_portal
from hypothesis import settings
from hypothesis.stateful import RuleBasedStateMachine, rule

from tests.support.damage import twin_of
from tests.support.in_process import running_actors


class ActorMachine(RuleBasedStateMachine):
    """Has the rules that must change nothing durable: snapshots, stops and crashes."""

    def __init__(self, **limits):
        super().__init__()
        self._limits, self._clock = limits, trio.testing.MockClock()
        self._lasting, self._running = ExitStack(), ExitStack()
        self._folder = Path(self._lasting.enter_context(tempfile.TemporaryDirectory())) / "data"
        self._folder.mkdir()
        portal = start_blocking_portal("trio", {"clock": self._clock})
        self._portal = self._lasting.enter_context(portal)
        self._start()

    def _start(self):
        running = running_actors(self._folder, **self._limits)
        self.actors = self._running.enter_context(self._portal.wrap_async_context_manager(running))
        self.pass_time(0)

    def call(self, function, *arguments):
        return self._portal.call(function, *arguments)

    def pass_time(self, seconds):
        async def jump():
            self._clock.jump(seconds)
            await trio.testing.wait_all_tasks_blocked()
            return self.actors.runtime.clock.now()

        self.now = self.call(jump)

    def restarted(self):
        """Forget whatever the model holds that a restart may forget."""

    @rule()
    def snapshot(self):
        self.call(self.actors.runtime.snapshot)

    @rule()
    def restart(self):
        self._running.close()
        self._start()
        self.restarted()

    @rule()
    def crash(self):
        self._folder = twin_of(self._folder, Path(f"{self._folder}+"))
        self.restart()

    def teardown(self):
        with self._lasting:
            self._running.close()


def machine_settings(examples, steps):
    """A few runs by default; the soak profile's many otherwise."""
    usual = settings()
    most = examples if usual.derandomize else usual.max_examples // 10
    return settings(max_examples=most, stateful_step_count=steps)
