"""The actors, or the whole server, inside a test's own Trio run and on its (mock) clock."""

import errno
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import httpx
import trio

from tests.support.accounts import ALL_BUT_ADMIN, Account
from tocsin.actors.access.audit import Author
from tocsin.actors.access.tokens import Issue, Terms, hash_token, new_token
from tocsin.actors.assembly import Actors
from tocsin.actors.limits import Limits
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.system import Awaited, Runtime
from tocsin.http.front.lane import Lane
from tocsin.persistence.disk import Disk
from tocsin.persistence.store import Store
from tocsin.server import listening
from tocsin.server.serving import serving
from tocsin.server.settings import Settings

NEW_YEAR = 1_893_456_000  # 2030-01-01T00:00:00Z, a Tuesday: the wall's time at a mock clock's 0
SEGMENT_BYTES = 64 * 1024


class ThreadlessDisk(Disk):
    """Real files. A mock clock takes a wait for a thread as idleness, and would jump over it."""

    async def offload(self, work):
        await trio.lowlevel.checkpoint()
        return work()

    def attempt(self, work, seconds):
        work()


class FillingDisk(ThreadlessDisk):
    """While it is `full`, every write fails."""

    full = False

    def create(self, name):
        return self._filling(super().create(name))

    def reopen(self, name):
        return self._filling(super().reopen(name))

    def _filling(self, file):
        file.write = partial(self._unless_full, file.write)
        file.write_synced = partial(self._unless_full, file.write_synced)
        return file

    def _unless_full(self, write, *arguments):
        if self.full:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(*arguments)


def trio_clock(wall_offset=0):
    return Clock(lambda: NEW_YEAR + wall_offset + trio.current_time(), trio.current_time)


@asynccontextmanager
async def running_actors(folder, *, disk=None, clock=None, snapshot_after=None, **limits):
    """Enter it again on the same folder for a restart."""
    store = Store(disk or ThreadlessDisk(folder), SEGMENT_BYTES)
    actors = Actors(Runtime(store, clock or trio_clock(), snapshot_after), Limits(**limits))
    async with actors.running():
        yield actors


@dataclass
class Running:
    settings: Settings
    lane: Lane
    port: int
    http: httpx.AsyncClient

    def account(self, subject="orders", org="acme", allow=ALL_BUT_ADMIN, sources=(), **details):
        """The gate is told ahead of the commit, so that the caller need not wait for it."""
        api, token = self.lane.api, new_token()
        runtime, hash = api.actors.runtime, hash_token(token.encode())
        terms = Terms(subject, org, tuple(allow), tuple(sources), **details)
        issue = Issue(Author("local", "tests"), terms, runtime.clock.wall())
        runtime.send_ahead([(api.actors.tokens, hash, issue)], Awaited())
        api.gate.token_changed(hash, None, api.actors.tokens.get(hash))
        return Account(self.http, token, org)


@asynccontextmanager
async def running_server(folder, *, disk=None, clock=None, **settings):
    """On real sockets: use `mock_clock` and `jump`, never `autojump_clock`."""
    settings = Settings(folder, **settings)
    store = Store(disk or ThreadlessDisk(folder), SEGMENT_BYTES)
    with listening.bind("127.0.0.1", 0) as listener:
        url, port = listening.url_of(listener, settings), listener.getsockname()[1]
        clock, tls = clock or trio_clock(), listening.load_tls(settings)
        async with (
            serving(settings, store, clock, listener, tls, grace_seconds=0) as lane,
            httpx.AsyncClient(base_url=url, timeout=None, trust_env=False, verify=False) as http,
        ):
            yield Running(settings, lane, port, http)


async def append(store, payload):
    if unfinished := store.append(payload):
        await unfinished()
