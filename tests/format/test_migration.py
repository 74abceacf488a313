"""A directory of release 0.1.0 opens whole, however the migration is interrupted."""

import itertools
import json
import random
import shutil
import tarfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trio
from click.testing import CliRunner
from standardwebhooks import Webhook

from tests.simulation.disk import Crash, SimulatedDisk
from tests.support.damage import contents_of, flip, manifest_of
from tests.support.in_process import NEW_YEAR, running_server, trio_clock
from tests.support.receivers import HttpReceiver
from tocsin.actors import format_1
from tocsin.actors.runtime.snapshots import snapshot_parts
from tocsin.cli import tocsin
from tocsin.maintenance.contents import Contents
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import FORMAT, read_document, write_file
from tocsin.persistence.errors import StorageError
from tocsin.persistence.manifest import read_manifest
from tocsin.persistence.store import Store

HERE = Path(__file__).parent / "1"


def unpack(name, folder):
    with tarfile.open(HERE / f"{name}.tar.xz") as tar:
        tar.extractall(folder, filter="data")
    return folder / "data", json.loads((folder / "notes.json").read_text())


@pytest.fixture
def data(tmp_path):
    """Small, and with every type of record."""
    return shutil.copytree(HERE / "data", tmp_path / "data")


def command(data, *words, status=0):
    words = [*map(str, words), "--data", str(data)]
    result = CliRunner().invoke(tocsin, words, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def as_far_as(now, then):
    """Without the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: as_far_as(now[name], then[name]) for name in now if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as, now, then))
    return now


def meaning(text):
    return json.loads(text, object_hook=lasting) if text.startswith("{") else text


def lasting(value):
    """Without what depends on the moment of asking, on wording or on the order of a set."""
    if "error" in value:
        return value["error"].partition(":")[0]
    if value.get("subject", "").startswith("alert:"):  # its counts move as the alerts are sent
        return value["id"]
    for name in value.keys() & {"observed_at", "last_activity", "redelivered"}:  # none is stored
        del value[name]
    for name in value.keys() & {"channels", "listeners"}:
        value[name].sort(key=str)
    return value


def sent(receiver, path, name):
    return [each for each in receiver.requests if each.path == path and name in each.body]


def state_of(disk):
    contents = Contents.load(disk)
    return [list(snapshot_parts(contents.shard(number))) for number in range(4)]


@pytest.mark.parametrize("name", ["stopped", "killed"])
async def test_it_answers_as_the_release_did_and_sends_the_alerts_owed(name, tmp_path):
    data, notes = unpack(name, tmp_path)
    clock = trio_clock(notes["time"] - NEW_YEAR - trio.current_time())
    with HttpReceiver(notes["port"]) as receiver:
        receiver.answering.clear()
        async with running_server(data, clock=clock) as server:
            for question, status, text in notes["answers"]:
                reply = await server.http.request(**question)
                then = meaning(text)
                now = as_far_as(meaning(reply.text), then)
                assert (reply.status_code, now) == (status, then), question["url"]
            receiver.answering.set()
            with trio.fail_after(30):
                while not (sent(receiver, "/hook", b"failed-2") and sent(receiver, "/chat", b"-1")):
                    await trio.sleep(0.01)
    hook = sent(receiver, "/hook", b"failed-2")[0]
    signed = Webhook(notes["secret"]).sign(
        hook.headers["webhook-id"],
        datetime.fromtimestamp(int(hook.headers["webhook-timestamp"]), UTC),
        hook.body.decode(),
    )
    assert signed == hook.headers["webhook-signature"]

    for kind in ("token", "grant", "alert"):
        listed = json.loads(await trio.to_thread.run_sync(command, data, kind, "list", "--json"))
        kept = [{name: each[name] for name in notes[kind][0]} for each in listed]
        assert sorted(kept, key=str) == sorted(notes[kind], key=str)
    assert read_document(Disk(data), "MANIFEST").format == FORMAT  # which 0.1.0 refuses
    assert not {"access", "alerts"} & contents_of(data).keys()


def simulated(data, seed):
    disk = SimulatedDisk(random.Random(seed))
    for name, content in contents_of(data).items():
        write_file(disk, name, content)
    disk.sync_directory()
    return disk


async def migrate(disk):
    await format_1.migrate(Contents().kinds, Store(disk))


@pytest.mark.parametrize("mishap", ["kill", "power cut", "kill, then a power cut", "disk error"])
async def test_a_mishap_at_any_step_leaves_the_old_directory_or_the_new(data, mishap):
    before, whole = contents_of(data), state_of(Disk(data))
    for step in itertools.count():
        disk = simulated(data, step)
        disk.start(crash_after=step)
        if mishap == "disk error":
            fail_once(disk, step)
        first_step = disk.steps
        with suppress(Crash, StorageError):
            await migrate(disk)
        reached = disk.crashed_at or disk.steps > first_step + step
        if mishap == "kill, then a power cut":
            disk.start()
            await migrate(disk)
        if "power cut" in mishap:
            disk.lose_power()

        disk.start()
        if read_manifest(disk).format == 1:
            assert {name: disk.read(name) for name in before} == before
        await migrate(disk)
        assert read_manifest(disk).format == FORMAT
        assert state_of(disk) == whole
        assert not {"access", "alerts"} & set(disk.names())
        if not reached:
            break
    assert step > 50


def fail_once(disk, step):
    disk.start()
    failing, take_step = disk.steps + step + 1, disk.step
    disk.step = lambda *what, can_fail=True: (
        take_step(*what, can_fail=can_fail) or (can_fail and disk.steps == failing)
    )


def test_verify_journal_and_backup_read_it_and_leave_it_to_the_release(data, tmp_path):
    before, copy = contents_of(data), tmp_path / "copy"
    assert "is sound: keys 2, subscriptions 5, watches 2" in command(data, "verify")
    types = {json.loads(line)["type"] for line in command(data, "journal").splitlines()}
    assert {"key.snapshot", "key.beat", "token.issued", "grant.given"} < types
    assert "Would drop 2 keys" in command(data, "prune", "--idle", 0, "--dry-run")
    command(data, "backup", copy)
    assert contents_of(data) == before
    assert manifest_of(copy).format == 1 and manifest_of(copy).restored
    assert state_of(Disk(copy)) == state_of(Disk(data))


@pytest.mark.parametrize("name", ["MANIFEST", "access", "alerts", "snapshot", "log"])
async def test_damage_stops_the_migration_and_repair_keeps_the_rest(data, name):
    manifest = manifest_of(data)
    name = {"snapshot": manifest.snapshots[3].name, "log": manifest.segments[-2].name}.get(
        name, name
    )
    flip(data / name, 30)
    before = contents_of(data)
    with pytest.raises(StorageError, match=name):
        await migrate(Disk(data))
    assert contents_of(data) == before

    assert f"{name} is damaged" in command(data, "verify", status=1)
    report = await trio.to_thread.run_sync(command, data, "repair")
    assert ("Lost: all tokens and grants" in report) == (name == "access")
    assert ("Lost: all alert targets" in report) == (name == "alerts")
    actors = Contents.load(Disk(data)).actors
    assert (actors.keys.count(), actors.tokens.count()) == (2, name != "access")
    assert manifest_of(data).format == FORMAT and "access" not in contents_of(data)


@pytest.mark.parametrize("files", [["access"], ["alerts"], ["access", "alerts"]])
def test_what_its_commands_made_before_any_start_is_kept(tmp_path, files):
    for name in files:
        shutil.copy(HERE / "data" / name, tmp_path)
    (tmp_path / "EDIT-LOCK").touch()
    assert ("tok_1" in command(tmp_path, "token", "list")) == ("access" in files)
    assert ("pager" in command(tmp_path, "alert", "list")) == ("alerts" in files)
