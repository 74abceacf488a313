import pytest
import trio
from msgspec.structs import replace

from tests.actors.alerts.desk import HOOK, MAIL, jobs
from tests.support.in_process import trio_clock
from tocsin.actors.watches.messages import Pause
from tocsin.senders.wording import body_of, title_of

DAY = 86_400


def reports(receiver):
    return [each for each in receiver.notices if each.occasion == "report"]


@pytest.mark.parametrize("target", [HOOK, MAIL], ids=["program", "people"])
async def test_it_has_uptime_and_names_the_paused_and_the_unseen(desk, autojump_clock, target):
    asking = replace(target, report="CRON_TZ=Asia/Tokyo 10 9 * * *", tags=("db",))
    other = MAIL if target is HOOK else HOOK
    async with desk.open(asking, other):
        await desk.put(["well", "shaky", "resting", "unseen"], tags=("db",))
        await desk.put("somebody else's")
        await desk.succeed(["well", "shaky", "resting"])
        await desk.tell("resting", Pause())
        await desk.fail("shaky")
        await trio.sleep(150)
        await desk.succeed("shaky")
        await trio.sleep(460)
    [notice] = reports(desk[target])
    assert reports(desk[other]) == []
    assert title_of(notice, "acme") == "[acme] Weekly report: 87.49% uptime"
    assert body_of(notice, 1_000).splitlines() == [
        "Uptime in the week to 2030-01-01 00:10:00 UTC: 87.49%.",
        "Watches now: 1 paused, 2 idle, 1 new.",
        "",
        "In trouble during the week: 1",
        "- shaky: 74.99% uptime, down for 150s; now idle",
        "",
        "Paused: 1",
        "- resting: paused since 2030-01-01 00:00:00 UTC",
        "",
        "Never seen: 1",
        "- unseen: new since 2030-01-01 00:00:00 UTC",
    ]


async def test_it_is_sent_once_whatever_the_restarts_and_refusals(desk, autojump_clock):
    weekly, hook = replace(HOOK, report="0 8 * * 1"), desk[HOOK]

    async def sent_by(day):
        async with desk.open(weekly, clock=trio_clock(day * DAY)):
            await trio.sleep(5)
        return len(reports(hook))

    assert [await sent_by(day) for day in (0, 6)] == [0, 0]  # the first day is a Tuesday
    hook.down = True
    assert await sent_by(7) == 0
    hook.down = False
    assert [await sent_by(day) for day in (8, 9, 13, 40, 41)] == [1, 1, 1, 2, 2]
    assert len({notice.id for _, notice in hook.attempts}) == 2


async def test_long_lists_share_the_room_and_keep_their_counts(desk, autojump_clock):
    async with desk.open(replace(HOOK, report="1 * * * *")):
        await desk.put([*jobs(600), "worst"])
        await desk.fail("worst")
        await trio.sleep(10)
        await desk.fail(jobs(300))
        await trio.sleep(60)
    [notice] = reports(desk[HOOK])
    troubled, body = notice.report.troubled, body_of(notice, 600)
    assert (troubled.count, len(troubled.watches), troubled.watches[0].name) == (301, 100, "worst")
    assert len(body) <= 600
    assert "Never seen: 300\n- job300" in body
