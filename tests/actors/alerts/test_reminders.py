import pytest
import trio

from tests.actors.alerts.desk import HOOK, MAIL, jobs
from tocsin.actors.watches.messages import Pause, Remove, Resume

REMINDER = ("reminder", "job failed")


@pytest.mark.parametrize("target", [HOOK, MAIL], ids=["program", "people"])
async def test_reminders_come_on_time_while_trouble_lasts(desk, autojump_clock, target):
    async with desk.open(target):
        await desk.put("job", remind=100)
        await desk.fail("job", b"first")
        await trio.sleep(150)
        await desk.fail("job", b"second")
        await trio.sleep(200)
        await desk.succeed("job")
        await trio.sleep(300)
    sent = [(round(at), each) for at, each in desk[target].attempts if each.occasion == "reminder"]
    assert [(at, each.alerts[0].output) for at, each in sent] == [
        (100, "first"),
        (200, "second"),
        (300, "second"),
    ]


async def test_each_reminder_has_a_webhook_id_of_its_own(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("job", remind=10)
        await desk.fail("job")
        await trio.sleep(35)
    assert len({each.id for each in desk[HOOK].notices}) == 4


async def test_restarts_neither_repeat_a_reminder_nor_put_it_off(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("job", remind=100)
        await desk.fail("job")
    for _ in range(8):
        async with desk.open(HOOK):
            await trio.sleep(30)
    assert desk[HOOK].heard() == [("trouble", "job failed"), REMINDER, REMINDER]
    await trio.sleep(10_000)
    async with desk.open(HOOK):
        await trio.sleep(30)
    assert desk[HOOK].heard() == [REMINDER]


async def test_reminders_follow_rules_pauses_and_deletion(desk, autojump_clock):
    async def heard_within_a_period():
        await trio.sleep(55)
        return desk[HOOK].heard()

    async with desk.open(HOOK):
        await desk.put("job")
        await desk.fail("job")
        await trio.sleep(1)
        desk[HOOK].heard()
        await desk.put("job", remind=50)
        assert await heard_within_a_period() == [REMINDER]
        await desk.tell("job", Pause())
        assert await heard_within_a_period() == []
        await desk.tell("job", Resume())
        assert await heard_within_a_period() == [REMINDER]
        await desk.put("job")
        assert await heard_within_a_period() == []
        await desk.put("job", remind=50)
        assert REMINDER in await heard_within_a_period()
        await desk.tell("job", Remove())
        assert await heard_within_a_period() == []


async def test_reminders_of_a_burst_are_one_digest(desk, autojump_clock):
    async with desk.open(HOOK, MAIL):
        await desk.put(jobs(120), remind=100)
        for name in jobs(120):
            await desk.fail(name)
            await trio.sleep(0.05)
        await trio.sleep(50)
        for each in (HOOK, MAIL):
            desk[each].heard()
        await trio.sleep(100)
        for each in (HOOK, MAIL):
            [digest] = desk[each].notices
            assert (digest.occasion, digest.counts) == ("digest", {"failed": 120})


async def test_frequent_reminders_do_not_hold_up_an_alert(desk, autojump_clock):
    async with desk.open(MAIL):
        await desk.put("job", remind=1)
        await desk.put("other")
        await desk.fail("job")
        await trio.sleep(130)
        assert len(desk[MAIL].heard()) == 9
        await desk.fail("other")
        await trio.sleep(2)
        assert desk[MAIL].heard() == [("digest", "other failed", "job failed")]


async def test_an_acknowledgement_stops_the_reminders_of_this_trouble_only(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("job", remind=100)
        await desk.fail("job")
        await desk.acknowledge("job")
        await desk.fail("job")
    async with desk.open(HOOK):
        assert await desk.heard_in(350) == [("trouble", "job failed")]
        await desk.acknowledge("job", None)
        assert await desk.heard_in(10) == [REMINDER]
        await desk.acknowledge("job")
        await desk.succeed("job")
        await desk.fail("job")
        assert (await desk.heard_in(110))[1:] == [("trouble", "job failed"), REMINDER]
