"""What an organization sees of its channels and listeners."""

from tests.support.accounts import any_scope
from tests.support.calls import User, body, skip
from tests.support.in_process import running_server
from tocsin.actors.limits import Limits


async def listener(user, *names):
    [channel] = await user.channels()
    [found] = channel["listeners"]
    return [found[name] for name in names]


async def test_the_whole_report(server, acme, mock_clock):
    subscription = await User(server.account("cache")).subscription()
    await User(server.account(org="other")).subscription(events=1)
    assert (await acme.channels())[0]["last_published"] is None
    await skip(mock_clock, 2)
    await acme.publish(subscription["scope"])
    await skip(mock_clock, 3)
    expected = {
        "id": subscription["id"],
        "subject": "cache",
        "health": "reconciling",
        "receiving": False,
        "last_activity": "2030-01-01T00:00:00.000Z",
        "pending": "1",
        "unacknowledged": "0",
        "redelivered": "0",
    }
    assert body(await acme.request("GET", "/v1/inspection")) == {
        "organization": "acme",
        "observed_at": "2030-01-01T00:00:05.000Z",
        "retention_seconds": 86_400,
        "channels": [
            {
                "scope": subscription["scope"],
                "first_seen": "2030-01-01T00:00:00.000Z",
                "last_published": "2030-01-01T00:00:02.000Z",
                "listeners": [expected],
            }
        ],
    }


async def test_the_counts_follow_each_event(acme, mock_clock):
    counts = "pending", "unacknowledged", "redelivered"
    subscription = await acme.subscription(events=5)
    first, *_ = await acme.deliveries(subscription, max=3)
    assert await listener(acme, *counts) == ["2", "3", "0"]
    for _ in range(2):
        await skip(mock_clock, 30)
        await acme.deliveries(subscription, max=2)
        assert await listener(acme, *counts) == ["2", "3", "2"]
    await acme.ack(subscription, first)
    assert await listener(acme, *counts) == ["2", "2", "1"]


async def test_health_and_receiving(server, acme, nursery, mock_clock):
    subscription = await acme.subscription()
    await acme.send_epoch(subscription, "/reconciled")
    await skip(mock_clock, 7)
    parked = await acme.park(nursery, subscription)
    found = await listener(acme, "health", "receiving", "last_activity")
    assert found == ["ready", True, "2030-01-01T00:00:07.000Z"]
    await acme.publish(subscription["scope"])
    await parked.reply()
    assert await listener(acme, "receiving") == [False]
    await skip(mock_clock, 86_400)
    found = await listener(acme, "health", "pending", "unacknowledged")
    assert found == ["reset_required", "0", "0"]


async def test_channels_without_listeners_are_the_latest_within_retention(tmp_path, mock_clock):
    async with running_server(tmp_path, limits=Limits(max_idle_channels=2)) as server:
        acme, idle = User(server.account()), [any_scope() for _ in range(3)]
        heard = (await acme.subscription())["scope"]
        for scope in idle:
            await skip(mock_clock, 1)
            await acme.publish(scope)
        assert [each["scope"] for each in await acme.channels()] == [heard, idle[2], idle[1]]
        await skip(mock_clock, 86_399)
        assert [each["scope"] for each in await acme.channels()] == [heard, idle[2]]
