"""A real process whose disk hangs, whose directory is taken away, or that is frozen."""

import signal
import subprocess
import sys
import time
import uuid

import pytest

from tests.support.processes import TOCSIN, Server, tocsin, wait_until

# While the file exists, no synced write returns.
HANGING = """
import os, sys, time
from tocsin.cli import main
from tocsin.persistence.disk import File
flag, write = sys.argv.pop(1), File.write_synced
def hanging(*arguments):
    while os.path.exists(flag):
        time.sleep(0.01)
    write(*arguments)
File.write_synced = hanging
main()
"""


class HangingServer(Server):
    def _spawn(self, command, **details):
        flag = self.data.with_name("hang")
        super()._spawn([sys.executable, "-c", HANGING, flag, *command[len(TOCSIN) :]], **details)


def beat(server, key):
    return server.http.post(f"/{key}", content=b"").status_code


def test_a_hung_disk_is_reported_and_does_not_keep_the_server_from_stopping(tmp_path):
    flag, kept, refused = tmp_path / "hang", uuid.uuid4(), uuid.uuid4()
    with HangingServer(tmp_path) as server:
        assert beat(server, kept) == 200
        flag.touch()
        assert beat(server, refused) == 503
        paths = ("/health/ready", "/health/ready?for=keys", "/health/live", f"/{kept}")
        assert list(map(server.status, paths)) == [503, 503, 204, 200]
        assert "a write has not returned" in server.log()
        assert server.stop() == 0
        flag.unlink()
        server.start()
        assert [server.status(f"/{key}") for key in (kept, refused)] == [200, 404]


@pytest.mark.parametrize(
    "mishap",
    ["rm -r data", "cp -a data new && mv data old && mv new data", "rm data/LOCK", "rm data/log-*"],
)
def test_a_server_whose_files_are_taken_stops_and_leaves_the_new_ones_alone(tmp_path, mishap):
    def files():
        return {path.name: path.read_bytes() for path in server.data.glob("[Mls]*")}

    with Server(tmp_path) as server:
        assert beat(server, uuid.uuid4()) == 200
        server.signal(signal.SIGSTOP)
        subprocess.run(mishap, shell=True, cwd=tmp_path, check=True)
        before = files()
        if "LOCK" in mishap:
            second = tocsin("serve", "--data", server.data, "--bind", "127.0.0.1:0")
            assert "in use by another" in second.stderr
        server.signal(signal.SIGCONT)
        if "log" in mishap:
            server.http.post(f"/{uuid.uuid4()}", content=b"")
        assert server.process.wait(30) == 1
        assert "was removed or replaced" in server.log().splitlines()[-1]
        assert "LOCK" in mishap or files() == before


def test_a_freeze_raises_no_alarm_for_a_job_that_could_not_get_through(tmp_path):
    server, key = Server(tmp_path), str(uuid.uuid4())
    team = server.account()
    with server:
        team.request("PUT", "/v1/watches/job", json={"expire": 1.5, "key": key})
        assert beat(server, key) == 200
        server.signal(signal.SIGSTOP)
        time.sleep(1.6)
        woken = time.time()
        server.signal(signal.SIGCONT)

        def expired_at():
            watch = team.request("GET", "/v1/watches/job").json()
            return watch["state"] == "expired" and time.time()

        assert wait_until(expired_at) - woken > 1.4, "it is held for its timeout, and no less"
