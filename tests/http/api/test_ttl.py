"""Subscriptions that go once they are unused."""

import pytest

from tests.support.accounts import any_scope
from tests.support.calls import User, body, refusal, skip
from tests.support.in_process import running_server


async def subscribe(user, ttl, scope=None, status=201, **details):
    params = {} if ttl is None else {"ttl": ttl}
    return body(await user.subscribe(scope or any_scope(), params=params, **details), status)


async def exists(user, subscription):
    return (await user.call("GET", subscription)).status_code == 200


async def test_it_goes_once_unused_and_each_use_puts_that_off(acme, mock_clock):
    used, unused, lasting = [await subscribe(acme, ttl) for ttl in (600, "10 min", None)]
    await skip(mock_clock, 599)
    used = body(await acme.send_epoch(used, "/reset"))
    assert await exists(acme, unused)
    await skip(mock_clock, 599)
    await acme.poll_many(lasting, used, wait=0)
    await skip(mock_clock, 599)
    assert [await exists(acme, each) for each in (used, unused)] == [True, False]
    for _ in range(2):
        await skip(mock_clock, 301)
    assert [await exists(acme, each) for each in (used, lasting)] == [False, True]


@pytest.mark.parametrize("many", [False, True])
async def test_a_waiting_poll_is_use_until_its_client_leaves(acme, nursery, mock_clock, many):
    subscription = await subscribe(acme, 2)
    polled = [await acme.subscription(), subscription] if many else subscription
    parked = await acme.park(nursery, polled, wait=60)
    for _ in range(42):
        await skip(mock_clock, 0.25)
    assert not parked.answered.is_set()
    parked.scope.cancel()
    for left in range(12, 0, -1):
        assert left < 4 or await exists(acme, subscription)
        await skip(mock_clock, 0.25)
    assert not await exists(acme, subscription)


async def test_a_stop_or_a_stall_of_the_server_is_not_disuse(tmp_path, mock_clock, nursery):
    async with running_server(tmp_path) as server:
        subscription = await subscribe(User(server.account()), 2)
    mock_clock.jump(3600)
    async with running_server(tmp_path) as server:
        acme = User(server.account())
        nursery.start_soon(server.lane.api.actors.runtime.hearing.watch_for_stalls)
        for seconds in [0.25] * 8 + [3600] + [0.25] * 8:
            await skip(mock_clock, seconds)
        assert await exists(acme, subscription)
        for _ in range(5):
            await skip(mock_clock, 0.25)
        assert not await exists(acme, subscription)


async def test_nor_is_a_broker_that_is_out_of_reach(server, acme, mock_clock):
    subscription = await subscribe(acme, 1)
    server.lane.api.actors.subscriptions.outage = "the broker cannot be reached"
    for _ in range(20):
        await skip(mock_clock, 0.25)
    [result] = body(await acme.poll_many(subscription))["results"]
    assert (result["status"], result["error"].partition(":")[0]) == (503, "log_unavailable")


async def test_a_repeat_sets_it_only_if_it_gives_one(acme):
    scope = any_scope()
    await subscribe(acme, None, scope, key="mine")
    for ttl, expected in [("1h30m", 5400), (None, 5400), (5, 5), (0, None)]:
        await subscribe(acme, ttl, scope, 200, key="mine")
        [listener] = body(await acme.request("GET", "/v1/listeners"))["listeners"]
        assert listener["ttl"] == expected


async def test_a_bad_one_is_refused(acme):
    for ttl in ("", "-1", "0.5", "soon", "3M", 2**31, [1, 2]):
        reply = await acme.subscribe(any_scope(), params={"ttl": ttl})
        assert refusal(reply) == (400, "parameter_invalid"), ttl
    assert await acme.channels() == []
