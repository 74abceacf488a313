"""Every release opens the directory of every format so far, and finds the same in it."""

import json
import random
from pathlib import Path

import pytest
import trio

from tests.support.damage import flip, frames_of, manifest_of, twin_of
from tests.support.driving import MEMBER, Driver, key_of, revisions_of, scope_of
from tests.support.in_process import running_actors, trio_clock
from tocsin.actors.access.tokens import hash_token
from tocsin.actors.keys import MISSING, NORMAL, Check
from tocsin.actors.notifications.messages import Acknowledge
from tocsin.actors.watches.messages import Describe
from tocsin.maintenance.contents import Contents, actors_of, examine
from tocsin.maintenance.history import history
from tocsin.maintenance.repair import repair
from tocsin.persistence.disk import Disk
from tocsin.persistence.documents import FORMAT

HERE = Path(__file__).parent
NEWEST = HERE / str(FORMAT)


@pytest.fixture(params=range(1, FORMAT + 1))
def folder(request):
    return HERE / str(request.param)


@pytest.fixture
def data(folder, tmp_path):
    return twin_of(folder / "data", tmp_path / "data")


def test_the_newest_holds_every_type_of_record_and_of_snapshot():
    """If not, add it in generate.py, and run that."""
    kinds = Contents().kinds
    tags = {event.__struct_config__.tag for kind in kinds for event in kind.events}
    found = {line["type"] for line in history(Disk(NEWEST / "data"), None)}
    assert found == tags | {f"{kind.name}.snapshot" for kind in kinds}


def test_each_field_of_the_newest_means_what_it_meant():
    lines = (NEWEST / "journal.jsonl").read_text().splitlines()
    assert [json.dumps(line) for line in history(Disk(NEWEST / "data"), None)] == lines


def test_the_journal_shows_no_hash_of_a_token_or_a_ticket():
    disk = Disk(NEWEST / "data")
    actors, text = Contents.load(disk).actors, json.dumps(list(history(disk, None)))
    tickets = dict(actors_of(actors.tickets))
    hashes = [
        *dict(actors_of(actors.tokens)),
        *tickets,
        *(it.credential for it in tickets.values()),
    ]
    assert tickets and [hash for hash in hashes if hash.hex() in text] == []


async def test_tokens_grants_and_targets_are_there(data, autojump_clock):
    async with running_actors(data, clock=trio_clock(8_000)) as actors:
        assert actors.tokens.get(hash_token(b"an example")).terms.subject == "orders"
        assert [(it.owner, it.to) for _, it in actors.grants.all()] == [("acme", "partner")]
        assert [(it.name, it.url) for it in actors.targets.all()] == [
            ("pager", "https://a.invalid/")
        ]


@pytest.mark.parametrize("base", [0, 10], ids=["from the snapshots", "from the log"])
async def test_the_actors_carry_on(folder, data, base, autojump_clock):
    receipt = json.loads((folder / "receipts.json").read_text())[str(base)].encode()
    async with running_actors(data, clock=trio_clock(8_000)) as actors:
        driver = Driver(actors)
        assert (await driver.key(base, Check()))[:2] == (NORMAL, 1_000_000)
        assert await driver.finding(base + 1) == MISSING

        state = await driver.describe(base)
        assert (state.reconciling, (await driver.describe(base + 1)).lost) == (False, "backlog")
        assert await driver.subscription(base, Acknowledge(MEMBER, state.epoch, [receipt])) == [
            True
        ]
        for revision in (1, 3):  # a retry, and a new one
            await driver.publish(scope_of(base), revision)
        assert revisions_of(await driver.poll(base)) == [2, 3]

        watch = await driver.watch(f"job {base}", Describe())
        assert (watch.key, watch.status.state) == (key_of(base + 2), "failed")
        assert [output for _, output in watch.history.failures()] == [b"no space left"]


@pytest.mark.parametrize(
    "seed", [*range(5), *(pytest.param(n, marks=pytest.mark.soak) for n in range(5, 150))]
)
async def test_whichever_frames_are_lost_repair_leaves_what_a_server_can_use(
    data, seed, autojump_clock
):
    chance = random.Random(seed)
    frames = [(file, it) for file in manifest_of(data).files for it in frames_of(data, file)]
    for file, frame in chance.sample(frames, chance.choice((1, 3, 10, 30))):
        flip(data / file.name, frame.end - 1)
    await trio.to_thread.run_sync(list, repair(Disk(data)))
    async with running_actors(data, clock=trio_clock(8_000)) as actors:
        await trio.sleep(5)
        await actors.runtime.snapshot()
        assert actors.runtime.statistics().actor_restarts == 0
    assert examine(Disk(data))[0] == []
