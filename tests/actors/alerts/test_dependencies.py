import pytest
import trio

from tests.actors.alerts.desk import HOOK
from tocsin.actors.keys import Beat
from tocsin.actors.watches.messages import Pause, Remove

HOST_DOWN, HOST_BACK = ("trouble", "host expired"), ("recovery", "host recovered")


async def test_alerts_wait_for_every_ancestor_and_go_out_if_they_outlast_it(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("net")
        await desk.put("host", depends_on=("net",))
        await desk.put(["job", "brief"], depends_on=("host",))
        await desk.fail(["net", "job", "brief"])
        await trio.sleep(20)
        await desk.succeed("brief")
    async with desk.open(HOOK):
        assert await desk.heard_in(1_000) == [("trouble", "net failed")]
        await desk.succeed("net")
        assert await desk.heard_in(400) == [
            ("recovery", "net recovered"),
            ("trouble", "job failed"),
        ]


@pytest.mark.parametrize(("child", "parent"), [(60, 61), (60, 110), (1, 5)])
async def test_a_child_that_falls_due_just_before_its_parent_waits(
    desk, autojump_clock, child, parent
):
    async with desk.open(HOOK):
        await desk.put("host", expire=parent)
        await desk.put("job", expire=child, depends_on=("host",))
        await desk.tell(["host", "job"], Beat(None))
        assert await desk.heard_in(1_000) == [HOST_DOWN]


async def test_a_late_parent_delays_the_alert_only_until_it_is_heard(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("host", expire=100)
        await desk.put("job", depends_on=("host",))
        await desk.tell("host", Beat(None))
        await trio.sleep(70)
        await desk.fail("job")
        assert await desk.heard_in(10) == []
        await desk.beat("host")
        assert await desk.heard_in(1) == [("trouble", "job failed")]


async def test_a_healthy_parent_delays_nothing(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("host", expire=60)
        await desk.put("job", depends_on=("host",))
        await desk.tell("host", Beat(None))
        await trio.sleep(20)
        await desk.fail("job")
        assert await desk.heard_in(0.01) == [("trouble", "job failed")]


async def test_children_get_the_time_for_their_next_signal_after_the_parent(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("host", expire=100)
        await desk.put(["slow", "dead"], expire=60, depends_on=("host",))
        await desk.put("due later", expire=205, depends_on=("host",))
        await trio.sleep(200)
        await desk.beat("host")
        await trio.sleep(50)
        await desk.beat("host", "slow", "due later")
        assert await desk.heard_in(9) == [HOST_DOWN, HOST_BACK]
        assert await desk.heard_in(2) == [("trouble", "dead expired")]


async def test_a_parents_blip_does_not_hide_a_childs_own_failure_for_long(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("host", alerts=())
        await desk.put("job", every="1d", depends_on=("host",))
        await desk.fail(["host", "job"])
        await desk.succeed("host")
        assert await desk.heard_in(4) == [("trouble", "job failed")]


@pytest.mark.parametrize("how", ["deleted", "paused", "disowned"])
async def test_a_parent_that_no_longer_counts_holds_nothing_up(desk, autojump_clock, how):
    async with desk.open(HOOK):
        await desk.put("host", alerts=())
        await desk.put("job", grace=5, depends_on=("host",))
        await desk.fail(["host", "job"])
        assert await desk.heard_in(100) == []
        if how == "disowned":
            await desk.put("job")
        else:
            await desk.tell("host", Remove() if how == "deleted" else Pause())
        assert await desk.heard_in(6) == [("trouble", "job failed")]
