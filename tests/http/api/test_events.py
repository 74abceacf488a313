"""Publishing: what subscribers get, and what a retry does."""

import re

import trio

from tests.support.accounts import any_resource, any_scope, change
from tests.support.calls import User, body, refusal, skip
from tests.support.in_process import running_server
from tocsin.actors.limits import Limits


async def test_an_event_is_a_cloud_event_with_the_time_it_was_accepted(tmp_path, mock_clock):
    async with running_server(tmp_path, issuer="https://id.example") as server:
        reader, writer = User(server.account("cache")), User(server.account("orders"))
        subscription = await reader.subscription()
        scope = subscription["scope"]
        await skip(mock_clock, 1.25)
        id = body(await writer.publish(scope, "007"), 201)["id"]
        await skip(mock_clock, 10)
        [delivery] = await reader.deliveries(subscription)
    assert re.fullmatch("evt_[0-9]{30}", id) and re.fullmatch("edlv_[0-9]{30}", delivery["receipt"])
    assert delivery["event"] == {
        "specversion": "1.0",
        "id": id,
        "source": "shop",
        "type": "order.paid",
        "subject": scope["resource"],
        "time": "2030-01-01T00:00:01.250Z",
        "datacontenttype": "application/json",
        "ownerissuer": "https://id.example",
        "ownerorg": "acme",
        "actingorg": "acme",
        "data": {"resource": "order_" + "4" * 30, "revision": "007", "publisher": "orders"},
    }


async def test_a_revision_fits_64_bits(acme):
    subscription = await acme.subscription()
    assert refusal(await acme.publish(subscription["scope"], 2**64)) == (400, "value_invalid")
    await acme.publish(subscription["scope"], 2**64 - 1)
    assert await acme.revisions(subscription) == [2**64 - 1]


async def test_only_later_events_of_the_very_scope_are_delivered(acme):
    earlier = await acme.subscription(events=1)
    scope = earlier["scope"]
    later = await acme.subscription(scope)
    body(await acme.publish({**scope, "source": "shop-2"}, 1), 201)
    body(await acme.publish({**scope, "resource": any_resource("store")}, 2), 201)
    await acme.publish(scope, 3)
    assert (await acme.revisions(earlier), await acme.revisions(later)) == ([0, 3], [3])


async def test_retries_at_once_and_after_a_restart_make_one_event(tmp_path):
    ids = []

    async def publish(scope):
        ids.append(body(await acme.publish(scope, key="k"), 201)["id"])

    async with running_server(tmp_path) as server, trio.open_nursery() as nursery:
        acme = User(server.account())
        subscription = await acme.subscription()
        for _ in range(5):
            nursery.start_soon(publish, subscription["scope"])
    async with running_server(tmp_path) as server:
        acme = User(server.account())  # another token of the same subject
        await publish(dict(reversed(subscription["scope"].items())))
        delivered = [each["event"]["id"] for each in await acme.deliveries(subscription)]
    assert len(delivered) == 1 and ids == delivered * 6


async def test_a_key_used_with_another_body_is_a_conflict(acme):
    subscription = await acme.subscription()
    first = change(subscription["scope"])
    await acme.request("POST", "/v1/events", first, "k")
    others = {"scope": any_scope(), "event_type": "x", "affected_resource": any_resource()}
    for name, value in {**others, "revision": "01"}.items():
        reply = await acme.request("POST", "/v1/events", {**first, name: value}, "k")
        assert refusal(reply) == (409, "idempotency_conflict")
    assert await acme.revisions(subscription) == [1]


async def test_keys_are_apart_by_subject_organization_and_operation(server):
    for subject, org in [("a", "bc"), ("ab", "c"), ("a", "c")]:
        user, scope = User(server.account(subject, org)), any_scope(org)
        body(await user.subscribe(scope, key="k"), 201)
        body(await user.publish(scope, key="k"), 201)


async def test_a_refused_publish_does_not_use_up_its_key(acme):
    assert (await acme.publish(any_scope("other"), key="k")).status_code == 403
    body(await acme.publish(any_scope(), key="k"), 201)


async def test_the_rate_limit_is_for_each_organization_and_spares_retries(tmp_path, mock_clock):
    async with running_server(tmp_path, limits=Limits(publish_rate=2)) as server:
        acme, other, scope = User(server.account()), User(server.account(org="b")), any_scope()
        first = body(await acme.publish(scope, key="k"), 201)
        body(await acme.publish(scope), 201)
        assert refusal(await acme.publish(scope)) == (429, "rate_limit")
        assert body(await acme.publish(scope, key="k"), 201) == first
        assert (await acme.publish(scope, 2, key="k")).status_code == 409
        body(await other.publish(any_scope("b")), 201)
        await skip(mock_clock, 0.5)
        assert [(await acme.publish(scope)).status_code for _ in range(2)] == [201, 429]
