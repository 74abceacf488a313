"""Fixtures for the client and for the commands that are built on it."""

import itertools
import os
import secrets
import signal
import socket
from contextlib import closing

import pytest
from click.testing import CliRunner

import tocsin.cli
from tests.client.flavours import FLAVOURS, open_client
from tests.client.proxy import Proxy
from tests.support.accounts import issue_token
from tests.support.processes import Server, environment
from tocsin.client import Client, resource

MAX_BACKLOG = 40


class ServerWithToken(Server):
    def __init__(self, folder, *options):
        super().__init__(folder, "--max-backlog", MAX_BACKLOG, *options)
        self.token = issue_token(self.data, "tests", "default")

    def environment(self, url=None):
        return environment(TOCSIN_URL=url or self.url, TOCSIN_TOKEN=self.token)


@pytest.fixture(autouse=True)
def no_settings_of_the_developers(monkeypatch):
    for name in list(os.environ):
        if name.startswith("TOCSIN_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.fixture
def no_pauses(monkeypatch):
    for module in ("calls.caller", "listening.handlers"):
        monkeypatch.setattr(f"tocsin.client.{module}.pauses", lambda: itertools.repeat(0))
    monkeypatch.setattr("tocsin.client.listening.handlers.FIRST_DELAY_SECONDS", 0)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared, so each test brings its own keys, scope and names."""
    with ServerWithToken(tmp_path_factory.mktemp("shared")) as server:
        yield server


@pytest.fixture
def own_server(tmp_path):
    with ServerWithToken(tmp_path) as server:
        yield server


@pytest.fixture
def dead_url():
    """A port that is ours, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def proxy(server):
    with closing(Proxy(server.url)) as proxy:
        yield proxy


@pytest.fixture
def client(server):
    with Client(server.url, server.token) as client:
        yield client


@pytest.fixture
def proxied(server, proxy):
    with Client(proxy.url, server.token) as client:
        yield client


@pytest.fixture(params=FLAVOURS)
def any_client(request, server, proxy):
    """Each kind of client in turn, through the proxy."""
    with open_client(request.param, proxy.url, server.token) as client:
        yield client


@pytest.fixture
def scope(client):
    return client.scope("shop", resource("store", secrets.randbelow(10**30)))


@pytest.fixture
def cli(server):
    """Run a command in this process, and check its exit code."""
    runner = CliRunner(env={"TOCSIN_URL": server.url, "TOCSIN_TOKEN": server.token})

    def run(*arguments, expect=0, input=None):
        words = list(map(str, arguments))
        result = runner.invoke(tocsin.cli.tocsin, words, input=input, catch_exceptions=False)
        assert expect in (None, result.exit_code), result.output
        return result

    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
