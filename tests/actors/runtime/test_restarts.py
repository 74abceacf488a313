from functools import partial

import pytest
import trio

from tests.actors.runtime.counters import A, Add, B, C, GatedDisk, Then, WaitFor, running
from tocsin.actors.refusals import Failed
from tocsin.actors.runtime.supervisor import Child, Supervisor


@pytest.mark.parametrize("poison", ["nonsense", Add(-1), Then(B, "nonsense"), Then(C, Add(-1))])
async def test_a_failing_turn_changes_nothing_however_often_it_comes(poison, autojump_clock):
    async with running(disk := GatedDisk()) as system:
        await system.ask(A, Add(5))
        for _ in range(30):
            with pytest.raises(Failed):
                await system.ask(A, poison)
        statistics = system.runtime.statistics()
        assert (statistics.actor_restarts, statistics.task_restarts) == (30, {})
        assert await system.ask(A, "read") == 5
    async with running(disk) as system:
        assert [await system.ask(id, "read") for id in (A, B, C)] == [5, 0, 0]


async def test_an_actor_and_a_shard_crash_mid_traffic_and_no_other_caller_notices(autojump_clock):
    ids = [bytes([number]) for number in range(8)]

    async def traffic(id):
        for total in range(1, 61):
            await system.ask(id, Add(1))
            assert await system.ask(id, "read") == total
            if id == A and total == 20:
                with pytest.raises(Failed):
                    await system.ask(A, Then(B, Add(-1)))
                await system.runtime.snapshot()
            if id == A and total == 40:
                system.counters.tables[0][b"rubbish\x00"] = 666, None
                system.break_shard(0)

    async with running(GatedDisk()) as system:
        parked = system.send(C, WaitFor(60, until=2**50))
        async with trio.open_nursery() as nursery:
            for id in ids:
                nursery.start_soon(traffic, id)
        statistics = system.runtime.statistics()
        assert (statistics.actor_restarts, statistics.task_restarts) == (1, {"shard 0": 1})
        assert parked == [60]
        assert await system.ask(b"rubbish\x00", "read") == 0, "the shard came from memory"


async def test_a_shard_that_keeps_failing_ends_the_runtime_and_loses_nothing(autojump_clock):
    with pytest.RaisesGroup(AttributeError, flatten_subgroups=True):
        async with running(disk := GatedDisk()) as system:
            await system.ask(A, Add(5))
            for _ in range(11):
                system.break_shard(0)
                await trio.sleep(3)
    async with running(disk) as system:
        assert await system.ask(A, "read") == 5


async def test_restarts_back_off_until_the_budget_is_spent(autojump_clock):
    starts = []

    async def fail():
        starts.append(trio.current_time())
        raise ValueError

    child = Child("task", fail, most_restarts=4, first_pause_seconds=1, longest_pause_seconds=5)
    with pytest.RaisesGroup(ValueError):
        async with Supervisor().running([child]):
            await trio.sleep_forever()
    assert starts == [0, 1, 3, 7, 12]


async def test_rare_failures_never_spend_the_budget(autojump_clock):
    async def fail_in_time():
        await trio.sleep(40)
        raise ValueError

    supervisor = Supervisor()
    async with supervisor.running([Child("task", fail_in_time, most_restarts=2)]):
        await trio.sleep(820)
    assert supervisor.restarts == {"task": 20}


async def test_children_stop_in_reverse(autojump_clock):
    stopped = []

    async def run(name):
        try:
            await trio.sleep_forever()
        finally:
            stopped.append(name)

    async with Supervisor().running([Child(name, partial(run, name)) for name in "abc"]):
        await trio.sleep(1)
    assert stopped == ["c", "b", "a"]
