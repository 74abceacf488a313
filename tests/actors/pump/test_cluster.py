"""Three nats-servers and two Tocsin processes, with the stream's leader killed under load."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import sleep

import pytest

from tests.support.accounts import any_scope, change
from tests.support.jetstream import Stream, cluster
from tests.support.processes import Server, wait_until

SCOPE = any_scope()


class Load:
    """Publishers that take the servers in turn, and retry with the same key at the other."""

    def __init__(self, accounts):
        self.accepted, self.done = {}, threading.Event()
        self._accounts, self._revisions = accounts, itertools.count()

    def publish(self):
        while not self.done.wait(0.005):
            revision = next(self._revisions)
            for attempt in range(revision, revision + 1200):
                account, body = self._accounts[attempt % 2], change(SCOPE, revision)
                reply = account.request("POST", "/v1/events", body, f"key-{revision}")
                if reply.status_code != 503:
                    break
                sleep(0.05)
            assert reply.status_code == 201, reply.text
            self.accepted[revision] = reply.json()["id"]

    def wait_for(self, more):
        goal = len(self.accepted) + more
        wait_until(lambda: len(self.accepted) >= goal, 60)


def collect(account, subscription, count):
    events, path = [], f"/v1/subscriptions/{subscription['id']}"

    def take_more():
        reply = account.request("GET", f"{path}/events?wait=0&max=1000")
        assert reply.status_code in (200, 503), reply.text
        if deliveries := reply.json().get("deliveries"):
            acks = {"epoch": subscription["epoch"], "receipts": [d["receipt"] for d in deliveries]}
            account.expect(200, "POST", f"{path}/acks/batch", acks)
            events.extend(each["event"] for each in deliveries)
        return reply.status_code == 200 and not deliveries and len(events) >= count

    wait_until(take_more)
    return [(int(event["data"]["revision"]), event["id"]) for event in events]


def leader_of(brokers):
    with suppress(Exception):  # there is no answer during an election
        return brokers[Stream(next(iter(brokers.values())), "TOCSIN").info()["cluster"]["leader"]]


@pytest.mark.parametrize("kills", [1, pytest.param(8, marks=pytest.mark.soak)])
def test_killing_the_leader_loses_nothing_and_repeats_nothing(tmp_path, kills):
    with cluster(tmp_path) as brokers:
        urls = ",".join(broker.url for broker in brokers.values())
        options = ("--nats", urls, "--nats-replicas", 3, "--max-backlog", 1_000_000)
        servers = [Server(tmp_path / name, *options) for name in "ab"]
        accounts = [server.account() for server in servers]
        with servers[0], servers[1], ThreadPoolExecutor() as pool:
            subscriptions = [account.subscribe(SCOPE) for account in accounts]
            load = Load(accounts)
            publishers = [pool.submit(load.publish) for _ in range(4)]
            try:
                for remaining in reversed(range(kills)):
                    load.wait_for(100)
                    leader = wait_until(lambda: leader_of(brokers), 60)
                    leader.kill()
                    load.wait_for(100)
                    if remaining:
                        leader.start()
                        sleep(5)
            finally:
                load.done.set()
            for publisher in publishers:
                publisher.result()
            first, second = (
                collect(account, subscription, len(load.accepted))
                for account, subscription in zip(accounts, subscriptions, strict=True)
            )
            assert first == second
            assert sorted(first) == sorted(load.accepted.items())
