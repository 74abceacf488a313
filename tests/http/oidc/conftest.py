from contextlib import asynccontextmanager

import pytest
import trio
import trio.testing

from tests.support.accounts import Account
from tests.support.calls import Parked, User, refusal, skip
from tests.support.in_process import running_server
from tests.support.provider import running_provider
from tocsin.http.access.oidc.keys import PAUSE_SECONDS


class Site:
    """A server that believes the provider, on the test's mock clock."""

    def __init__(self, server, clock, nursery):
        self.server, self._clock, self._nursery = server, clock, nursery

    def user(self, token, org="acme"):
        return User(Account(self.server.http, token, org))

    async def outcome(self, token, org="acme"):
        reply = await self.user(token, org).request("GET", "/v1/inspection")
        return 200 if reply.status_code == 200 else refusal(reply)

    async def begin(self, token):
        parked = Parked()
        self._nursery.start_soon(parked.run, self.outcome(token))
        await trio.testing.wait_all_tasks_blocked()
        return parked

    async def after_a_fetch(self, token):
        parked = await self.begin(token)
        await skip(self._clock, PAUSE_SECONDS)
        return await parked.reply()


@pytest.fixture
async def provider():
    async with running_provider() as running:
        yield running


@pytest.fixture
def serve(tmp_path, provider, mock_clock, nursery):
    @asynccontextmanager
    async def serve(rules=(), **settings):
        async with running_server(
            tmp_path, oidc=provider.settings(rules=rules), **settings
        ) as server:
            await trio.testing.wait_all_tasks_blocked()
            yield Site(server, mock_clock, nursery)

    return serve


@pytest.fixture
async def site(serve):
    async with serve() as site:
        yield site
