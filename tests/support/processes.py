"""A real server and a real broker, each a process of its own on a free loopback port."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tests.support.accounts import Account, issue_token
from tests.support.forks import Fork

TOCSIN = [sys.executable, "-m", "tocsin"]
ROOT = Path(__file__).parents[2]


def environment(**more):
    """This checkout's code, and none of the developer's own TOCSIN_ settings."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TOCSIN_")}
    return {**kept, "PYTHONPATH": str(ROOT), **more}


def unused_port():
    """Left in TIME_WAIT: a server may bind it, but for a minute no other test is offered it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        with socket.create_connection(address):
            listener.accept()[0].close()  # the end that closes first is the one that waits
    return address[1]


def wait_until(condition, seconds=30):
    """The condition's first true value. The limit only ends a hang; it judges no speed."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


def tocsin(*arguments, **variables):
    """Run a command to its end."""
    command = [*TOCSIN, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=60, env=environment(**variables)
    )


class _Process:
    process = None

    def _spawn(self, command, **details):
        with self.log_path.open("ab") as output:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=output, stderr=output, **details
            )

    def _wait_for(self, condition):
        def holds():
            assert self.process.poll() is None, f"it has exited:\n{self.log()[-2000:]}"
            return condition()

        wait_until(holds)

    def log(self):
        return self.log_path.read_text()

    def signal(self, number):
        self.process.send_signal(number)
        if number == signal.SIGSTOP:  # its other threads run on until the stop has reached them all
            if isinstance(self.process, Fork):
                wait_until(self.process.is_stopped)
            else:
                os.waitpid(self.process.pid, os.WUNTRACED)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


class Broker(_Process):
    def __init__(self, folder, *options):
        self.store, self.options, self.port = Path(folder) / "jetstream", options, unused_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.log_path = Path(folder) / "broker.log"
        Path(folder).mkdir(parents=True, exist_ok=True)

    def start(self):
        program = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "these tests need nats-server on PATH; `make test` says how to get it"
        address = ["--addr", "127.0.0.1", "--port", self.port]
        self._spawn([program, "--jetstream", "--store_dir", self.store, *address, *self.options])
        self._wait_for(self._listens)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Server(_Process):
    """`with Server(tmp_path, "--ack-wait", 1) as server:`; it can be killed and started again.

    It starts as a fork where it can. One that is `fresh` starts a Python of its own, as users do.
    """

    def __init__(self, folder, *options, fresh=False, **popen):
        self._fresh = fresh or sys.platform != "linux"
        self.data, self.options, self.port = Path(folder) / "data", options, unused_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log_path, self._popen = Path(folder) / "server.log", popen
        self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False, verify=False)
        Path(folder).mkdir(parents=True, exist_ok=True)

    def start(self, until="/health/ready"):
        where = ["--data", self.data, "--bind", f"127.0.0.1:{self.port}"]
        self._spawn([*TOCSIN, "serve", *where, *self.options], env=environment(), **self._popen)
        self._wait_for(lambda: self.status(until) == 204)

    def _spawn(self, command, **details):
        is_plain = command[1:3] == ["-m", "tocsin"] and details.keys() == {"env"}
        if is_plain and not self._fresh:
            self.process = Fork(list(map(str, command[3:])), details["env"], self.log_path)
        else:
            super()._spawn(command, **details)

    def status(self, path):
        try:
            return self.http.get(path).status_code
        except httpx.TransportError:
            return None

    def account(self, subject="orders", org="acme", **details):
        return Account(self.http, issue_token(self.data, subject, org, **details), org)

    def __exit__(self, *_):
        self.http.close()
        self.kill()
