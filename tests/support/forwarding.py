"""Members' HTTP sides in a test's own Trio run, with the election left to the test.

They share one server's actors, as if replication took no time.
"""

import math
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

import httpx
import pytest
import trio

from tests.http.front.wire import until
from tocsin.http.api.routes import ROUTES
from tocsin.http.capacity import Capacity
from tocsin.http.cluster.relay import Relay
from tocsin.http.front.lane import Lane
from tocsin.persistence.cluster.standing import Standing
from tocsin.server import listening
from tocsin.server.serving import open_front

MEMBER_KEY = b"k" * 32
EITHER_WAY = pytest.mark.parametrize("express", [True, False], ids=["express", "no-express"])


@dataclass
class Front:
    lane: Lane
    relay: Relay
    standing: Standing
    port: int
    http: httpx.AsyncClient

    def lead(self, term=1):
        self._stand(term, None, math.inf)

    def follow(self, leader, term=1):
        """Anything with a `url`, or None."""
        self._stand(term, leader and leader.url, -math.inf)

    def _stand(self, term, leader, serves_until):
        standing = self.standing
        standing.term, standing.leader, standing.serves_until = term, leader, serves_until
        standing.announce_change()

    async def reached(self):
        await until(lambda: self.relay.reaches_leader)

    @property
    def url(self):
        return self.standing.url

    def as_(self, account):
        return replace(account, http=self.http)


@asynccontextmanager
async def front_of(server, *, express=True, tls=None, connections=1000, key=MEMBER_KEY):
    with listening.bind("127.0.0.1", 0) as listener:
        port = listener.getsockname()[1]
        standing = Standing(f"http{'s' if tls else ''}://127.0.0.1:{port}", key)
        standing.caught_up = True
        api = replace(server.lane.api, capacity=Capacity(connections), cluster=standing)
        relay = Relay(api, standing, ROUTES)
        lane = open_front(api, relay, tls, express=express)
        async with (
            trio.open_nursery() as nursery,
            httpx.AsyncClient(
                base_url=standing.url, timeout=None, trust_env=False, verify=False
            ) as http,
        ):
            nursery.start_soon(lane.serve, listener)
            nursery.start_soon(relay.run)
            yield Front(lane, relay, standing, port, http)
            nursery.cancel_scope.cancel()


@asynccontextmanager
async def standby_of(server, **details):
    """With a leader behind it."""
    async with front_of(server) as leader, front_of(server, **details) as standby:
        leader.lead()
        standby.follow(leader)
        await standby.reached()
        standby.leader = leader
        yield standby


class Cable:
    """Between a standby and the leader. What is sent while a way is `lost` never arrives."""

    def __init__(self, port):
        self.url, self.lost, self.seen = f"http://127.0.0.1:{port}", set(), b""
        self._connections = []

    def cut(self):
        self.lost = set()
        for each in self._connections:
            each.cancel()

    async def carry(self, port, near):
        far = await trio.open_tcp_stream("127.0.0.1", port)
        async with near, far, trio.open_nursery() as nursery:
            self._connections.append(nursery.cancel_scope)
            nursery.start_soon(self._copy, near, far, "calls", nursery.cancel_scope)
            nursery.start_soon(self._copy, far, near, "answers", nursery.cancel_scope)

    async def _copy(self, source, sink, way, connection):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                self.seen += data
                if way not in self.lost:
                    await sink.send_all(data)
        connection.cancel()


@asynccontextmanager
async def cable_to(front):
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    cable = Cable(listener.socket.getsockname()[1])
    async with trio.open_nursery() as nursery:
        nursery.start_soon(
            trio.serve_listeners, lambda near: cable.carry(front.port, near), [listener]
        )
        yield cable
        nursery.cancel_scope.cancel()
