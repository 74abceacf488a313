"""The subscription routes, one function each. `listen` puts them together."""

import hashlib
from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from tocsin.client.errors import Refused, is_transient
from tocsin.client.session import Session, decode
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


async def subscribe(session: Session, scope: Scope, name: str) -> Subscription:
    """The caller's subscription of that name to the scope, as it stands; created if need be."""
    identity = [scope.source, scope.owner_organization, scope.resource, name]
    key = hashlib.sha256(msgspec.json.encode(identity)).hexdigest()
    response = await session.call(
        "POST", "/v1/subscriptions", Subscribe(scope), idempotency_key=key
    )
    return decode(response, Subscription)


async def unsubscribe(session: Session, subscription_id: str) -> None:
    """Delete a subscription and its backlog, if the caller has one with that id."""
    try:
        await session.call("DELETE", _path(subscription_id))
    except Refused as error:
        if error.status != 404:
            raise


async def inspect(session: Session) -> Inspection:
    """The organization's channels, and their listeners' health and backlog."""
    return decode(await session.call("GET", "/v1/inspection"), Inspection)


async def read(session: Session, subscription: Subscription) -> Subscription:
    return decode(await session.call("GET", _path(subscription.id)), Subscription)


async def reset(session: Session, subscription: Subscription) -> Subscription:
    return await _post_epoch(session, subscription, "reset")


async def reconciled(session: Session, subscription: Subscription) -> Subscription:
    return await _post_epoch(session, subscription, "reconciled")


async def poll(
    session: Session, subscription: Subscription, *, most: int, wait: int, lease: int
) -> Batch:
    path = f"{_path(subscription.id)}/events"
    query = {"max": most, "wait": wait, "lease": lease}
    return decode(await session.call("GET", path, query=query, wait=wait), Batch)


def following(subscription: Subscription, batch: Batch) -> Subscription:
    """The subscription as a poll found it: another replica may have reset it."""
    return msgspec.structs.replace(
        subscription, epoch=batch.epoch, reconciliation_required=batch.reconciliation_required
    )


async def acknowledge(
    session: Session, subscription: Subscription, deliveries: Sequence[Delivery]
) -> None:
    body = AckBatch(subscription.epoch, [delivery.receipt for delivery in deliveries])

    async def attempt() -> None:
        response = await session.call("POST", f"{_path(subscription.id)}/acks/batch", body)
        for result in decode(response, Results).results:
            if is_transient(result.status):
                raise Refused(result.status, str(result.error))

    if deliveries:
        await session.retrying(attempt)


async def _post_epoch(session: Session, subscription: Subscription, action: str) -> Subscription:
    path = f"{_path(subscription.id)}/{action}"
    return decode(await session.call("POST", path, Epoch(subscription.epoch)), Subscription)


def _path(subscription_id: str) -> str:
    return f"/v1/subscriptions/{quote(subscription_id, safe='')}"
