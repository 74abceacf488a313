import json

import pytest
import trio

from tests.actors.alerts.desk import ALERTMANAGER, PAGER, jobs
from tocsin.actors.alerts import planners
from tocsin.actors.watches.messages import Pause, Remove


def posts(desk):
    """The names that fire and that end, in each request since the last call."""

    def names(keys):
        return sorted(json.loads(key)["watch"] if key[0] == "{" else key for key in keys)

    notices, desk[ALERTMANAGER].notices = desk[ALERTMANAGER].notices, []
    return [(names(each.firing), names(each.ended)) for each in notices]


async def test_trouble_is_sent_again_and_again_until_it_ends(desk, autojump_clock):
    async with desk.open(ALERTMANAGER):
        await desk.put(["a", "b"])
        await desk.fail(["a", "b"])
        await trio.sleep(5)
        assert posts(desk) == [(["a", "b"], [])]
        await desk.tell("a", Pause())
        await desk.acknowledge("b")
        await trio.sleep(100)
        assert posts(desk) == [(["a", "b"], [])] * 3
        desk[ALERTMANAGER].down = True
        await desk.tell("a", Remove())
        await desk.succeed("b")
        await trio.sleep(5)
    desk[ALERTMANAGER].down = False
    async with desk.open(ALERTMANAGER):
        await trio.sleep(1_000)
        assert len({str(each.ended) for each in desk[ALERTMANAGER].notices}) == 1
        assert posts(desk) in ([([], ["a", "b"])] * times for times in (10, 11))  # for 5 minutes
        assert desk.status(ALERTMANAGER).backlog == 0


async def test_trouble_that_is_over_at_once_fires_and_ends(desk, autojump_clock):
    async with desk.open(ALERTMANAGER):
        await desk.put("job")
        await desk.fail("job")
        await desk.succeed("job")
        await trio.sleep(5)
    assert posts(desk) == [(["job"], []), ([], ["job"])]


async def test_an_end_is_not_repeated_once_the_trouble_is_back(desk, autojump_clock):
    async with desk.open(ALERTMANAGER):
        await desk.put("job")
        for signal in (desk.fail, desk.succeed, desk.fail):
            await signal("job")
            await trio.sleep(5)
        await trio.sleep(30)
    assert posts(desk) == [(["job"], []), ([], ["job"]), (["job"], []), (["job"], [])]


@pytest.mark.parametrize("target", [ALERTMANAGER, PAGER], ids=["Alertmanager", "pager"])
async def test_a_rename_keeps_the_incident(desk, autojump_clock, target):
    async with desk.open(target):
        await desk.put("old")
        await desk.fail("old")
        await trio.sleep(5)
        await desk.patch("old", name="new", tags=("db",))
        await trio.sleep(40)
    async with desk.open(target):
        await trio.sleep(5)
        assert not any(each.resolves or each.ended for each in desk[target].notices)
        await desk.succeed("new")
        await trio.sleep(5)
    first, *_, last = desk[target].notices
    assert (last.incident, list(last.ended)) == (first.incident, list(first.firing))
    assert last.resolves or last.ended


async def test_past_the_limit_one_alert_stands_for_the_rest(desk, autojump_clock, monkeypatch):
    monkeypatch.setattr(planners, "MOST_FIRING", 2)
    async with desk.open(ALERTMANAGER):
        await desk.put(jobs(3))
        await desk.fail(jobs(3))
        await trio.sleep(5)
        assert desk[ALERTMANAGER].notices[0].omitted == 1
        await desk.succeed("job0")
        await trio.sleep(5)
    assert posts(desk) == [(["job0", "job1"], []), (["job1", "job2"], ["job0", "the rest"])]
