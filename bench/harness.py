"""What a scenario is given: settings, scratch space, pinned processes and alternating rounds."""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import click

from bench.processes import Process

T = TypeVar("T")

_SETTLE_STEP_SECONDS = 0.1
_MOST_SETTLE_SECONDS = 10


@dataclass
class Bench:
    seconds: int
    rounds: int
    quick: bool
    server_core: int
    scratch: Path
    cleanup: ExitStack
    warnings: list[str] = field(default_factory=list)
    launcher: Sequence[str] = ()  # put before the command of each server that is started
    _processes: list[Process] = field(default_factory=list)

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def folder(self, name: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=self.scratch))

    def spawn(self, name: str, command: Sequence[str | Path]) -> Process:
        """Start a server on the servers' core. It is killed when the scenario ends."""
        log = self.folder("log") / f"{name}.log"
        process = Process([*self.launcher, *command], self.server_core, log)
        self.cleanup.callback(process.kill)
        self._processes.append(process)
        return process

    def progress(self, text: str) -> None:
        click.echo(f"    {text}", err=True)

    def warn(self, text: str) -> None:
        """Note a doubt about this scenario's figures; it is printed under the table."""
        if text not in self.warnings:
            self.warnings.append(text)

    def cpu_seconds(self) -> float:
        """Processor time that the running servers have used, together."""
        return sum(process.cpu_seconds() for process in self._processes if process.running)

    def settle(self) -> None:
        """Wait until the servers rest, so that one's leftover work is not charged to the next."""
        servers = [process for process in self._processes if process.running]
        deadline = time.monotonic() + _MOST_SETTLE_SECONDS
        while time.monotonic() < deadline:
            before = self.cpu_seconds()
            time.sleep(_SETTLE_STEP_SECONDS)
            used = self.cpu_seconds() - before
            if used < 0.015 and not any(server.is_runnable() for server in servers):
                return
        self.warn("a server was still busy when the next run began")

    def alternate(self, **sides: Callable[[], T]) -> list[list[T]]:
        """Run each side once a round; give each side's results, in the order of the arguments.

        Every other round goes backwards, so that a drifting machine favours no side.
        """
        results: dict[str, list[T]] = {name: [] for name in sides}
        for number in range(self.rounds):
            for name in reversed(sides) if number % 2 else sides:
                self.settle()
                result = sides[name]()
                results[name].append(result)
                figure = f"{result:,.1f}" if isinstance(result, float) else "done"
                self.progress(f"round {number + 1}/{self.rounds}  {name}: {figure}")
        return list(results.values())
