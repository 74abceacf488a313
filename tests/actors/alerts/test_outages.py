"""The server tells of its own trouble."""

import pytest
import trio

from tests.actors.alerts.desk import HOOK, MAIL, PAGER, target
from tests.support.in_process import FillingDisk
from tocsin.actors.refusals import Unavailable

FOREIGN = target("hook", HOOK.url, "globex")


async def fill(desk, disk):
    disk.full = True
    with pytest.raises(Unavailable):
        await desk.put("job")


async def test_every_target_hears_after_thirty_seconds_and_again_at_the_end(desk, autojump_clock):
    disk, targets = FillingDisk(desk.folder), (HOOK, MAIL, PAGER, FOREIGN)
    async with desk.open(*targets, disk=disk):
        await fill(desk, disk)
        await trio.sleep(29)
        assert desk[HOOK].attempts == []
        await trio.sleep(3)
        assert [len(desk[each].notices) for each in targets] == [1] * 4
        await trio.sleep(300)
        disk.full = False
        await trio.sleep(40)
    for each in targets:
        began, ended = desk[each].notices
        assert (began.occasion, ended.occasion) == ("server_trouble", "server_recovery")
        assert (ended.incident, ended.tickets) == (began.incident, ["1"])


async def test_short_faults_tell_nobody(desk, autojump_clock):
    disk = FillingDisk(desk.folder)
    async with desk.open(HOOK, disk=disk):
        await fill(desk, disk)
        await trio.sleep(10)
        disk.full = False
        await trio.sleep(60)
    assert desk[HOOK].attempts == []


async def test_a_target_that_is_down_is_tried_again_and_delays_no_other(desk, autojump_clock):
    disk = FillingDisk(desk.folder)
    desk[HOOK].down = desk[MAIL].hung = True
    async with desk.open(HOOK, MAIL, PAGER, disk=disk):
        await fill(desk, disk)
        await trio.sleep(40)
        assert desk[PAGER].heard() == [("server_trouble",)]
        desk[HOOK].down = False
        await trio.sleep(20)
        assert desk[HOOK].heard() == [("server_trouble",)]
        assert len({notice.id for _, notice in desk[HOOK].attempts}) == 1
