"""Tokens, and the notification API as the holder of one calls it."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import httpx

from tocsin.cli.admin.connection import DirectoryAdmin
from tocsin.wire.admin import PERMISSIONS, NewToken

ALL_BUT_ADMIN = tuple(name for name in PERMISSIONS if name != "admin")


def administer(data, *call, **details):
    """Call an admin route as a command with --data does. It may need a Trio run of its own."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(DirectoryAdmin(data, creates=True).call, *call, **details).result()


def issue_token(data, subject, org, allow=ALL_BUT_ADMIN, **details):
    terms = {"subject": subject, "organization": org, "permissions": ["access", *allow], **details}
    return administer(data, "POST", "/v1/admin/tokens", terms, reply=NewToken).token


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
