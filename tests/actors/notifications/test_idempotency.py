"""How long idempotency keys are kept, and that what is forgotten stays forgotten."""

import errno
from unittest import mock

import pytest
import trio

from tests.actors.notifications.tenant import Tenant
from tests.actors.notifications.test_limits import skip
from tests.support.in_process import running_actors
from tocsin.actors.refusals import Conflict, Unavailable
from tocsin.actors.runtime.clock import DAY, HOUR, MINUTE, SECOND


def present_window(actors):
    return actors.idempotency.present_window(actors.runtime.clock.now())


async def test_past_two_minutes_only_an_organizations_latest_keys_are_kept(
    tmp_path, autojump_clock
):
    async with running_actors(tmp_path, max_idempotency_keys=3) as actors:
        acme, other = Tenant(actors), Tenant(actors, "other")
        first, others = await acme.publish(1, key="k"), await other.publish(1, key="k")
        await acme.publish(2, 3)
        await skip(autojump_clock, HOUR)
        assert await acme.publish(1, key="k") == first
        await acme.publish(4)
        await trio.sleep(2)
        assert await other.publish(1, key="k") == others
    async with running_actors(tmp_path) as actors:  # a higher limit brings nothing back
        [second] = await Tenant(actors).publish(9, key="k")
        assert isinstance(second, bytes) and [second] != first


@pytest.mark.parametrize("snapshot", [False, True])
async def test_every_key_lasts_two_minutes_however_many_follow(tmp_path, autojump_clock, snapshot):
    async def publish_each(actors):
        return [await Tenant(actors).publish(1, key=f"k{n}") for n in range(5)]

    async with running_actors(tmp_path, max_idempotency_keys=2) as actors:
        await Tenant(actors).publish(*range(1_022))
        await skip(autojump_clock, 2 * MINUTE + 2 * SECOND)
        ids = await publish_each(actors)
        await Tenant(actors).publish(*range(2_100))
        await trio.sleep(2)
        if snapshot:
            await actors.runtime.snapshot()
    async with running_actors(tmp_path, max_idempotency_keys=2) as actors:
        await skip(autojump_clock, 2 * MINUTE - 3 * SECOND)
        assert await publish_each(actors) == ids
        assert (actors.idempotency.size(), present_window(actors)) == (2_105, 2 * MINUTE)
        await trio.sleep(3)
        assert actors.idempotency.size() == 2


async def test_publishes_make_room_without_waiting_for_the_housekeeper(tmp_path, mock_clock):
    async with running_actors(tmp_path, max_idempotency_keys=100) as actors:
        await Tenant(actors).publish(*range(1_000))
        later = actors.runtime.clock.now() + 3 * MINUTE
        with mock.patch.object(actors.runtime.clock, "now", return_value=later):
            await Tenant(actors).publish(*range(600))
            assert actors.idempotency.size() == 600


async def test_a_key_is_back_if_forgetting_it_could_not_be_stored(tmp_path, autojump_clock):
    async with running_actors(tmp_path, max_idempotency_keys=1) as actors:
        acme, store = Tenant(actors), actors.runtime.store
        first = await acme.publish(1, key="k")
        await acme.publish(*range(255))
        later = actors.runtime.clock.now() + 3 * MINUTE
        fault = OSError(errno.EIO, "Input/output error")
        with mock.patch.object(actors.runtime.clock, "now", return_value=later):
            with mock.patch.object(store, "append", side_effect=fault), pytest.raises(Unavailable):
                await acme.publish(2)
            assert actors.idempotency.size() == 256
        await trio.sleep(2)
        assert await acme.publish(1, key="k") == first


@pytest.mark.parametrize(
    ("retention", "window"), [(7 * DAY, DAY), (HOUR, HOUR), (5 * SECOND, 2 * MINUTE)]
)
async def test_a_key_lasts_a_day_or_the_retention_and_two_minutes_at_least(
    tmp_path, autojump_clock, retention, window
):
    async with running_actors(tmp_path, event_retention=retention) as actors:
        first = await Tenant(actors).publish(1, key="k")
        await actors.runtime.snapshot()
    async with running_actors(tmp_path, event_retention=retention) as actors:
        acme = Tenant(actors)
        await skip(autojump_clock, window - SECOND)
        same, changed = await acme.publish(1, 2, key="k")
        assert [same] == first and isinstance(changed, Conflict)
        await skip(autojump_clock, SECOND)
        later = await acme.publish(2, key="k")
        assert isinstance(later[0], bytes) and later != first
        await skip(autojump_clock, window // 2)  # the first record is swept, the second is not
        assert await acme.publish(2, key="k") == later


async def test_the_present_window_is_the_shortest_of_any_organization(tmp_path, autojump_clock):
    async with running_actors(tmp_path, max_idempotency_keys=3) as actors:
        await Tenant(actors, "quiet").publish(1)
        assert present_window(actors) == DAY
        for revision in range(5):
            await Tenant(actors).publish(revision)
            await skip(autojump_clock, 10 * MINUTE)
        assert present_window(actors) == 30 * MINUTE
