"""Tokens, and the notification API as the holder of one calls it."""

import secrets
import time
from dataclasses import dataclass

import httpx

from tocsin.http.access.records import PERMISSIONS, access_register


def issue_token(data, subject, org, allow=PERMISSIONS, **details):
    with access_register(data).editing() as records:
        return records.issue(subject, org, allow, int(time.time() * 1000), **details)


def any_resource(prefix="order"):
    return f"{prefix}_{secrets.randbelow(10**30):030}"


def any_scope(org="acme", source="shop"):
    return {"source": source, "owner_organization": org, "resource": any_resource("store")}


def change(scope, revision=1):
    """The body of a publish."""
    affected = "order_" + "4" * 30
    return {
        "scope": scope,
        "event_type": "order.paid",
        "affected_resource": affected,
        "revision": str(revision),
    }


@dataclass
class Account:
    """With an `httpx.AsyncClient`, `request` is the only method to use, and is awaited."""

    http: httpx.Client
    token: str
    org: str

    @property
    def headers(self):
        return {
            "Authorization": f"Bearer {self.token}",
            "X-EventCanon-Organization": self.org.encode(),
        }

    def request(self, method, path, json=None, key=None, headers=(), **details):
        fields = {**self.headers, "Idempotency-Key": key or secrets.token_hex(8), **dict(headers)}
        fields = {name: value for name, value in fields.items() if value is not None}
        return self.http.request(method, path, json=json, headers=fields, **details)

    def expect(self, status, *request, **details):
        """The reply's JSON, if it has any."""
        reply = self.request(*request, **details)
        assert reply.status_code == status, reply.text
        return reply.json() if reply.content else None

    def publish(self, scope, revision=1, key=None):
        return self.expect(201, "POST", "/v1/events", change(scope, revision), key)["id"]

    def subscribe(self, scope):
        return self.expect(201, "POST", "/v1/subscriptions", {"scope": scope})

    def describe(self, subscription):
        return self.expect(200, "GET", f"/v1/subscriptions/{subscription['id']}")

    def poll(self, subscription, wait=0, **options):
        path = f"/v1/subscriptions/{subscription['id']}/events"
        return self.expect(200, "GET", path, params={"wait": wait, **options})["deliveries"]

    def ack(self, subscription, delivery):
        body = {"epoch": subscription["epoch"], "receipt": delivery["receipt"]}
        self.expect(204, "POST", f"/v1/subscriptions/{subscription['id']}/acks", body)

    def take_all(self, subscription):
        """Every event that is ready now, acknowledged."""
        events = []
        while deliveries := self.poll(subscription):
            for delivery in deliveries:
                self.ack(subscription, delivery)
            events += [delivery["event"] for delivery in deliveries]
        return events
