"""Every release opens the directory of every earlier format, and finds the same in it."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.driving import MEMBER, Driver, key_of, revisions_of, scope_of
from tests.support.in_process import running_actors, trio_clock
from tocsin.actors.access.tokens import hash_token
from tocsin.actors.keys import MISSING, NORMAL, Check
from tocsin.actors.notifications.messages import Acknowledge
from tocsin.actors.watches.messages import Describe

HERE = Path(__file__).parent


@pytest.fixture(params=[1])
def folder(request, tmp_path):
    return shutil.copytree(HERE / str(request.param), tmp_path / "copy")


async def test_tokens_grants_and_targets_are_there(folder, autojump_clock):
    async with running_actors(folder / "data") as actors:
        assert actors.tokens.get(hash_token(b"an example")).terms.subject == "orders"
        assert [(it.owner, it.to) for _, it in actors.grants.all()] == [("acme", "partner")]
        assert [(it.name, it.url) for it in actors.targets.all()] == [
            ("pager", "https://a.invalid/")
        ]


@pytest.mark.parametrize("base", [0, 10], ids=["from the snapshots", "from the log"])
async def test_the_actors_carry_on(folder, base, autojump_clock):
    receipt = json.loads((folder / "receipts.json").read_text())[str(base)].encode()
    async with running_actors(folder / "data", clock=trio_clock(8_000)) as actors:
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
        assert watch.history.outputs == (b"no space left",)
