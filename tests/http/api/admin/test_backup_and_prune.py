import io
import tarfile
import uuid

import pytest

from tests.support.calls import admin_of, body, refusal, skip
from tests.support.driving import Driver
from tests.support.in_process import FillingDisk, running_server
from tocsin.actors.keys import MISSING, NORMAL
from tocsin.actors.keys.actor import Keys
from tocsin.actors.watches.rules import Rules
from tocsin.maintenance.contents import Contents
from tocsin.persistence.archives import archive_of, reading_archive


def unpacked(archive):
    with reading_archive(io.BytesIO(archive), "the answer") as disk:
        return Contents.load(disk)


async def actions(admin):
    return [(it["action"], it["detail"]) for it in body(await admin("GET", "/audit"))["entries"]]


@pytest.mark.parametrize(("method", "path"), [("GET", "backup"), ("POST", "prune")])
async def test_only_an_admin_may(server, method, path):
    assert (await server.http.request(method, f"/v1/admin/{path}")).status_code == 401
    assert (await server.account().request(method, f"/v1/admin/{path}")).status_code == 403


async def test_a_backup_is_a_directory_in_a_tar_file(server, admin):
    await Driver(server.lane.api.actors).beat(1, 2, 3)
    reply = await admin("GET", "/backup")
    assert reply.headers["content-type"] == "application/octet-stream"
    contents = unpacked(reply.content)
    assert (contents.actors.keys.count(), contents.restored) == (3, True)
    with tarfile.open(fileobj=io.BytesIO(reply.content)) as tar:
        assert {member.mode for member in tar} == {0o600}
        assert tar.getnames()[-1] == "MANIFEST" and "admin.token" not in tar.getnames()
    assert (await actions(admin))[0] == ("backup.taken", "")


async def test_a_slow_download_is_of_one_moment_and_holds_nothing_up(server):
    driver, runtime = Driver(server.lane.api.actors), server.lane.api.actors.runtime
    await driver.beat(1)
    await runtime.snapshot()
    await driver.beat(2)
    pieces = []
    async for piece in archive_of(runtime.store):
        pieces.append(piece)
        await driver.beat(len(pieces) + 2)
        await runtime.store.start_segment()
        await runtime.snapshot()
    assert unpacked(b"".join(pieces)).actors.keys.count() == 2


async def test_a_full_disk_can_be_backed_up(tmp_path):
    async with running_server(tmp_path, disk=(disk := FillingDisk(tmp_path))) as server:
        admin = admin_of(server)
        assert (await server.http.post(f"/{uuid.uuid4()}")).is_success
        disk.full = True
        assert (await server.http.post(f"/{uuid.uuid4()}")).status_code == 503
        assert unpacked((await admin("GET", "/backup")).content).actors.keys.count() == 1


async def test_pruning_drops_the_flood_and_says_who_did(server, admin, mock_clock):
    driver = Driver(server.lane.api.actors)
    await driver.beat(0)
    await skip(mock_clock, 7_200)
    await driver.put_watch("nightly", 1, Rules(expire_ms=86_400_000))
    await driver.beat(1, 2, 3, 4)
    await skip(mock_clock, 600)
    await driver.beat(2)

    flood = {"idle": "10 min", "newer": 3_600}
    assert body(await admin("POST", "/prune", flood | {"dry_run": True})) == {
        "dropped": 2,
        "left": 3,
    }
    assert await driver.finding(3) == NORMAL
    assert body(await admin("POST", "/prune", flood)) == {"dropped": 2, "left": 3}
    assert [await driver.finding(n) for n in range(5)] == [NORMAL] * 3 + [MISSING] * 2
    assert (await actions(admin))[0] == ("keys.pruned", "2 with idle 10m, newer 1h")


async def test_a_key_that_is_beaten_after_it_was_chosen_stays(
    server, admin, mock_clock, monkeypatch
):
    driver, in_slices = Driver(server.lane.api.actors), Keys.in_slices
    await driver.beat(0, 1)
    await skip(mock_clock, 50)
    passes = []

    async def racing(keys):
        passes.append(keys)
        async for states in in_slices(keys):
            if len(passes) == 2:
                await driver.beat(0)
            yield states

    monkeypatch.setattr(Keys, "in_slices", racing)
    assert body(await admin("POST", "/prune", {"idle": 30})) == {"dropped": 1, "left": 1}
    assert await driver.finding(0) == NORMAL


@pytest.mark.parametrize(
    "wrong", [{}, {"dry_run": True}, {"idle": -1}, {"idle": "soon"}, {"idle": 0, "newer": 1e308}]
)
async def test_a_request_that_does_not_say_which_keys_drops_none(server, admin, wrong):
    await Driver(server.lane.api.actors).beat(0)
    assert refusal(await admin("POST", "/prune", wrong)) == (400, "value_invalid")
    assert server.lane.api.actors.keys.count() == 1


@pytest.mark.parametrize(
    ("call", "sent"),
    [
        ("POST /prune?dry_run=true", {"idle": 0}),
        ("POST /apply?dryrun=true", {"limits": [{"organization": "a", "max_watches": 1}]}),
        ("POST /apply?dry-run=true", {"limits": [{"organization": "a", "max_watches": 1}]}),
        ("POST /apply?prune=", {"limits": [{"organization": "a", "max_watches": 1}]}),
        ("GET /tokens?organisation=acme", None),
    ],
)
async def test_a_mistaken_parameter_is_refused_and_changes_nothing(server, admin, call, sent):
    method, path = call.split()
    await Driver(server.lane.api.actors).beat(1)
    before = await actions(admin)
    assert refusal(await admin(method, path, sent)) == (400, "parameter_invalid")
    assert await actions(admin) == before
    assert (await server.http.request(method, f"/v1/admin{path}", json=sent)).status_code == 401
    assert (await admin("GET", "/tokens?_=1700000000")).status_code == 200
