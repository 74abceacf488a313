"""Tocsin's requests as bytes, and the calls that set a measurement up and check it afterwards."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec

from bench.connection import Address, Response, ask_all
from bench.delivery import Received
from bench.errors import require
from bench.workload import EVENT_TYPE, SOURCE, chunks, resource
from tocsin.wire import notifications as wire


def all_results(status: int, count: int) -> bytes:
    """The reply to a batch of beats or acks in which every item got `status`."""
    return msgspec.json.encode(wire.Results([wire.Result(status)] * count))


def check_results(body: bytes, status: int, count: int) -> None:
    statuses = [item.status for item in msgspec.json.decode(body, type=wire.Results).results]
    require(statuses == [status] * count, f"expected {count} times {status}: {body[:300]!r}")


def decode_batch(body: bytes) -> wire.Batch:
    return msgspec.json.decode(body, type=wire.Batch)


@dataclass(frozen=True)
class Api:
    address: Address
    token: str
    organization: str
    source: str = SOURCE

    def request(
        self, method: str, target: str, body: object = None, idempotency_key: str | None = None
    ) -> bytes:
        """An authorized request; `body` is sent as JSON."""
        headers = {
            "Authorization": f"Bearer {self.token}",
            "X-EventCanon-Organization": self.organization,
        }
        if idempotency_key is not None:
            headers["Idempotency-Key"] = idempotency_key
        if body is None:
            return self.address.request(method, target, None, headers)
        headers["Content-Type"] = "application/json"
        return self.address.request(method, target, msgspec.json.encode(body), headers)

    def scope(self, channel: int) -> wire.Scope:
        return wire.Scope(self.source, self.organization, resource(channel))

    def beats(self, keys: Sequence[str]) -> bytes:
        return self.request("POST", "/v1/batch/beats", wire.BeatBatch(list(keys)))

    def publish(self, channel: int, idempotency_key: str, revision: int = 1) -> bytes:
        event = wire.Publish(self.scope(channel), EVENT_TYPE, resource(channel), str(revision))
        return self.request("POST", "/v1/events", event, idempotency_key)

    def publish_batch(self, channel: int, key_prefix: str, count: int) -> bytes:
        scope = self.scope(channel)
        events = [
            wire.KeyedPublish(scope, EVENT_TYPE, scope.resource, str(n), f"{key_prefix}-{n}")
            for n in range(count)
        ]
        return self.request("POST", "/v1/batch/events", wire.EventBatch(events))

    def get(self, subscription: wire.Subscription) -> bytes:
        return self.request("GET", f"/v1/subscriptions/{subscription.id}")

    def poll(self, subscription: wire.Subscription, query: str = "") -> bytes:
        return self.request("GET", f"/v1/subscriptions/{subscription.id}/events{query}")

    def ack(self, subscription: wire.Subscription, receipt: str) -> bytes:
        body = wire.Ack(subscription.epoch, receipt)
        return self.request("POST", f"/v1/subscriptions/{subscription.id}/acks", body)

    def ack_batch(self, subscription: wire.Subscription, receipts: list[str]) -> bytes:
        body = wire.AckBatch(subscription.epoch, receipts)
        return self.request("POST", f"/v1/subscriptions/{subscription.id}/acks/batch", body)

    def store_keys(self, keys: Sequence[str]) -> None:
        batches = list(chunks(keys, wire.MOST_BATCH_ITEMS))
        bodies = ask_all(self.address, map(self.beats, batches), 200, connections=4)
        for batch, body in zip(batches, bodies, strict=True):
            check_results(body, 200, len(batch))

    def subscribe(self, channels: Iterable[int]) -> list[wire.Subscription]:
        """A new subscription for each item; a channel may be named many times."""
        bodies = (wire.Subscribe(self.scope(channel)) for channel in channels)
        requests = (self.request("POST", "/v1/subscriptions", b, uuid.uuid4().hex) for b in bodies)
        replies = ask_all(self.address, requests, 201)
        return [msgspec.json.decode(reply, type=wire.Subscription) for reply in replies]

    def channel(self) -> "TocsinChannel":
        return TocsinChannel(self, self.subscribe([0])[0])

    def unsubscribe(self, subscriptions: Iterable[wire.Subscription]) -> None:
        requests = (self.request("DELETE", f"/v1/subscriptions/{s.id}") for s in subscriptions)
        ask_all(self.address, requests, 204)

    def events_owed(self) -> int:
        """Events not yet acknowledged, over all subscriptions; none may have lost any."""
        body = self.address.ask(self.request("GET", "/v1/inspection")).expect(200)
        channels = msgspec.json.decode(body, type=wire.Inspection).channels
        listeners = [listener for channel in channels for listener in channel.listeners]
        for listener in listeners:
            live = listener.health in ("ready", "reconciling")
            require(live, f"a subscription is {listener.health}; shorter runs hold fewer events")
        return sum(int(it.pending or 0) + int(it.unacknowledged or 0) for it in listeners)


class TocsinChannel:
    published = (201,)

    def __init__(self, api: Api, subscription: wire.Subscription, number: int = 0) -> None:
        self._api, self._subscription, self._number = api, subscription, number
        self._poll = api.poll(subscription)
        self.publish_address = self.poll_address = api.address

    def publish(self, revision: int) -> bytes:
        return self._api.publish(self._number, uuid.uuid4().hex, revision)

    def poll(self) -> bytes:
        return self._poll

    def receive(self, response: Response) -> Received:
        deliveries = decode_batch(response.expect(200)).deliveries
        return Received(
            [int(delivery.event.data.revision) for delivery in deliveries],
            [self._api.ack(self._subscription, delivery.receipt) for delivery in deliveries],
        )

    def check_ack(self, response: Response) -> None:
        response.expect(204)
