"""The programs in examples/, run as a user would run them."""

import json
import random
import sqlite3
import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import httpx
import pytest

from tests.client.fixtures import MAX_BACKLOG, ServerWithToken
from tests.client.proxy import Proxy
from tests.support.processes import ROOT, Broker, wait_until
from tocsin.client import Client, resource

POLL = "GET .*/events|POST /v1/batch/polls"


class Program:
    def __init__(self, command, env):
        self.lines = []
        self.process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)
        self._reader = threading.Thread(target=lambda: self.lines.extend(self.process.stdout))
        self._reader.start()

    def count(self, word):
        return sum(line.startswith(word) for line in self.lines)

    def close(self):
        self.process.kill()
        self._reader.join()
        self.process.stdout.close()
        self.process.wait()


class World:
    """The shop and its caches. A cache reaches both the shop and Tocsin through a proxy."""

    def __init__(self, server, folder, stack):
        self.server, self._stack = server, stack
        self._folder = folder
        self._random = random.Random(6)
        self._client = stack.enter_context(Client(server.url, server.token))
        self._products = self._client.scope("shop", resource("products"))
        shop = self._start([sys.executable, ROOT / "examples/shop.py", "0"], server.url)
        shop_url = wait_until(lambda: shop.lines)[0].strip()
        self._shop = httpx.Client(base_url=shop_url, trust_env=False, verify=False)
        stack.enter_context(self._shop)
        self.to_shop = stack.enter_context(closing(Proxy(shop_url)))
        # The events of a lost poll come again when their lease ends, which need not take 30 s.
        hasten = Proxy(server.url, rewrite=lambda path: path.replace("lease=30", "lease=1"))
        self.to_tocsin = stack.enter_context(closing(hasten))

    def _start(self, command, url):
        program = Program(command, self.server.environment(url))
        return self._stack.enter_context(closing(program))

    def start_cache(self, file="prices.db"):
        command = [
            sys.executable,
            ROOT / "examples/cache.py",
            self.to_shop.url,
            self._folder / file,
        ]
        return self._start(command, self.to_tocsin.url)

    def start_node_cache(self):
        command = ["node", ROOT / "examples/cache.mjs", self.to_shop.url]
        return self._start(command, self.to_tocsin.url)

    def trade(self, changes):
        for _ in range(changes):
            path = f"/products/{self._random.randrange(40)}"
            if self._random.random() < 0.25:
                self._shop.delete(path).raise_for_status()
            else:
                self._shop.put(path, content=str(self._random.randrange(10**6))).raise_for_status()

    def prices(self):
        return self._shop.get("/products").json()["prices"]

    def cached(self, file="prices.db"):
        with closing(sqlite3.connect(self._folder / file, timeout=30)) as database:
            rows = database.execute("SELECT product, price FROM prices WHERE price IS NOT NULL")
            return {str(product): price for product, price in rows}

    def listeners(self):
        channels = self._client.inspect().channels
        return [one for each in channels if each.scope == self._products for one in each.listeners]

    def listener(self):
        [listener] = self.listeners()
        return listener

    def wait_until_equal(self):
        wait_until(lambda: self.listener().health == "ready" and self.cached() == self.prices())

    def overflow(self):
        """Change more than the backlog holds, while the only listener is stuck on one event."""
        stuck, release = self.to_shop.hold_reply("GET /products/")
        self.trade(1)
        assert stuck.wait(30)
        self.trade(2 * MAX_BACKLOG)
        wait_until(lambda: self.listener().health == "reset_required")
        return release

    def resets(self):
        replies = [each.reply for each in self.to_tocsin.seen("/reset") if each.status == 200]
        return sum(self._products.resource.encode() in reply for reply in replies)


@pytest.fixture
def world(own_server, tmp_path):
    with ExitStack() as stack:
        yield World(own_server, tmp_path, stack)


def test_the_cache_stays_equal_to_its_source(world):
    world.trade(30)
    cache = world.start_cache()
    wait_until(lambda: cache.count("rebuilt"))
    world.wait_until_equal()

    # Lost replies of polls, with their events and acknowledgements.
    world.to_tocsin.lose_reply(POLL, times=2)
    world.trade(MAX_BACKLOG // 4)
    world.wait_until_equal()

    # A killed server, with changes before, during and after.
    world.trade(MAX_BACKLOG // 4)
    world.server.kill()
    world.trade(MAX_BACKLOG // 4)
    world.server.start()
    world.trade(MAX_BACKLOG // 4)
    world.wait_until_equal()
    wait_until(lambda: (world.listener().pending, world.listener().unacknowledged) == ("0", "0"))
    assert (cache.count("rebuilt"), world.resets()) == (1, 0)

    # An overflow, and then a rebuild so slow that its listing is several backlogs out of date.
    unstick = world.overflow()
    listed, release = world.to_shop.hold_reply("GET /products$")
    unstick.set()
    assert listed.wait(30)
    for _ in range(6):
        world.trade(MAX_BACKLOG // 2)
        wait_until(lambda: world.listener().pending == "0")
    assert world.cached() != world.prices()
    release.set()
    world.wait_until_equal()
    assert (cache.count("rebuilt"), world.resets()) == (2, 1)


def test_the_cache_follows_through_a_broker_restart_without_a_rebuild(tmp_path):
    with (
        Broker(tmp_path) as broker,
        ServerWithToken(tmp_path, "--nats", broker.url) as server,
        ExitStack() as stack,
    ):
        world = World(server, tmp_path, stack)
        cache = world.start_cache()
        wait_until(lambda: cache.count("rebuilt"))
        world.trade(MAX_BACKLOG // 4)
        world.wait_until_equal()
        broker.kill()
        world.trade(MAX_BACKLOG // 4)
        wait_until(lambda: any(b"log_unavailable" in it.reply for it in world.to_tocsin.seen(POLL)))
        broker.start()
        world.trade(MAX_BACKLOG // 4)
        world.wait_until_equal()
        assert (cache.count("rebuilt"), world.resets()) == (1, 0)


def test_three_replicas_share_the_events_and_never_reset_each_other(world):
    first, second = world.start_cache(), world.start_cache()
    wait_until(lambda: first.count("rebuilt") and second.count("rebuilt"))
    world.trade(MAX_BACKLOG // 2)
    world.wait_until_equal()

    # The third one's listing is out of date by the time that it is written.
    listed, release = world.to_shop.hold_reply("GET /products$")
    third = world.start_cache()
    assert listed.wait(30)
    world.trade(MAX_BACKLOG // 2)
    release.set()
    wait_until(lambda: third.count("rebuilt"))
    world.wait_until_equal()

    def all_have_had_a_share():
        world.trade(10)
        world.wait_until_equal()
        return all(each.count("refreshed") for each in (first, second, third))

    wait_until(all_have_had_a_share)
    assert world.resets() == 0

    # With each of them stuck on an event the backlog overflows, and all three learn of it.
    holds = [world.to_shop.hold_reply("GET /products/") for _ in range(3)]
    wait_until(lambda: world.trade(1) or all(stuck.is_set() for stuck, _ in holds))
    wait_until(lambda: world.trade(10) or world.listener().health == "reset_required")
    for _, release in holds:
        release.set()
    world.wait_until_equal()
    first.close()
    world.trade(MAX_BACKLOG // 2)
    world.wait_until_equal()
    assert world.resets() == 1


def test_the_node_loop_stays_equal_to_its_source(world):
    def wait_until_equal():
        wait_until(lambda: cache.lines and json.loads(cache.lines[-1]) == world.prices())

    world.trade(10)
    cache = world.start_node_cache()
    wait_until_equal()
    world.to_tocsin.lose_reply("/acks")
    world.trade(10)
    wait_until_equal()
    assert world.resets() == 0
    world.overflow().set()
    wait_until_equal()
    world.trade(10)
    wait_until_equal()
    assert world.resets() == 1


def test_copies_with_stores_of_their_own_all_follow_through_outages(world):
    nodes = [world.start_node_cache() for _ in range(2)]
    files = ["one.db", "two.db"]
    caches = [world.start_cache(file) for file in files]
    wait_until(lambda: all(each.lines for each in nodes + caches))
    world.to_shop.answer("GET", 503, times=8)
    world.to_tocsin.answer("/acks", 404, b"<h1>Not found</h1>", times=4)
    world.to_tocsin.answer(POLL, 200, b"<h1>Sign in</h1>", times=4)
    world.trade(MAX_BACKLOG // 2)
    prices = world.prices()
    wait_until(lambda: all(json.loads(each.lines[-1]) == prices for each in nodes))
    wait_until(lambda: all(world.cached(file) == prices for file in files))
    nodes[0].process.terminate()
    nodes[0].process.wait(30)
    assert len(world.listeners()) == 3
