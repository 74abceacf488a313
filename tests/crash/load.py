"""Clients that work until the server dies, and then hold it to what it had acknowledged."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from threading import Event

import httpx

from tests.support.accounts import any_scope
from tocsin.wire.watches import ALL_WATCHES


class Job:
    """Each beat sets a `reset` of its own, so a key shows which write it has last had."""

    def __init__(self, http, seed):
        self._http, self._chance, self.writes = http, random.Random(seed), 0
        self._possible = {str(uuid.uuid4()): {None} for _ in range(8)}

    def step(self):
        key = self._chance.choice(list(self._possible))
        reset = None if self._chance.random() < 0.25 else self.writes + 1
        self._possible[key].add(reset)
        if reset is None:
            reply = self._http.delete(f"/{key}")
        else:
            reply = self._http.post(f"/{key}", params={"reset": reset})
        assert reply.status_code == 200, reply.text
        self._possible[key] = {reset}
        self.writes += 1

    def check(self):
        for key, possible in self._possible.items():
            reply = self._http.get(f"/{key}")
            missing = "is missing" in reply.text
            found = None if missing else datetime.fromisoformat(reply.json()["reset"]).timestamp()
            assert found in possible
            self._possible[key] = {found}


class Fleet:
    """Large batches, which make the log roll over and be compacted."""

    def __init__(self, account):
        self._account, self._confirmed, self.writes = account, [], 0
        self._keys = [str(uuid.uuid4()) for _ in range(999)]

    def step(self):
        new = str(uuid.uuid4())
        self._account.expect(200, "POST", "/v1/batch/beats", {"keys": [*self._keys, new]})
        self._confirmed.append(new)
        self.writes += 1

    def check(self):
        while self._confirmed:
            assert "refresh" in self._account.http.get(f"/{self._confirmed.pop()}").json()


class Publisher:
    """It retries whatever was cut off, so every revision that it begins must come once."""

    def __init__(self, account, scope):
        self._account, self._scope, self.ids = account, scope, {}

    @property
    def writes(self):
        return len(self.ids)

    def publish(self, revision):
        return self._account.publish(self._scope, revision, key=f"publish-{revision}")

    def step(self):
        self.ids[self.writes] = self.publish(self.writes)

    def check(self):
        self.step()
        earlier = max(self.writes - 2, 0)
        assert self.publish(earlier) == self.ids[earlier]


class Subscriber:
    """`expected()` gives the revisions that it must have had."""

    def __init__(self, account, scope, expected):
        self._account, self._expected = account, expected
        self.subscription = account.subscribe(scope)
        self.ids, self._acknowledged = {}, set()

    @property
    def writes(self):
        return len(self._acknowledged)

    def step(self, wait=1):
        deliveries = self._account.poll(self.subscription, wait)
        for delivery in deliveries:
            id, revision = delivery["event"]["id"], int(delivery["event"]["data"]["revision"])
            assert self.ids.setdefault(revision, id) == id, "one change made two events"
            assert id not in self._acknowledged, "an acknowledged event came again"
            self._account.ack(self.subscription, delivery)
            self._acknowledged.add(id)
        return deliveries

    def check(self):
        while self.step(wait=0):
            pass
        assert self._account.describe(self.subscription) == self.subscription
        assert self.ids.keys() == set(self._expected())


class WatchedJob:
    def __init__(self, account):
        self._account, self.writes = account, 0
        watch = account.expect(201, "PUT", "/v1/watches/job", {"retire": "1h", "on_demand": True})
        self._key = watch["key"]

    def step(self):
        http = self._account.http
        assert http.post(f"/{self._key}", params={"reset": "now"}).status_code == 200
        assert http.delete(f"/{self._key}", params={"exit": self.writes % 2}).status_code == 200
        self.writes += 1

    def revisions(self):
        return range(1, int(self._account.expect(200, "GET", "/v1/watches/job")["revision"]) + 1)

    def check(self):
        assert len(self.revisions()) >= self.writes


class Load:
    def __init__(self, account):
        scope = any_scope()
        watches = {"source": "tocsin", "owner_organization": "acme", "resource": ALL_WATCHES}
        self.publisher, job = Publisher(account, scope), WatchedJob(account)
        self.subscriber = Subscriber(account, scope, lambda: self.publisher.ids)
        self.clients = [
            *(Job(account.http, seed) for seed in range(2)),
            Fleet(account),
            self.publisher,
            job,
            self.subscriber,
            Subscriber(account, watches, job.revisions),
        ]

    @contextmanager
    def running(self):
        done = Event()

        def work(client):
            with suppress(httpx.TransportError):
                while not done.is_set():
                    client.step()

        with ThreadPoolExecutor(len(self.clients)) as pool:
            results = pool.map(work, self.clients)
            try:
                yield
            finally:
                done.set()
            list(results)

    def check(self):
        for client in self.clients:
            client.check()
        assert self.subscriber.ids == self.publisher.ids
