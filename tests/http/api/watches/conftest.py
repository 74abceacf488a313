from contextlib import asynccontextmanager
from urllib.parse import quote

import pytest
import trio
import trio.testing

from tests.support.in_process import running_server
from tocsin.wire.watches import ALL_WATCHES


class Team:
    """One organization's view of a server that runs on the test's clock."""

    def __init__(self, server, clock, org="acme", **token):
        self.server, self.http, self.org, self._clock = server, server.http, org, clock
        self.request = server.account(org=org, **token).request

    def colleague(self, **details):
        return Team(self.server, self._clock, **details)

    async def expect(self, status, *request, **details):
        reply = await self.request(*request, **details)
        assert reply.status_code == status, reply.text
        return reply.json() if reply.content else None

    async def refusal(self, *request, **details):
        reply = await self.request(*request, **details)
        return reply.status_code, reply.json()["error"].partition(":")[0]

    async def create(self, name="backup", **rules):
        return await self.expect(201, "PUT", f"/v1/watches/{quote(name)}", rules)

    async def watch(self, name="backup"):
        return await self.expect(200, "GET", f"/v1/watches/{quote(name)}")

    async def state(self, name="backup"):
        return (await self.watch(name))["state"]

    async def history(self, name="backup"):
        return await self.expect(200, "GET", f"/v1/watches/{quote(name)}/history")

    async def page(self, **parameters):
        return await self.expect(200, "GET", "/v1/watches", params=parameters)

    async def subscribe(self, resource=ALL_WATCHES):
        scope = {"source": "tocsin", "owner_organization": self.org, "resource": resource}
        return (await self.expect(201, "POST", "/v1/subscriptions", {"scope": scope}))["id"]

    async def events(self, subscription):
        path = f"/v1/subscriptions/{subscription}/events?wait=0&max=1000&lease=3600"
        return [it["event"] for it in (await self.expect(200, "GET", path))["deliveries"]]

    async def wait(self, seconds):
        assert trio.lowlevel.current_clock() is self._clock, "the test must ask for mock_clock"
        self._clock.jump(seconds)
        await trio.testing.wait_all_tasks_blocked()


@pytest.fixture
def serve(tmp_path, mock_clock):
    @asynccontextmanager
    async def serve(**settings):
        async with running_server(tmp_path, **settings) as server:
            yield Team(server, mock_clock)

    return serve


@pytest.fixture
async def team(serve):
    async with serve() as team:
        yield team
