"""The subscription routes, one function each. `listen` puts them together."""

import hashlib
from types import NoneType
from urllib.parse import quote

import msgspec

from tocsin.client.calls.caller import Caller
from tocsin.client.errors import IgnoreRefusal
from tocsin.client.settings import Duration, whole_seconds
from tocsin.wire.fleets import (
    ListenerHealth,
    Listeners,
    Partners,
    Polled,
    PollResult,
    PollResults,
    Polls,
)
from tocsin.wire.notifications import Batch, Epoch, Inspection, Scope, Subscribe, Subscription


async def subscribe(
    caller: Caller, scope: Scope, name: str, *, ttl: Duration | None = None
) -> Subscription:
    """The caller's subscription of that name to the scope, as it stands; created if need be.

    With a `ttl`, the server removes it once it has been unused that long; 0 takes that away.
    """
    identity = [scope.source, scope.owner_organization, scope.resource, name]
    headers = {"Idempotency-Key": hashlib.sha256(msgspec.json.encode(identity)).hexdigest()}
    query = {"ttl": whole_seconds(ttl)}
    return await caller.call(
        "POST", "/v1/subscriptions", Subscription, Subscribe(scope), query=query, headers=headers
    )


async def unsubscribe(caller: Caller, subscription_id: str) -> None:
    """Delete a subscription and its backlog, if the caller has one with that id."""
    with IgnoreRefusal("subscription_not_found"):
        await caller.call("DELETE", _path(subscription_id), NoneType)


async def inspect(caller: Caller) -> Inspection:
    """The organization's channels, and their listeners' health and backlog."""
    return await caller.call("GET", "/v1/inspection", Inspection)


async def listeners(
    caller: Caller, *, health: ListenerHealth | None = None, limit: int = 100, offset: int = 0
) -> Listeners:
    """A summary of the organization's listeners, and a page with those furthest behind first."""
    query = {"health": health, "limit": limit, "offset": offset}
    return await caller.call("GET", "/v1/listeners", Listeners, query=query)


async def partners(caller: Caller, *, limit: int = 100, offset: int = 0) -> Partners:
    """The other organizations that listen to this one's channels."""
    return await caller.call(
        "GET", "/v1/partners", Partners, query={"limit": limit, "offset": offset}
    )


async def read(caller: Caller, subscription: Subscription) -> Subscription:
    return await caller.call("GET", _path(subscription.id), Subscription)


async def reset(caller: Caller, subscription: Subscription) -> Subscription:
    return await _post_epoch(caller, subscription, "reset")


async def reconciled(caller: Caller, subscription: Subscription) -> Subscription:
    return await _post_epoch(caller, subscription, "reconciled")


async def peek(caller: Caller, subscription: Subscription) -> Batch:
    """Poll a channel that has no events. Unlike `read`, that keeps the `ttl` from running out."""
    return await caller.call("GET", f"{_path(subscription.id)}/events", Batch, query={"wait": 0})


async def poll(
    caller: Caller, parts: list[Polled], *, most: int = 0, wait: int = 0, lease: int | None = None
) -> list[PollResult]:
    """Send the parts' acks and nacks, and take up to `most` events."""
    query = {"max": most, "wait": wait, "lease": lease}
    reply = await caller.call(
        "POST", "/v1/batch/polls", PollResults, Polls(parts), query=query, wait=wait
    )
    return reply.results


async def _post_epoch(caller: Caller, subscription: Subscription, action: str) -> Subscription:
    path = f"{_path(subscription.id)}/{action}"
    return await caller.call("POST", path, Subscription, Epoch(subscription.epoch))


def _path(subscription_id: str) -> str:
    return f"/v1/subscriptions/{quote(subscription_id, safe='')}"
