"""Passing a command's output on, through pipes, so that it can be seen on its way."""

import os
import select
import selectors
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

_STDOUT, _STDERR = 1, 2

# At least a pipe's capacity, so that one read empties it.
_READ_BYTES = 1 << 20
# After a failure, a helper such as `tee` may still be writing the reason.
_LINGER_SECONDS = 1.0
_CHECK_SECONDS = 0.1


def pipes_to_open() -> tuple[int | None, int | None]:
    """Popen's stdout and stderr. One that was closed at our launch gets no pipe, since its
    descriptor may belong to a socket by now."""
    if sys.stdout and sys.stderr and os.path.sameopenfile(_STDOUT, _STDERR):
        # One pipe keeps the order of lines that are bound for the same place.
        return subprocess.PIPE, subprocess.STDOUT
    return (subprocess.PIPE if sys.stdout else None, subprocess.PIPE if sys.stderr else None)


class OutputRelay:
    """Calls `keep(stream, chunk)` for all that passes. The stream is 1, 2, or 0 for our own."""

    def __init__(self, keep: Callable[[int, bytes], None]) -> None:
        self._keep = keep
        self.write_error: OSError | None = None

    def follow(self, process: subprocess.Popen[bytes]) -> None:
        """Copy until the command has ended. What its background children write later passes too."""
        with selectors.PollSelector() as pipes:
            for pipe, target in ((process.stdout, _STDOUT), (process.stderr, _STDERR)):
                if pipe is not None:
                    pipes.register(pipe, selectors.EVENT_READ, (pipe, target))
            while pipes.get_map() and process.poll() is None:
                self._copy_ready(pipes, _CHECK_SECONDS)
            leave_at = time.monotonic() + (_LINGER_SECONDS if process.poll() else 0)
            self._copy_ready(pipes, 0)
            while pipes.get_map() and (left := leave_at - time.monotonic()) > 0:
                self._copy_ready(pipes, left)
            self._copy_ready(pipes, 0)  # sees the end of a pipe that the last read emptied
            for entry in pipes.get_map().values():
                self._hand_over(*entry.data)

    def complain(self, message: str) -> None:
        line = os.fsencode(f"tocsin: {message}\n")
        self._keep(0, line)
        if sys.stderr:
            with suppress(OSError):
                _write_all(_STDERR, line)

    def _copy_ready(self, pipes: selectors.BaseSelector, seconds: float) -> None:
        for entry, _ in pipes.select(seconds):
            pipe, target = entry.data
            if not self._copy(pipe, target):
                # If the command writes again it gets SIGPIPE, as it would without us.
                pipes.unregister(pipe)
                pipe.close()

    def _copy(self, pipe: IO[bytes], target: int) -> bool:
        """Copy one chunk. Returns whether both the pipe and the target are still open."""
        chunk = os.read(pipe.fileno(), _READ_BYTES)
        self._keep(target, chunk)
        try:
            _write_all(target, chunk)
        except BrokenPipeError:
            return False
        except OSError as error:
            self.write_error = error  # a full disk would not have killed the command, so go on
        return bool(chunk)

    def _hand_over(self, pipe: IO[bytes], target: int) -> None:
        """Leave a `cat` to outlive us: a child that wrote to a closed pipe would be killed."""
        try:
            subprocess.Popen(
                [shutil.which("cat", path=os.defpath) or "cat", "-u"],
                stdin=pipe,
                stdout=target,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,  # a hangup that the child ignores must not end it either
            )
        except OSError as error:
            self.complain(f"cannot run cat for the background processes' output: {error.strerror}")


def _write_all(target: int, chunk: bytes) -> None:
    rest = memoryview(chunk)
    while rest:
        try:
            rest = rest[os.write(target, rest) :]
        except BlockingIOError:
            select.select([], [target], [])
