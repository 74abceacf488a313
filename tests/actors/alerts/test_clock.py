import pytest
import trio

from tests.actors.alerts.desk import HOOK
from tests.support.in_process import NEW_YEAR, trio_clock
from tocsin.actors.runtime.clock import Clock


@pytest.mark.parametrize(
    ("step", "shown"), [(3_600, "2030-01-01T01:00"), (-60, "2029-12-31T23:59")]
)
async def test_times_follow_the_system_clock_and_retries_keep_their_id_and_pace(
    desk, autojump_clock, step, shown
):
    hook, offset = desk[HOOK], 0
    hook.down = True
    clock = Clock(lambda: NEW_YEAR + offset + trio.current_time(), trio.current_time)
    async with desk.open(HOOK, clock=clock):
        await desk.put("job")
        await desk.fail("job")
        await trio.sleep(2)
        offset = step
        await trio.sleep(3)
        hook.down = False
        await trio.sleep(5)
    assert [round(at) for at, _ in hook.attempts] == [0, 1, 3, 7]
    assert len({notice.id for _, notice in hook.attempts}) == 1
    assert hook.wall // 1000 == NEW_YEAR + step + 7
    assert hook.notices[0].alerts[0].since.startswith(shown)


async def test_reminders_go_on_after_a_start_under_a_clock_that_was_far_ahead(desk, autojump_clock):
    async with desk.open(HOOK):
        await desk.put("job", remind=100)
        await desk.fail("job")
        await trio.sleep(5)
    async with desk.open(HOOK, clock=trio_clock(86_400)):
        await trio.sleep(5)
    assert desk[HOOK].heard() == [("trouble", "job failed"), ("reminder", "job failed")]
    async with desk.open(HOOK):
        await trio.sleep(250)
    assert desk[HOOK].heard() == [("reminder", "job failed")] * 2
