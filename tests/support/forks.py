"""`tocsin` in a fork of a process that has done its imports, which take most of a start."""

import gc
import multiprocessing.connection
import multiprocessing.forkserver
import os
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path
from unittest.mock import patch

_PRELOADED = [
    __name__,
    "tocsin.cli.serve.command",
    "tocsin.server.serving",
    "tocsin.server.cluster_role",
    "tocsin.http.cluster.relay",
    "tocsin.actors.pump.log",
]
_lock = threading.Lock()  # an exit code can be read only once, and a start reads them all


@cache
def _forkserver(path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    with patch.dict(os.environ, PYTHONPATH=path):
        multiprocessing.forkserver.ensure_running()
    return context


def _run(arguments, variables, log_path):
    from tocsin.cli import main

    gc.freeze()  # a collection would copy every page that the fork shares
    with log_path.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.environ.clear()
    os.environ.update(variables)
    sys.argv = ["tocsin", *arguments]
    main()


class Fork:
    """As much of a `subprocess.Popen` as the tests use. For Linux."""

    def __init__(self, arguments, variables, log_path):
        log_path.touch()
        with _lock:
            self._process = process = _forkserver(variables["PYTHONPATH"]).Process(
                target=_run, args=(arguments, variables, log_path), daemon=True
            )
            process.start()
        self.pid, self.kill, self.terminate = process.pid, process.kill, process.terminate

    def poll(self):
        with _lock:
            return self._process.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        if not multiprocessing.connection.wait([self._process.sentinel], timeout):
            raise subprocess.TimeoutExpired("tocsin", timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def is_stopped(self):
        threads = Path(f"/proc/{self.pid}/task").glob("*/status")
        return all("State:\tT" in each.read_text() for each in threads)
