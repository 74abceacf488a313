"""A real broker as its operator handles it, and servers on it inside a test's own Trio run."""

import asyncio
import json
import secrets
import shutil
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager

import nats
import pytest
import trio

from tests.support.accounts import Account, any_scope, change
from tests.support.in_process import running_server
from tests.support.processes import Broker, unused_port, wait_until
from tocsin.actors.limits import Limits
from tocsin.persistence.jetstream.settings import BrokerSettings, parse_addresses

SCOPE = any_scope()


@pytest.fixture(scope="module")
def shared_broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture
def stream(shared_broker):
    """A stream of the test's own, on a broker that it must not disturb."""
    return Stream(shared_broker)


@pytest.fixture
def lone_stream(tmp_path):
    with Broker(tmp_path / "broker") as broker:
        yield Stream(broker)


class Stream:
    """It need not exist yet."""

    def __init__(self, broker, name=None):
        self.broker, self.name = broker, name or f"T{secrets.token_hex(4)}"
        self.subject = f"tocsin.{self.name}"

    def settings(self, url=None, **more):
        more = {"max_bytes": 2**26, **more}
        return BrokerSettings(parse_addresses(url or self.broker.url), self.name, **more)

    def request(self, subject, body):
        async def ask():
            async with await nats.connect(self.broker.url, allow_reconnect=False) as client:
                return json.loads((await client.request(subject, body, timeout=10)).data)

        answer = asyncio.run(ask())
        assert "error" not in answer, answer
        return answer

    def api(self, operation, suffix="", **request):
        body = json.dumps(request).encode() if request else b""
        return self.request(f"$JS.API.{operation}.{self.name}{suffix}", body)

    def create(self, **config):
        safe = {"name": self.name, "subjects": [self.subject], "discard": "new"}
        return self.api("STREAM.CREATE", **safe | config)["config"]

    def info(self):
        return self.api("STREAM.INFO")

    def append(self, payload):
        return self.request(self.subject, payload)["seq"]

    def copy(self):
        """Stop the broker, copy its files and start it again; give what puts the copy back."""
        broker = self.broker
        broker.stop()
        copy = shutil.copytree(broker.store, broker.store.with_name(secrets.token_hex(4)))
        broker.start()

        def put_back():
            broker.kill()
            shutil.rmtree(broker.store)
            shutil.copytree(copy, broker.store)
            broker.start()

        return put_back


@contextmanager
def cluster(folder):
    ports = [unused_port() for _ in range(3)]
    routes = ",".join(f"nats://127.0.0.1:{port}" for port in ports)
    with ExitStack() as stack:
        brokers = {
            f"n{port}": stack.enter_context(
                Broker(
                    folder / f"n{port}",
                    *("--name", f"n{port}", "--cluster_name", "test", "--routes", routes),
                    *("--cluster", f"nats://127.0.0.1:{port}"),
                )
            )
            for port in ports
        }
        wait_until(lambda: any("metadata leader" in each.log() for each in brokers.values()), 60)
        yield brokers


async def until(condition, seconds=30):
    """The limit only ends a hang. It is on the real clock, which a test's jumps leave alone."""
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, f"still false after {seconds} s"
        await trio.sleep(0.01)


class Node:
    """One server, and one user who deals in one scope."""

    def __init__(self, running):
        self.actors, self.http = running.lane.api.actors, running.http
        self.account: Account = running.account()
        self.request = self.account.request

    def statistics(self):
        return self.actors.jetstream.statistics()

    async def ready(self):
        await until(lambda: self.actors.subscriptions.outage is None)

    async def cut_off(self):
        await until(lambda: self.actors.subscriptions.outage is not None)

    async def expect(self, status, *request, **details):
        reply = await self.request(*request, **details)
        assert reply.status_code == status, reply.text
        return reply.json() if reply.content else None

    async def publish(self, revision, key=None, status=201):
        return await self.expect(status, "POST", "/v1/events", change(SCOPE, revision), key)

    async def publish_all(self, revisions, keys=None, status=200):
        keys = keys or [secrets.token_hex(8) for _ in revisions]
        events = [
            {"idempotency_key": key, **change(SCOPE, revision)}
            for key, revision in zip(keys, revisions, strict=True)
        ]
        reply = await self.expect(status, "POST", "/v1/batch/events", {"events": events})
        return reply.get("results")

    async def subscribe(self, scope=SCOPE, status=201):
        return await self.expect(status, "POST", "/v1/subscriptions", {"scope": scope})

    async def call(self, subscription, method, tail="", body=None, status=200):
        return await self.expect(
            status, method, f"/v1/subscriptions/{subscription['id']}{tail}", body
        )

    async def reset(self, subscription, status=200):
        body = {"epoch": subscription["epoch"]}
        return await self.call(subscription, "POST", "/reset", body, status)

    async def take(self, subscription):
        """The revisions of all that has been published anywhere and is owed, acknowledged."""
        await self.actors.log.catch_up()
        revisions, epoch = [], subscription["epoch"]
        while True:
            batch = await self.call(subscription, "GET", "/events?wait=0&max=1000")
            assert batch["epoch"] == epoch
            if not batch["deliveries"]:
                return revisions
            revisions += [int(each["event"]["data"]["revision"]) for each in batch["deliveries"]]
            acks = {"epoch": epoch, "receipts": [each["receipt"] for each in batch["deliveries"]]}
            await self.call(subscription, "POST", "/acks/batch", acks)

    def loss(self, subscription):
        return self.actors.subscriptions.get(subscription["id"][5:].encode()).lost

    async def recovers_by_reset(self, subscription, cause):
        await until(lambda: self.loss(subscription))
        assert self.loss(subscription) == cause
        await self.ready()
        now = await self.call(subscription, "GET")
        assert (now["epoch"], now["reset_required"]) == (subscription["epoch"], True)
        await self.call(subscription, "GET", "/events", status=409)
        fresh = await self.reset(subscription)
        await self.publish(999)
        assert await self.take(fresh) == [999]
        return fresh


@asynccontextmanager
async def node(folder, broker, *, wait=True, disk=None, **limits):
    """Enter it again on the same folder for a restart. No broker is the embedded log."""
    folder.mkdir(exist_ok=True)
    async with running_server(folder, broker=broker, disk=disk, limits=Limits(**limits)) as running:
        started = Node(running)
        if wait:
            await started.ready()
        yield started
