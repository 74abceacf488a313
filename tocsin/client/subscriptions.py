"""The subscription routes, one function each. `listen` puts them together."""

import hashlib
from collections.abc import Sequence
from types import NoneType
from urllib.parse import quote

import msgspec

from tocsin.client.caller import Caller
from tocsin.client.errors import Refused, is_transient
from tocsin.wire.notifications import (
    AckBatch,
    Batch,
    Delivery,
    Epoch,
    Inspection,
    Results,
    Scope,
    Subscribe,
    Subscription,
)


async def subscribe(caller: Caller, scope: Scope, name: str) -> Subscription:
    """The caller's subscription of that name to the scope, as it stands; created if need be."""
    identity = [scope.source, scope.owner_organization, scope.resource, name]
    key = hashlib.sha256(msgspec.json.encode(identity)).hexdigest()
    return await caller.call(
        "POST", "/v1/subscriptions", Subscription, Subscribe(scope), idempotency_key=key
    )


async def unsubscribe(caller: Caller, subscription_id: str) -> None:
    """Delete a subscription and its backlog, if the caller has one with that id."""
    try:
        await caller.call("DELETE", _path(subscription_id), NoneType)
    except Refused as error:
        if error.code != "subscription_not_found":
            raise


async def inspect(caller: Caller) -> Inspection:
    """The organization's channels, and their listeners' health and backlog."""
    return await caller.call("GET", "/v1/inspection", Inspection)


async def read(caller: Caller, subscription: Subscription) -> Subscription:
    return await caller.call("GET", _path(subscription.id), Subscription)


async def reset(caller: Caller, subscription: Subscription) -> Subscription:
    return await _post_epoch(caller, subscription, "reset")


async def reconciled(caller: Caller, subscription: Subscription) -> Subscription:
    return await _post_epoch(caller, subscription, "reconciled")


async def poll(
    caller: Caller, subscription: Subscription, *, most: int, wait: int, lease: int
) -> Batch:
    path = f"{_path(subscription.id)}/events"
    query = {"max": most, "wait": wait, "lease": lease}
    return await caller.call("GET", path, Batch, query=query, wait=wait)


def following(subscription: Subscription, batch: Batch) -> Subscription:
    """The subscription as a poll found it: another replica may have reset it."""
    return msgspec.structs.replace(
        subscription, epoch=batch.epoch, reconciliation_required=batch.reconciliation_required
    )


async def acknowledge(
    caller: Caller, subscription: Subscription, deliveries: Sequence[Delivery]
) -> None:
    body = AckBatch(subscription.epoch, [delivery.receipt for delivery in deliveries])

    async def attempt() -> None:
        reply = await caller.call("POST", f"{_path(subscription.id)}/acks/batch", Results, body)
        for result in reply.results:
            if is_transient(result.status):
                raise Refused(result.status, str(result.error))

    if deliveries:
        await caller.retrying(attempt)


async def _post_epoch(caller: Caller, subscription: Subscription, action: str) -> Subscription:
    path = f"{_path(subscription.id)}/{action}"
    return await caller.call("POST", path, Subscription, Epoch(subscription.epoch))


def _path(subscription_id: str) -> str:
    return f"/v1/subscriptions/{quote(subscription_id, safe='')}"
