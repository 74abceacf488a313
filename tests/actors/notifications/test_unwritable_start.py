"""A process that cannot write at its start, and so cannot secure the last commit that it finds."""

import random

import pytest
import trio

from tests.actors.notifications.tenant import Tenant
from tests.simulation.disk import SimulatedDisk
from tests.support.in_process import running_actors
from tocsin.actors.notifications.messages import Polling, PollMany
from tocsin.actors.refusals import Unavailable


async def disk_with_an_event(*, killed):
    disk = SimulatedDisk(random.Random(0))
    with trio.CancelScope() as process:
        async with running_actors(None, disk=disk) as actors:
            id = await Tenant(actors).subscribe()
            await Tenant(actors).publish(1)
            if killed:
                process.cancel()
    disk.fail_for(10_000)
    return disk, id


async def test_after_a_kill_no_receipt_is_given_until_the_last_commit_is_safe(autojump_clock):
    disk, id = await disk_with_an_event(killed=True)
    async with running_actors(None, disk=disk) as actors:
        tenant = Tenant(actors)
        with pytest.raises(Unavailable, match="storage_unavailable"):
            await tenant.poll(id)
        parts = [Polling(id, (await tenant.state(id)).epoch)]
        outcomes = await tenant.ask(id, PollMany(tenant, parts, 16, 30_000, 0))
        assert outcomes[id].code == "storage_unavailable"
        disk.fail_for(0)
        await trio.sleep(3)
        assert list(await tenant.poll(id)) == [1]


async def test_after_a_clean_stop_polls_go_on(autojump_clock):
    disk, id = await disk_with_an_event(killed=False)
    async with running_actors(None, disk=disk) as actors:
        assert actors.runtime.writable_since is None
        assert list(await Tenant(actors).poll(id)) == [1]
