"""Child processes pinned to a core, and what /proc says about them."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.errors import BenchError, require

HOST = "127.0.0.1"
_START_SECONDS = 60
_STOP_SECONDS = 30


def program(name: str) -> str:
    # Debian puts nginx and nats-server in /usr/sbin, which is not on a user's PATH.
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        raise BenchError(f"{name} is not installed; docs/performance.md lists the packages")
    return path


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def raise_file_limit() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class Process:
    """A server on one core, its output in `log`."""

    def __init__(self, command: Sequence[str | Path], core: int, log: Path) -> None:
        self._log = log
        # TOCSIN_* variables would change the default settings that the figures claim.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("TOCSIN_")}
        with log.open("ab") as output:
            self._child = subprocess.Popen(
                [program("taskset"), "--cpu-list", str(core), *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
            )
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            if not self.running or time.monotonic() > deadline:
                raise BenchError(f"{self._log.stem} did not start:\n{self.last_output()}")
            time.sleep(0.005)

    def last_output(self) -> str:
        return self._log.read_text(errors="replace")[-2000:]

    def stop(self) -> None:
        self._child.send_signal(signal.SIGTERM)
        try:
            status = self._child.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            raise BenchError(f"{self._log.stem} did not stop on SIGTERM") from None
        require(status == 0, f"{self._log.stem} exited with {status}:\n{self.last_output()}")

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def cpu_seconds(self) -> float:
        after_name = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        user_ticks, system_ticks = after_name[11:13]
        return (int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.pid}/statm").read_text().split()[1]
        return int(pages) * resource.getpagesize()

    def is_runnable(self) -> bool:
        """Whether its main thread works, or waits for a core or the disk."""
        return Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[0] in "RD"
