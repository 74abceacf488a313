from collections import defaultdict

import pytest
import trio

from tests.actors.alerts.desk import HOOK, MAIL, PAGER, jobs
from tocsin.actors.keys import Beat
from tocsin.actors.runtime.clock import MINUTE


async def test_people_get_a_burst_as_one_digest_and_programs_get_each_alert(desk, autojump_clock):
    async with desk.open(HOOK, MAIL):
        await desk.put(jobs(150))
        for name in jobs(150):
            await desk.fail(name, b"starting\ndisk full\n")
            await trio.sleep(0.03)
        await desk.succeed("job0")
        await trio.sleep(60)
        [digest] = desk[MAIL].notices
        assert (digest.occasion, digest.counts) == ("digest", {"failed": 150, "recovered": 1})
        assert (digest.omitted, digest.alerts[0].output) == (51, "disk full")
        assert len(desk[HOOK].notices) == 151
        assert desk.status(MAIL).backlog == 0


async def test_a_trickle_comes_to_one_message_a_minute_and_loses_nothing(desk, autojump_clock):
    async with desk.open(MAIL):
        await desk.put(jobs(100))
        for name in jobs(100):
            await desk.fail(name)
            await trio.sleep(3)
        await trio.sleep(60)
        assert len(desk[MAIL].notices) == 15
        assert [a.name for each in desk[MAIL].notices for a in each.alerts] == jobs(100)


@pytest.mark.parametrize("count", [3_000, pytest.param(100_000, marks=pytest.mark.soak)])
async def test_watches_all_falling_due_at_once_make_one_message(desk, autojump_clock, count):
    async with desk.open(MAIL, PAGER, max_backlog=count // 2):
        await desk.put(jobs(count), expire=30)
        await trio.sleep(45)
        for each in (MAIL, PAGER):
            [summary] = desk[each].notices
            assert (summary.occasion, summary.counts) == ("summary", {"expired": count})
            assert (desk.status(each).health, desk.status(each).backlog) == ("ready", 0)


async def test_more_than_a_digest_can_hold_becomes_a_summary(desk, autojump_clock):
    async with desk.open(MAIL, max_unacknowledged=8):
        await desk.put(jobs(30), expire=30)
        await trio.sleep(40)
        await desk.tell(jobs(30), Beat(None))
        await trio.sleep(10)
        assert [(each.occasion, each.counts) for each in desk[MAIL].notices] == [
            ("summary", {"expired": 30}),
            ("summary", {}),
        ]


@pytest.mark.parametrize("limit", [{"max_backlog": 10}, {"event_retention": MINUTE}])
async def test_a_target_that_lost_alerts_sends_what_is_in_trouble_now_and_goes_on(
    desk, autojump_clock, limit
):
    desk[HOOK].down = True
    async with desk.open(HOOK, **limit):
        await desk.put(jobs(20))
        await desk.fail(jobs(20))
        await desk.succeed(jobs(20)[2:])
        await trio.sleep(150)
        assert desk.status(HOOK).resets == 1
    desk[HOOK].down = False
    async with desk.open(HOOK, **limit):
        await trio.sleep(5)
        await desk.succeed("job0")
        await trio.sleep(5)
    summary, recovery = desk[HOOK].heard()
    assert sorted(summary) == ["job0 failed", "job1 failed", "summary"]
    assert recovery == ("recovery", "job0 recovered")


@pytest.mark.parametrize("flood", ["trouble", "recoveries"])
async def test_new_trouble_overtakes_a_backlog_and_each_watch_keeps_its_order(
    desk, autojump_clock, flood
):
    hook, names = desk[HOOK], jobs(200)
    async with desk.open(HOOK, max_unacknowledged=50):
        await desk.put([*names, "late"])
        hook.seconds = 2
        await desk.fail(names)
        if flood == "recoveries":
            await desk.succeed(names)
        await trio.sleep(5)
        await desk.fail("late")
        await trio.sleep(7)
        assert ("trouble", "late failed") in hook.heard()
        hook.seconds = 0
        await trio.sleep(5)
        assert desk.status(HOOK).backlog == 0
    told = defaultdict(list)
    for _, notice in hook.attempts:
        told[notice.alerts[0].name].append(notice.occasion)
    expected = ["trouble", "recovery"] if flood == "recoveries" else ["trouble"]
    assert [told[name] for name in names] == [expected] * len(names)


async def test_a_watchs_next_alert_waits_until_the_last_is_taken(desk, autojump_clock):
    desk[HOOK].seconds = 10
    async with desk.open(HOOK):
        await desk.put(["a", "b"])
        await desk.fail("a")
        await desk.succeed("a")
        await desk.fail("b")
        await trio.sleep(30)
    began = [(round(at), each.alerts[0].name) for at, each in desk[HOOK].attempts]
    assert began == [(0, "a"), (0, "b"), (10, "a")]


async def test_requests_that_fail_together_back_off_as_one(desk, autojump_clock):
    desk[HOOK].down, desk[HOOK].seconds = True, 0.1
    async with desk.open(HOOK):
        await desk.put(jobs(40))
        await desk.fail(jobs(40))
        await trio.sleep(0.5)
        desk[HOOK].down = False
        await trio.sleep(3)
        assert len(desk[HOOK].heard()) == 40
