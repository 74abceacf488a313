"""The notification API as an async test calls it, on a server in the test's own Trio run."""

import re

import pytest
import trio
import trio.testing

from tests.support.accounts import any_scope, change
from tests.support.in_process import running_server


@pytest.fixture
async def server(tmp_path):
    """Its clock is a mock one if the test itself asks for `mock_clock`."""
    async with running_server(tmp_path) as running:
        yield running


@pytest.fixture
async def acme(server):
    return User(server.account())


@pytest.fixture
async def admin(server):
    return admin_of(server)


def admin_of(server):
    """Calls the routes under /v1/admin."""
    headers = {"Authorization": f"Bearer {server.account('root', 'ops', ['admin']).token}"}
    return lambda method, path, json=None: server.http.request(
        method, f"/v1/admin{path}", json=json, headers=headers
    )


async def grant_to_partner(admin):
    terms = {"owner": "acme", "to": "partner", "source": "shop", "permissions": ["subscribe"]}
    return body(await admin("POST", "/grants", terms), 201)["id"]


async def skip(clock, seconds):
    await trio.testing.wait_all_tasks_blocked()
    clock.jump(seconds)
    await trio.testing.wait_all_tasks_blocked()


def refusal(reply):
    """The status and the stable code of an error, which must be in the one form they all have."""
    assert reply.headers["content-type"] == "application/json", reply.text
    [(name, text)] = reply.json().items()
    assert name == "error" and re.fullmatch(r"[a-z_]+: .{10,400}", text), text
    assert ("www-authenticate" in reply.headers) == (reply.status_code == 401)
    assert ("retry-after" in reply.headers) == (reply.status_code in (429, 503))
    return reply.status_code, text.partition(":")[0]


def body(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json()


class User:
    """Methods named for a verb give the reply; `subscription` and `deliveries` expect success."""

    def __init__(self, account):
        self.account, self.request = account, account.request

    def publish(self, scope, revision=1, **details):
        return self.request("POST", "/v1/events", change(scope, revision), **details)

    def subscribe(self, scope, **details):
        return self.request("POST", "/v1/subscriptions", {"scope": scope}, **details)

    def call(self, method, subscription, tail="", json=None, **details):
        path = f"/v1/subscriptions/{subscription['id']}{tail}"
        return self.request(method, path, json, **details)

    def poll(self, subscription, **options):
        return self.call("GET", subscription, "/events", params=options)

    def send_epoch(self, subscription, tail, **more):
        return self.call("POST", subscription, tail, {"epoch": subscription["epoch"], **more})

    def ack(self, subscription, delivery):
        return self.send_epoch(subscription, "/acks", receipt=delivery["receipt"])

    async def subscription(self, scope=None, events=0):
        """A new one, with this many events waiting, whose revisions count from 0."""
        made = body(await self.subscribe(scope or any_scope(self.account.org)), 201)
        for revision in range(events):
            body(await self.publish(made["scope"], revision), 201)
        return made

    async def deliveries(self, subscription, **options):
        return body(await self.poll(subscription, wait=0, **options))["deliveries"]

    async def revisions(self, subscription, **options):
        return revisions(await self.deliveries(subscription, **options))

    def poll_many(self, *parts, **options):
        """Each part is a subscription, perhaps with `acks` and `nacks` added."""
        fields = "id", "epoch", "acks", "nacks"
        polled = [{name: part[name] for name in fields if name in part} for part in parts]
        return self.request("POST", "/v1/batch/polls", {"subscriptions": polled}, params=options)

    async def channels(self):
        return body(await self.request("GET", "/v1/inspection"))["channels"]

    async def park(self, nursery, subscription, **options):
        """Start a poll, of one subscription or of a list, and let it wait."""
        parked = Parked()
        if isinstance(subscription, list):
            nursery.start_soon(parked.run, self.poll_many(*subscription, **options))
        else:
            nursery.start_soon(parked.run, self.poll(subscription, **options))
        await trio.testing.wait_all_tasks_blocked()
        return parked


class Parked:
    def __init__(self):
        self.answered, self.scope = trio.Event(), trio.CancelScope()

    async def run(self, call):
        with self.scope:
            self._reply = await call
            self.answered.set()

    async def reply(self):
        await self.answered.wait()
        return self._reply


def revisions(deliveries):
    return [int(each["event"]["data"]["revision"]) for each in deliveries]
