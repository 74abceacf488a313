"""Running a command as if nothing stood in between, while keeping the end of its output."""

import errno
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import IO

from tocsin.wire.watches import OUTPUT_BYTES_KEPT

_STDOUT, _STDERR = 1, 2
_FROM_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_FORWARDED = (*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)

# At least a pipe's capacity, so that one read empties it.
_READ_BYTES = 1 << 20
# A daemon that the command leaves behind can hold the pipes open for ever.
_LINGER_SECONDS = 1.0
_CHECK_SECONDS = 0.1

_EXIT_OUTPUT_LOST = 74
_EXIT_NOT_EXECUTABLE = 126
_EXIT_NOT_FOUND = 127
_EXIT_SIGNAL_BASE = 128


class Child:
    """Signals that arrive between its creation and `run` are kept for the command."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None
        self._early_signals: list[int] = []
        self._tail = b""
        self._output_lost = False
        # One that is ignored, as under nohup, stays ignored for the command too.
        self._former_handlers = {
            number: signal.signal(number, self._forward)
            for number in _FORWARDED
            if signal.getsignal(number) != signal.SIG_IGN
        }

    @property
    def last_output(self) -> str:
        return self._tail.decode(errors="replace")

    def run(self) -> int:
        """The exit code, as a shell would give it."""
        try:
            return self._run()
        finally:
            for number, handler in self._former_handlers.items():
                signal.signal(number, handler)

    def _run(self) -> int:
        try:
            process = self._process = _spawn(self._command)
        except OSError as error:
            self._complain(f"cannot run {self._command[0]}: {error.strerror}")
            return _EXIT_NOT_FOUND if isinstance(error, FileNotFoundError) else _EXIT_NOT_EXECUTABLE
        with process:
            for number in self._early_signals:
                process.send_signal(number)
            self._copy_output(process)
        if process.returncode < 0:
            return _EXIT_SIGNAL_BASE - process.returncode
        return process.returncode or (_EXIT_OUTPUT_LOST if self._output_lost else 0)

    def _forward(self, number: int, frame: FrameType | None) -> None:
        if self._process is None:
            self._early_signals.append(number)
        elif not (number in _FROM_KEYBOARD and _in_foreground()):
            self._process.send_signal(number)

    def _copy_output(self, process: subprocess.Popen[bytes]) -> None:
        pairs = ((process.stdout, _STDOUT), (process.stderr, _STDERR))
        targets = {pipe: target for pipe, target in pairs if pipe is not None}
        running_at = time.monotonic()
        last_round = False
        while targets and not last_round:
            if process.poll() is None:
                running_at = time.monotonic()
            last_round = time.monotonic() - running_at > _LINGER_SECONDS
            for pipe in select.select(list(targets), [], [], _CHECK_SECONDS)[0]:
                if not self._copy(pipe, targets[pipe]):
                    # If the command writes again it gets SIGPIPE, as it would without us.
                    pipe.close()
                    del targets[pipe]

    def _copy(self, pipe: IO[bytes], target: int) -> bool:
        """Whether both ends are still open."""
        chunk = os.read(pipe.fileno(), _READ_BYTES)
        self._keep(chunk)
        try:
            _write_all(target, chunk)
        except BrokenPipeError:
            return False
        except OSError as error:
            # The command believes that it was written: a dump to a full disk must not pass.
            self._output_lost = True
            self._complain(f"cannot write the command's output: {error.strerror}")
            return False
        return bool(chunk)

    def _keep(self, chunk: bytes) -> None:
        self._tail = (self._tail + chunk[-OUTPUT_BYTES_KEPT:])[-OUTPUT_BYTES_KEPT:]

    def _complain(self, message: str) -> None:
        line = os.fsencode(f"tocsin: {message}\n")
        self._keep(line)
        if sys.stderr:
            with suppress(OSError):
                _write_all(_STDERR, line)


def _write_all(target: int, chunk: bytes) -> None:
    rest = memoryview(chunk)
    while rest:
        try:
            rest = rest[os.write(target, rest) :]
        except BlockingIOError:
            select.select([], [target], [])


def _spawn(command: Sequence[str]) -> subprocess.Popen[bytes]:
    stdout, stderr = _capture()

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
    """As it was given: in cron's bare locale Python adds LC_CTYPE, which changes what grep does."""
    try:
        given = Path("/proc/self/environ").read_bytes()
    except OSError:
        return None
    pairs = (variable.partition(b"=") for variable in given.split(b"\0"))
    return {name: value for name, equals, value in pairs if name and equals}


def _capture() -> tuple[int | None, int | None]:
    """A stream that we were started without stays closed: its number may be a socket by now."""
    if sys.stdout and sys.stderr and os.path.sameopenfile(_STDOUT, _STDERR):
        # One pipe keeps the order of lines that are bound for the same place.
        return subprocess.PIPE, subprocess.STDOUT
    return (subprocess.PIPE if sys.stdout else None, subprocess.PIPE if sys.stderr else None)


def _in_foreground() -> bool:
    """If so, the terminal sends Ctrl-C to the command itself, and it must not get two."""
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
