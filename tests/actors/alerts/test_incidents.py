import trio

from tests.actors.alerts.desk import PAGER, jobs, target
from tocsin.actors.alerts.planners import MOST_OPEN
from tocsin.actors.watches.messages import Pause, Remove, Resume


def at_the_service(desk):
    """How many times somebody has been paged, and how many incidents are open."""
    pages, opened = 0, set()
    for notice in desk[PAGER].notices:
        if notice.occasion == "recovery":
            opened.discard(notice.incident)
        else:
            assert notice.counts.keys() - {"recovered"}
            pages += notice.incident not in opened
            opened.add(notice.incident)
    return pages, len(opened)


async def settled(desk):
    await trio.sleep(20)
    return at_the_service(desk)


async def test_each_watch_has_one_incident_which_its_recovery_resolves(desk, autojump_clock):
    async with desk.open(PAGER):
        await desk.put(jobs(3), remind=5)
        await desk.fail(jobs(3))
        assert await settled(desk) == (3, 3)
    async with desk.open(PAGER):
        await desk.succeed("job0")
        assert await settled(desk) == (3, 2)
        await desk.tell("job1", Remove())
        assert await settled(desk) == (3, 1)
        await desk.put("job2", alerts=())
        assert await settled(desk) == (3, 0)


async def test_trouble_that_is_over_at_once_still_pages_and_is_resolved(desk, autojump_clock):
    async with desk.open(PAGER):
        await desk.put("job")
        await desk.fail("job")
        await desk.succeed("job")
        assert await settled(desk) == (1, 0)


async def test_a_burst_is_one_incident_until_its_last_watch_recovers(desk, autojump_clock):
    async with desk.open(PAGER):
        await desk.put([*jobs(50), "later"], remind=15)
        await desk.fail(jobs(50))
        assert await settled(desk) == (1, 1)
        await desk.fail("later")
        await trio.sleep(2)
        await desk.tell("job0", Pause())
        await desk.succeed(jobs(50)[1:])
        assert await settled(desk) == (2, 2)
        await desk.tell("job0", Resume())
        await desk.succeed("job0")
        assert await settled(desk) == (2, 1)


async def test_a_second_burst_pages_again(desk, autojump_clock):
    async with desk.open(PAGER):
        await desk.put(jobs(40))
        await desk.fail(jobs(40)[:20])
        assert await settled(desk) == (1, 1)
        await desk.fail(jobs(40)[20:])
        assert await settled(desk) == (2, 2)
        await desk.succeed(jobs(40))
        assert await settled(desk) == (2, 0)


async def test_an_overflow_leaves_no_incident_open_and_none_unopened(desk, autojump_clock):
    async with desk.open(PAGER, max_backlog=10):
        await desk.put(["ends", "lasts", *jobs(30)])
        await desk.fail("ends")
        assert await settled(desk) == (1, 1)
        desk[PAGER].down = True
        await desk.fail("lasts")
        await trio.sleep(5)
        await desk.fail(jobs(30))
        await desk.succeed(["ends", *jobs(30)])
        desk[PAGER].down = False
        assert await settled(desk) == (2, 1)
        await desk.succeed("lasts")
        assert await settled(desk) == (2, 0)


async def test_a_flood_of_recoveries_pages_nobody_but_new_trouble_within_it_does(
    desk, autojump_clock
):
    async with desk.open(PAGER, max_backlog=10):
        await desk.put([*jobs(90), "new"])
        await desk.fail(jobs(90))
        assert await settled(desk) == (1, 1)
        await desk.succeed(jobs(90)[:30])
        assert await settled(desk) == (1, 1)
        await desk.succeed(jobs(90)[30:60])
        await desk.fail("new")
        assert await settled(desk) == (2, 2)
        await desk.succeed(jobs(90)[60:])
        assert await settled(desk) == (2, 1)


async def test_past_the_limit_of_open_incidents_trouble_shares_one(desk, autojump_clock):
    names = jobs(MOST_OPEN + 20)
    async with desk.open(PAGER):
        await desk.put(names)
        for start in range(0, len(names), 10):
            await desk.fail(names[start : start + 10])
            await trio.sleep(2)
        assert await settled(desk) == (MOST_OPEN + 1, MOST_OPEN + 1)
        await desk.succeed(names)
        assert await settled(desk) == (MOST_OPEN + 1, 0)


async def test_a_service_with_no_keys_is_paged_once_and_resolved_by_its_own_id(
    desk, autojump_clock
):
    keyless = target("pager", "betterstack://token")
    async with desk.open(keyless):
        await desk.put("job", remind=5)
        await desk.fail("job")
        await trio.sleep(20)
    async with desk.open(keyless):
        await trio.sleep(20)
        await desk.succeed("job")
        await trio.sleep(5)
        await desk.fail("job")
        await trio.sleep(20)
    told = [(each.occasion, list(each.tickets)) for each in desk[keyless].notices]
    assert told == [("trouble", []), ("recovery", ["1"]), ("trouble", [])]
