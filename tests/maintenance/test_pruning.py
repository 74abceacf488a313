import pytest
import trio

from tests.support.damage import contents_of
from tests.support.driving import revisions_of
from tests.support.in_process import trio_clock
from tocsin.actors.keys import NORMAL


@pytest.fixture(autouse=True)
def flood(data, serve, monkeypatch):
    """Two hours on, 40 to 49 begin. An hour later 1 and 40 beat, and that is now."""

    async def work(driver):
        await trio.sleep(7_200)
        await driver.beat(*range(40, 50))
        await trio.sleep(3_600)
        await driver.beat(1, 40)

    monkeypatch.setattr(
        "tocsin.actors.housekeeping.Housekeeper.run", staticmethod(trio.sleep_forever)
    )
    serve(data, work)
    monkeypatch.setattr(
        "tocsin.server.control.Clock", lambda: trio_clock(10_800 - trio.current_time())
    )


async def keys(driver):
    assert revisions_of(await driver.poll(0)) == [0, 1, 2]
    return {number for number in range(50) if await driver.finding(number) == NORMAL}


@pytest.mark.parametrize(
    ("options", "left"),
    [
        (["--idle", "0"], {0}),
        (["--idle", "30m"], {0, 1, 40}),
        (["--newer", "90m"], set(range(40))),
        (["--newer", "90m", "--idle", "30m"], set(range(41))),
    ],
)
def test_the_chosen_keys_go_and_a_watched_one_stays(data, run, serve, options, left):
    before = contents_of(data)
    assert f"Would drop {50 - len(left)} keys" in run("prune", *options, "--dry-run")
    assert contents_of(data) == before
    assert f"Dropped {50 - len(left)} keys" in run("prune", *options)
    assert serve(data, keys) == left


def test_it_must_be_told_which_keys(run):
    assert "--idle" in run("prune", status=2)
