"""What a start under a wrong clock, or another sender's clock, does to events and keys."""

import json

import pytest
import trio
from msgspec.structs import replace

from tests.actors.notifications.tenant import Tenant
from tests.actors.notifications.test_limits import skip
from tests.support.driving import entry_of
from tests.support.in_process import NEW_YEAR, running_actors, trio_clock
from tocsin.actors.notifications.messages import Poll
from tocsin.actors.runtime.clock import DAY, HOUR, MINUTE, SECOND, Clock
from tocsin.wire.times import parse_rfc_3339


@pytest.mark.parametrize("restart", [False, True])
async def test_a_start_a_year_ahead_leaves_nothing_behind(tmp_path, autojump_clock, restart):
    async with running_actors(tmp_path) as actors:
        id = await Tenant(actors).subscribe()
        before = await Tenant(actors).publish(1, key="before")
    error = 365 * 86_400
    clock = Clock(lambda: NEW_YEAR + error + trio.current_time(), trio.current_time)

    async def all_is_right(actors):
        acme, now = Tenant(actors), actors.runtime.clock.now()
        state = await acme.state(id)
        assert state.active_at <= now and actors.channels.get(state.channel).last_used <= now
        assert await acme.publish(1, key="before") == before
        assert await acme.publish(2, key="during") == during
        await skip(autojump_clock, MINUTE)
        receipts = await acme.poll(id)
        assert list(receipts) == [1, 2]
        await acme.ack(id, receipts[1])
        await skip(autojump_clock, DAY)
        assert (await acme.state(id)).lost == "retention"
        assert await acme.publish(2, key="during") != during

    async with running_actors(tmp_path, clock=clock) as actors:
        during = await Tenant(actors).publish(2, key="during")
        await trio.sleep(5)
        assert list(await Tenant(actors).poll(id)) == [1, 2]
        if not restart:
            error = 0
            await trio.sleep(3)
            await all_is_right(actors)
    if restart:
        async with running_actors(tmp_path) as actors:
            await all_is_right(actors)


async def test_an_event_that_expires_during_a_stop_waits_an_hour_more(tmp_path, autojump_clock):
    async with running_actors(tmp_path) as actors:
        id = await Tenant(actors).subscribe()
        await Tenant(actors).publish(1)
    async with running_actors(tmp_path, clock=trio_clock(2 * 86_400)) as actors:
        await skip(autojump_clock, HOUR - SECOND)
        assert not (await Tenant(actors).state(id)).lost
        await skip(autojump_clock, SECOND)
        assert (await Tenant(actors).state(id)).lost == "retention"


@pytest.mark.parametrize("error", [-3 * DAY, 3 * DAY])
async def test_a_senders_clock_shows_in_the_event_and_ages_nothing(tmp_path, autojump_clock, error):
    async with running_actors(tmp_path) as actors:
        acme, runtime = Tenant(actors), actors.runtime
        id, now = await acme.subscribe(), runtime.clock.now()
        sent = entry_of(acme.scope(0), 1, now + error)
        await runtime.ask(actors.idempotency, sent.organization, sent)
        await skip(autojump_clock, DAY - SECOND)
        retry = replace(sent, id=b"1" * 30)
        assert await runtime.ask(actors.idempotency, sent.organization, retry) == sent.id
        [(_, event)] = (await acme.ask(id, Poll(acme, 1, SECOND, 0))).events
        assert parse_rfc_3339(json.loads(event)["time"]) == now + error
        await skip(autojump_clock, SECOND)
        assert (await acme.state(id)).lost == "retention"
