import errno
import resource
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.accounts import any_scope, change
from tests.support.processes import Server, wait_until

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="needs prlimit or a mount namespace"
)


class SmallDisk:
    """A tmpfs in a mount namespace of its own, which goes when its one process does."""

    def __init__(self, server):
        self._filler = server.data.parent / "filler"

    def fill(self):
        with self._filler.open("ab", buffering=0) as file, pytest.raises(OSError) as raised:
            while True:
                file.write(bytes(2**20))
        assert raised.value.errno == errno.ENOSPC

    def free(self):
        self._filler.unlink()


class SizeLimit:
    """Needs no privilege: the kernel refuses the server every write past 64 KiB of a file."""

    def __init__(self, server):
        self._server = server

    def _limit(self, size_bytes):
        limits = size_bytes, resource.RLIM_INFINITY
        resource.prlimit(self._server.process.pid, resource.RLIMIT_FSIZE, limits)
        self._server._popen["preexec_fn"] = lambda: resource.setrlimit(
            resource.RLIMIT_FSIZE, limits
        )

    def fill(self):
        self._limit(64 * 1024)

    def free(self):
        self._limit(resource.RLIM_INFINITY)


@pytest.fixture(params=["tmpfs", "size limit"])
def server_and_disk(request, tmp_path):
    server = Server(tmp_path)
    if request.param == "size limit":
        yield server, SizeLimit(server)
        return
    (folder := tmp_path / "small").mkdir()
    script = 'mount -t tmpfs -o size=40m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a tmpfs; the size limit covers the same ground")
        server.data = Path(f"/proc/{holder.pid}/root{folder}/data")
        yield server, SmallDisk(server)


def beat_until_refused(account):
    """A key of each batch that was acknowledged, and one of the batch that was not."""
    fleet, confirmed = [str(uuid.uuid4()) for _ in range(999)], []
    for _ in range(1_000):
        key = str(uuid.uuid4())
        reply = account.request("POST", "/v1/batch/beats", {"keys": [*fleet, key]})
        if reply.status_code == 503:
            return confirmed, key
        assert reply.json()["results"][-1] == {"status": 200}
        confirmed.append(key)
    raise AssertionError("the disk never filled")


def test_a_full_disk_refuses_writes_serves_reads_and_recovers_unaided(server_and_disk):
    server, disk = server_and_disk
    account, scope = server.account(), any_scope()

    def is_read_only():
        assert (server.status("/health/ready"), server.status("/health/live")) == (503, 204)
        assert server.http.post(f"/{confirmed[0]}").status_code == 503
        assert server.http.delete(f"/{confirmed[0]}").status_code == 503
        account.expect(503, "POST", "/v1/events", change(scope, 2))
        assert [has(server, key) for key in (confirmed[0], confirmed[-1])] == [True, True]
        assert [each["event"]["id"] for each in account.poll(subscription)] == [event]

    with server:
        subscription, event = account.subscribe(scope), account.publish(scope)
        disk.fill()
        confirmed, refused = beat_until_refused(account)
        is_read_only()
        assert not has(server, refused)
        server.kill()
        server.start(until="/health/live")
        is_read_only()

        disk.free()
        wait_until(lambda: server.status("/health/ready") == 204)
        later = account.publish(scope, 3)
        server.kill()
        server.start()
        assert all(has(server, key) for key in confirmed)
        assert [each["id"] for each in account.take_all(subscription)] == [event, later]
    assert "Traceback" not in server.log()


def has(server, key):
    reply = server.http.get(f"/{key}")
    assert "is missing" in reply.text or reply.status_code == 200
    return reply.status_code == 200 and "refresh" in reply.text
