import math

import trio
from hypothesis import given
from hypothesis import strategies as st

from tests.actors.runtime.counters import A, Add, GatedDisk, WaitFor, running
from tocsin.actors.runtime.timers import Timers


@given(st.lists(st.tuples(st.sampled_from(["set", "cancel", "pop"]), *[st.integers(0, 9)] * 2)))
def test_each_owner_fires_once_at_the_earliest_time_it_asked_for(steps):
    timers, model = Timers(lambda _: None), {}
    for action, owner, time in steps:
        if action == "set":
            timers.set(owner, time)
            model[owner] = min(model.get(owner, math.inf), time)
        elif action == "cancel":
            timers.cancel(owner)
            model.pop(owner, None)
        else:
            due = sorted(owner for owner, when in model.items() if when <= time)
            assert sorted(timers.pop_due(time, 1_000)) == due
            model = {owner: when for owner, when in model.items() if when > time}
        assert len(timers) == len(model)


async def test_a_deadline_can_be_put_off_and_survives_a_restart(autojump_clock):
    async with running(disk := GatedDisk()) as system:
        now = system.runtime.clock.now()
        await system.ask(A, Add(1, alarm=now + 5_000))
        await system.ask(A, Add(1, alarm=now + 20_000))
        await trio.sleep(10)
    async with running(disk) as system:
        assert await system.ask(A, WaitFor(100, until=now + 60_000)) == 102
        assert 20 <= trio.current_time() < 20.01
        assert system.runtime.statistics().timers == 0


async def test_a_deadline_that_comes_while_the_disk_fails_is_kept_until_it_works(autojump_clock):
    async with running(disk := GatedDisk()) as system:
        await system.ask(A, Add(1, alarm=system.runtime.clock.now() + 1_000))
        disk.fail_for(1_000)
        await trio.sleep(10)
        assert await system.ask(A, "read") == 1
        disk.fail_for(0)
        await trio.sleep(3)
        assert await system.ask(A, "read") == 101


async def test_a_parked_message_ends_at_its_time_or_when_its_caller_leaves(autojump_clock):
    async with running(GatedDisk()) as system:
        assert await system.ask(A, WaitFor(1, until=system.runtime.clock.now() + 3_000)) == 0
        assert 3 <= trio.current_time() < 3.01
        with trio.move_on_after(1):
            await system.ask(A, WaitFor(1, until=2**50))
        await trio.sleep(1)
        statistics = system.runtime.statistics()
        assert (statistics.parked, statistics.timers) == (0, 0)
