"""Running a command as if nothing stood in between."""

import errno
import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType

from tocsin.cli.jobs.relay import OutputRelay, pipes_to_open

_FROM_TERMINAL = {signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH}
_FROM_PROGRAMS = {"SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGABRT", "SIGPWR"}
_FORWARDED = {
    *_FROM_TERMINAL,
    *(number for number in signal.Signals if number.name in _FROM_PROGRAMS),
    *range(getattr(signal, "SIGRTMIN", signal.NSIG), signal.NSIG),
}

_EXIT_OUTPUT_LOST = 74
_EXIT_NOT_EXECUTABLE = 126
_EXIT_NOT_FOUND = 127
_EXIT_SIGNAL_BASE = 128


class ChildProcess:
    """Signals that arrive between its creation and `run` are kept for the command."""

    def __init__(self, command: Sequence[str], keep: Callable[[int, bytes], None]) -> None:
        self._command = command
        self._relay = OutputRelay(keep)
        self._process: subprocess.Popen[bytes] | None = None
        self._early_signals: list[int] = []
        self._ctrl_c = False
        # A signal that is ignored, as under nohup, stays ignored for the command too.
        self._former_handlers = {
            number: signal.signal(number, self._forward)
            for number in _FORWARDED
            if signal.getsignal(number) not in (signal.SIG_IGN, None)
        }
        # If SIGCHLD were left ignored, the command's exit code would be lost, and read as 0.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def run(self) -> int:
        """The exit code, as a shell would give it."""
        try:
            return self._run()
        finally:
            for number, handler in self._former_handlers.items():
                signal.signal(number, handler)

    def share_ctrl_c(self) -> None:
        """If Ctrl-C killed the command, die of it too: only then does a shell stop its script."""
        if self._ctrl_c and self._process and self._process.returncode == -signal.SIGINT:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)

    def _run(self) -> int:
        try:
            process = self._process = _spawn(self._command)
        except OSError as error:
            self._relay.complain(f"cannot run {self._command[0]}: {error.strerror}")
            return _EXIT_NOT_FOUND if isinstance(error, FileNotFoundError) else _EXIT_NOT_EXECUTABLE
        with process:
            for number in self._early_signals:
                process.send_signal(number)
            self._relay.follow(process)
        # The command wrote to our pipe without error. If our own write failed, as on a full
        # disk, it must not count as a success.
        if lost := self._relay.write_error:
            self._relay.complain(f"could not write the command's output: {lost.strerror}")
        if process.returncode < 0:
            return _EXIT_SIGNAL_BASE - process.returncode
        return process.returncode or (_EXIT_OUTPUT_LOST if lost else 0)

    def _forward(self, number: int, frame: FrameType | None) -> None:
        from_terminal = number in _FROM_TERMINAL and _in_foreground()
        self._ctrl_c |= from_terminal and number == signal.SIGINT
        if self._process is None:
            self._early_signals.append(number)
        elif not from_terminal:
            self._process.send_signal(number)


def _spawn(command: Sequence[str]) -> subprocess.Popen[bytes]:
    stdout, stderr = pipes_to_open()

    def spawn(words: Sequence[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            words, stdout=stdout, stderr=stderr, close_fds=False, env=_environment()
        )

    try:
        return spawn(command)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        # A script without a #! line, which cron's shell would have run.
        return spawn(["/bin/sh", "-c", 'exec "$@"', "sh", *command])


def _environment() -> dict[bytes, bytes] | None:
    """Our environment at launch: under cron Python adds LC_CTYPE, which changes what grep does."""
    try:
        given = Path("/proc/self/environ").read_bytes()
    except OSError:
        return None
    pairs = (variable.partition(b"=") for variable in given.split(b"\0"))
    return {name: value for name, equals, value in pairs if name and equals}


def _in_foreground() -> bool:
    """Whether the terminal sends Ctrl-C to the command itself, which must not get it twice."""
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
