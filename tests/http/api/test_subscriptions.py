"""A subscription's life: its epochs and its two flags."""

import pytest

from tests.support.accounts import any_scope
from tests.support.calls import User, body, refusal, skip
from tests.support.in_process import running_server
from tocsin.actors.limits import Limits


def flags(subscription):
    return subscription["reconciliation_required"], subscription["reset_required"]


async def test_events_flow_while_reconciling_and_reconciled_can_be_repeated(acme):
    subscription = await acme.subscription(events=1)
    assert flags(subscription) == (True, False)
    batch = body(await acme.poll(subscription))
    assert batch["reconciliation_required"] and len(batch["deliveries"]) == 1
    for _ in range(2):
        reconciled = body(await acme.send_epoch(subscription, "/reconciled"))
        assert reconciled == {**subscription, "reconciliation_required": False}
    assert body(await acme.call("GET", subscription)) == reconciled
    assert not body(await acme.poll(subscription, wait=0))["reconciliation_required"]


async def test_a_retry_gives_the_current_state_until_the_subscription_is_deleted(tmp_path):
    scope = any_scope()
    async with running_server(tmp_path) as server:
        acme = User(server.account())
        first = body(await acme.subscribe(scope, key="k"), 201)
        current = body(await acme.send_epoch(first, "/reset"))
    async with running_server(tmp_path) as server:
        acme = User(server.account())
        assert body(await acme.subscribe(scope, key="k"), 200) == current
        assert refusal(await acme.subscribe(any_scope(), key="k")) == (409, "idempotency_conflict")
        assert (await acme.call("DELETE", first)).status_code == 204
        assert refusal(await acme.call("DELETE", first)) == (404, "subscription_not_found")
        assert body(await acme.subscribe(scope, key="k"), 201)["id"] != first["id"]


async def test_a_reset_drops_the_backlog_and_the_receipts_and_ends_the_epoch(acme):
    old = await acme.subscription(events=2)
    await acme.send_epoch(old, "/reconciled")
    [delivery] = await acme.deliveries(old, max=1)
    new = body(await acme.send_epoch(old, "/reset"))
    assert new["epoch"] != old["epoch"] and {**new, "epoch": old["epoch"]} == old
    assert refusal(await acme.ack(new, delivery)) == (404, "receipt_not_found")
    assert refusal(await acme.ack(old, delivery)) == (409, "stale_epoch")
    for tail in ("/reset", "/reconciled"):
        assert refusal(await acme.send_epoch(old, tail)) == (409, "stale_epoch")
    await acme.publish(new["scope"], 9)
    assert await acme.revisions(new) == [9]


@pytest.mark.parametrize("cause", ["backlog", "retention"])
async def test_a_loss_requires_a_reset_and_lasts_until_one(tmp_path, mock_clock, cause):
    async with running_server(tmp_path, limits=Limits(max_backlog=2)) as server:
        acme = User(server.account())
        subscription, quiet = await acme.subscription(events=2), await acme.subscription()
        await acme.send_epoch(subscription, "/reconciled")
        [delivery] = await acme.deliveries(subscription, max=1)
        await skip(mock_clock, 86_399)
        assert flags(body(await acme.call("GET", subscription))) == (False, False)
        await (acme.publish(subscription["scope"]) if cause == "backlog" else skip(mock_clock, 1))
    async with running_server(tmp_path) as server:
        acme = User(server.account())
        assert body(await acme.call("GET", quiet)) == quiet
        lost = body(await acme.call("GET", subscription))
        assert lost == {**subscription, "reset_required": True}
        assert refusal(await acme.poll(lost)) == (409, "reset_required")
        assert refusal(await acme.ack(lost, delivery)) == (409, "reset_required")
        assert refusal(await acme.send_epoch(lost, "/reconciled")) == (409, "reset_required")
        await acme.publish(lost["scope"], 7)
        fresh = body(await acme.send_epoch(lost, "/reset"))
        await acme.publish(lost["scope"], 8)
        assert (flags(fresh), await acme.revisions(fresh)) == ((True, False), [8])


async def test_a_retry_is_answered_at_the_limit_of_subscriptions(tmp_path):
    async with running_server(tmp_path, limits=Limits(max_subscriptions=1)) as server:
        acme, scope = User(server.account()), any_scope()
        first = body(await acme.subscribe(scope, key="k"), 201)
        assert refusal(await acme.subscribe(scope)) == (429, "subscription_limit")
        assert body(await acme.subscribe(scope, key="k")) == first
