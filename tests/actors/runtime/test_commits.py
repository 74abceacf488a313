from functools import partial

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from tests.actors.runtime.counters import A, Add, B, C, Caller, Effects, GatedDisk, Then, running
from tests.support.driving import Driver
from tests.support.in_process import running_actors
from tocsin.actors.keys import MISSING, Beat, Delete
from tocsin.actors.refusals import Failed, Unavailable
from tocsin.actors.runtime.batch_queue import Slices
from tocsin.actors.runtime.disk_log import HANG_SECONDS
from tocsin.actors.runtime.kind import AfterCommit
from tocsin.actors.runtime.system import BATCHED_MESSAGES, MAILBOX_MESSAGES


async def hold_a_commit(system, disk):
    await system.ask(A, Add(1))  # from which the store learns that syncs are slow
    disk.gate = trio.Event()
    replies = system.send(A, Add(1))
    await wait_all_tasks_blocked()
    return replies


async def test_neither_a_write_nor_a_read_of_it_is_answered_before_it_is_durable():
    async with running(disk := GatedDisk()) as system:
        written, read = await hold_a_commit(system, disk), system.send(A, "read")
        await wait_all_tasks_blocked()
        assert written == read == []
        disk.gate.set()
        await wait_all_tasks_blocked()
        assert (written, read) == ([None], [2])


async def test_a_read_waits_only_for_the_changes_of_its_own_actor():
    async with running(disk := GatedDisk()) as system:
        await system.ask(B, Add(5))
        await hold_a_commit(system, disk)
        assert [await system.ask(id, "read") for id in (B, C)] == [5, 0]
        system.send(A, Then(C, Add(7)))
        told, untouched = system.send(C, "read"), system.send(B, "read")
        await wait_all_tasks_blocked()
        assert (told, untouched) == ([], [5])
        disk.gate.set()
        await wait_all_tasks_blocked()
        assert told == [7]


async def test_on_a_slow_disk_busy_callers_come_to_share_one_sync(autojump_clock):
    class SlowDisk(GatedDisk):
        async def offload(self, work):
            await trio.sleep(0.005)
            return work()

    async def call(number):
        await trio.sleep(number / 10_000)
        for _ in range(20):
            await system.ask(bytes([number]), Add(1))
            await trio.sleep(0.0005)  # the way to the client and back

    async with running(SlowDisk()) as system:
        await system.ask(A, Add(1))
        async with trio.open_nursery() as nursery:
            for number in range(16):
                nursery.start_soon(call, number)
        assert system.runtime.store.statistics().frames < 25  # two groups would take 40


async def test_writes_that_arrive_during_a_sync_share_the_next():
    async with running(disk := GatedDisk()) as system:
        await hold_a_commit(system, disk)
        replies = [system.send(bytes([number]), Add(1)) for number in range(100)]
        await wait_all_tasks_blocked()
        disk.gate.set()
        await wait_all_tasks_blocked()
        assert replies == [[None]] * 100
        assert system.runtime.store.statistics().frames == 3


async def test_a_failed_commit_takes_the_next_with_it_and_reads_go_on(autojump_clock):
    async with running(disk := GatedDisk()) as system:
        replies = [await hold_a_commit(system, disk), system.send(A, Add(10))]
        await wait_all_tasks_blocked()
        disk.fail_for(1_000)
        disk.gate.set()
        await trio.sleep(5)
        assert [type(reply) for [reply] in replies] == [Unavailable, Unavailable]
        with pytest.raises(Unavailable):
            await system.ask(B, Add(1))
        assert await system.ask(A, "read") == 1
        disk.fail_for(0)
        await trio.sleep(2)
        await system.ask(A, Add(1_000))
    async with running(disk) as system:
        assert await system.ask(A, "read") == 1_001


async def test_a_snapshot_taken_during_a_commit_counts_that_commit_once():
    async with running(disk := GatedDisk()) as system:
        await hold_a_commit(system, disk)
        gate, disk.gate = disk.gate, None
        await system.runtime.snapshot()
        gate.set()
    async with running(disk) as system:
        assert await system.ask(A, "read") == 2


async def test_a_full_mailbox_refuses_at_once_and_only_for_its_shard():
    async with running(GatedDisk()) as system:
        for _ in range(MAILBOX_MESSAGES):
            system.send(A, Add(1))
        with pytest.raises(Unavailable, match="overloaded"):
            system.send(C, Add(1))
        await system.ask(B, Add(1))
        await wait_all_tasks_blocked()
        assert [await system.ask(id, "read") for id in (A, C)] == [MAILBOX_MESSAGES, 0]


async def test_one_senders_batches_are_bounded_and_anothers_still_go():
    async with running(GatedDisk()) as system:
        batch, send_all = [(system.counters, A, "read")] * 1_000, system.runtime.send_all
        for _ in range(BATCHED_MESSAGES // 1_000):
            send_all(batch, Caller(), "flood")
        with pytest.raises(Unavailable, match="overloaded"):
            send_all(batch, Caller(), "flood")
        assert await system.runtime.ask_all(batch[:1]) == [0]
        assert system.runtime.statistics().batches > 100


def send_in_slices(system, amounts, sender="tenant"):
    def make(some):
        return [(system.counters, A, Add(amount)) for amount in map(int, some)]

    system.runtime.send_slices(Slices(amounts, 2, make), caller := Caller(), sender)
    return caller.replies


async def test_a_long_batch_is_one_commit_if_nobody_else_needs_one():
    async with running(GatedDisk()) as system:
        replies = send_in_slices(system, [1] * 99)
        await wait_all_tasks_blocked()
        assert replies == [[None] * 99]
        assert system.runtime.store.statistics().frames == 1


async def test_others_are_answered_amid_a_long_batch_but_not_its_senders_next():
    async with running(GatedDisk()) as system:
        long, later = send_in_slices(system, [1] * 200), send_in_slices(system, [1_000])
        await system.ask(B, Add(1))
        await system.runtime.ask_all([(system.counters, B, Add(1))])
        assert 0 < await system.ask(A, "read") < 200
        assert long == later == []
        await wait_all_tasks_blocked()
        assert (long, later) == ([[None] * 200], [[None]])


async def test_a_long_batch_is_refused_if_a_slice_of_it_was_undone():
    async with running(disk := GatedDisk()) as system:
        long = send_in_slices(system, [1] * 200)
        disk.fail_for(1)
        with pytest.raises(Unavailable):
            await system.ask(B, Add(1))
        await wait_all_tasks_blocked()
        assert [type(reply) for reply in long] == [Unavailable]


async def test_a_slice_that_cannot_be_made_fails_its_own_batch_alone():
    async with running(GatedDisk()) as system:
        bad, good = send_in_slices(system, [0, 0, "x"]), send_in_slices(system, [1, 2, 3])
        await wait_all_tasks_blocked()
        assert ([type(reply) for reply in bad], good) == ([Failed], [[None] * 3])


async def test_while_the_disk_fails_even_a_write_that_changes_nothing_is_refused():
    """Or a crash could bring back a refused beat after an acknowledged delete."""
    async with running_actors(None, disk=(disk := GatedDisk())) as actors:
        disk.fail_for(1_000)
        for message in (Beat(), Delete()):
            with pytest.raises(Unavailable):
                await Driver(actors).key(0, message)
        assert await Driver(actors).finding(0) == MISSING


@pytest.mark.parametrize("restarted", [False, True])
async def test_a_write_that_hangs_is_refused_and_stays_undone_when_it_returns(
    autojump_clock, restarted
):
    async with running(disk := GatedDisk()) as system:
        replies = [await hold_a_commit(system, disk), system.send(A, Add(10))]
        await trio.sleep(1)
        assert system.runtime.listening_since == system.runtime.clock.now()
        await trio.sleep(HANG_SECONDS)
        assert [type(reply) for [reply] in replies] == [Unavailable, Unavailable]
        assert (system.runtime.writable_since, await system.ask(A, "read")) == (None, 1)
        disk.gate.set()
        await trio.sleep(2)
        if not restarted:
            await system.ask(A, Add(100))
    async with running(disk) as system:
        assert await system.ask(A, "read") == (1 if restarted else 101)


async def test_a_stall_is_noticed_before_the_pulse_that_follows_it(mock_clock):
    async with running(GatedDisk()) as system:
        runtime, began = system.runtime, system.runtime.listening_since
        for _ in range(20):
            runtime.hearing.pulse()
            mock_clock.jump(0.1)
        assert runtime.listening_since == began
        mock_clock.jump(12)
        assert runtime.listening_since == runtime.clock.now()


async def test_what_follows_a_commit_follows_no_refused_turn_and_no_failed_write(autojump_clock):
    done = []

    def note(name):
        return AfterCommit(partial(done.append, name))

    async with running(disk := GatedDisk()) as system:
        await system.ask(A, Effects(note("stored"), Add(1)))
        with pytest.raises(Failed):
            await system.ask(A, Effects(note("turn failed"), Add(-1)))
        disk.fail_for(1)
        with pytest.raises(Unavailable):
            await system.ask(A, Effects(note("write failed"), Add(1)))
        await trio.sleep(3)
        await system.ask(A, Add(1))
    assert done == ["stored"]


async def test_the_disk_shrinks_within_minutes_once_much_is_deleted(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        runtime, ids = actors.runtime, [number.to_bytes(16) for number in range(40_000)]
        await runtime.tell_many([(actors.keys, id, Beat()) for id in ids])
        await trio.sleep(130)
        full, snapshots = (it := runtime.store.statistics()).disk_bytes, it.snapshots
        await trio.sleep(130)
        assert runtime.store.statistics().snapshots == snapshots == 1
        await runtime.tell_many([(actors.keys, id, Delete()) for id in ids])
        await trio.sleep(130)
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) < full / 4
