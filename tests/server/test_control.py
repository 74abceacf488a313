"""How a command reaches a data directory that is new, stopped, starting, running or stopping."""

import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio
import trio.testing

from tests.support.accounts import Account, administer, issue_token
from tests.support.driving import Driver, scope_of
from tests.support.in_process import NEW_YEAR, running_actors, trio_clock
from tests.support.processes import Server, tocsin
from tocsin.actors.pump import checkpoint
from tocsin.actors.watches.rules import Rules
from tocsin.maintenance.history import history
from tocsin.persistence.directory import locked
from tocsin.persistence.disk import Disk
from tocsin.persistence.manifest import read_manifest
from tocsin.server import control
from tocsin.wire.admin import Tokens
from tocsin.wire.configuration import Changes


def subjects(data):
    return [it.subject for it in administer(data, "GET", "/v1/admin/tokens", reply=Tokens).tokens]


def test_no_call_is_lost_or_doubled_while_a_server_starts_stops_and_is_killed(tmp_path):
    server = Server(tmp_path / ("a long name " * 12))
    made, going = [], True

    def keep_creating(name):
        while going:
            issue_token(server.data, subject := f"{name} {time.monotonic()}", "acme")
            made.append(subject)
            time.sleep(0.02)

    with ThreadPoolExecutor(2) as pool:
        callers = [pool.submit(keep_creating, name) for name in "ab"]
        try:
            with server:
                assert (server.data / "control.sock").stat().st_mode & 0o777 == 0o600
                assert server.stop() == 0
                assert not (server.data / "control.sock").exists()
        finally:
            going = False
        for caller in callers:
            caller.result()
    server = Server(server.data.parent)
    with server:
        server.signal(signal.SIGKILL)
    assert (server.data / "control.sock").exists()
    assert sorted(subjects(server.data)) == sorted([*made, "admin"])
    assert len(made) > 2


def test_a_command_on_old_data_raises_no_alarm_and_drops_nothing(tmp_path):
    async def long_ago():
        async with running_actors(tmp_path, clock=trio_clock(-NEW_YEAR + 10**9)) as actors:
            driver = Driver(actors)
            await driver.beat(0, 1)
            await driver.put_watch("job", 0, Rules(expire_ms=60_000))
            await driver.subscribe(0, scope_of(0))
            await driver.publish(scope_of(0), 0)
            position = checkpoint.Moved(checkpoint.Checkpoint("a stream"))
            [kind] = [kind for kind in actors.kinds if kind.name == "checkpoint"]
            await actors.runtime.ask(kind, checkpoint.ID, position)

    trio.run(long_ago, clock=trio.testing.MockClock(autojump_threshold=0))
    before = len(list(history(Disk(tmp_path), None)))
    issue_token(tmp_path, "orders", "acme")
    added = {line["type"] for line in list(history(Disk(tmp_path), None))[before:]}
    assert added == {"time.read", "token.issued", "audit.noted"}
    stricter = {"watches": [{"organization": "acme", "name": "job", "expire": 30}]}
    [change] = administer(tmp_path, "POST", "/v1/admin/apply", stricter, reply=Changes).changes
    assert change.action == "watch.changed"
    assert "channel.appended" not in {
        it["type"] for it in list(history(Disk(tmp_path), None))[before:]
    }


def test_a_copy_is_still_known_for_one_after_a_command(tmp_path):
    issue_token(tmp_path / "original", "orders", "acme")
    copy = shutil.copytree(tmp_path / "original", tmp_path / "copy")
    issue_token(copy, "billing", "acme")
    assert read_manifest(Disk(copy)).restored
    assert not read_manifest(Disk(tmp_path / "original")).restored


def test_commands_do_not_pile_up_files(tmp_path, monkeypatch):
    monkeypatch.setattr(control, "_MOST_SEGMENTS", 2)
    for number in range(7):
        issue_token(tmp_path, str(number), "acme")
    assert len(read_manifest(Disk(tmp_path)).segments) <= 3
    assert sorted(subjects(tmp_path)) == list("0123456")


def test_a_holder_that_takes_no_commands_is_waited_for_and_then_named(tmp_path, monkeypatch):
    monkeypatch.setattr(control, "_STOP_SECONDS", 0.1)
    with locked(tmp_path), pytest.raises(Exception, match="in use by another tocsin process"):
        issue_token(tmp_path, "orders", "acme")


def test_a_machine_with_no_shell_is_given_its_admin_token(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("\ufeff" + "s3cret-" * 4 + "\r\n")
    with Server(tmp_path, "--admin-token-file", secret) as server:
        where = {"TOCSIN_URL": server.url, "TOCSIN_TOKEN": "s3cret-" * 4}
        made = tocsin("token", "create", "--subject=a", "--org=a", "--allow=inspect", **where)
        Account(server.http, made.stdout.strip(), "a").expect(200, "GET", "/v1/inspection")
        assert not (server.data / "admin.token").exists()
        assert "s3cret" not in server.log()
