"""One blocking face for all three kinds of client, so that a test is written once."""

import functools
from contextlib import contextmanager

import anyio
from anyio.from_thread import start_blocking_portal

from tocsin.client import AsyncClient, Client

FLAVOURS = ["blocking", "asyncio", "trio"]


@contextmanager
def open_client(flavour, *args, **options):
    if flavour == "blocking":
        with Client(*args, **options) as client:
            yield client
    else:
        with (
            start_blocking_portal(flavour) as portal,
            portal.wrap_async_context_manager(AsyncClient(*args, **options)) as client,
        ):
            yield _Portal(portal, client)


class _Portal:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client
        self.scope = client.scope

    def job(self, *args, **options):
        return self._portal.wrap_async_context_manager(self._client.job(*args, **options))

    def __getattr__(self, name):
        def call(*args, **options):
            options = {name: _awaitable(value) for name, value in options.items()}
            return self._portal.call(
                functools.partial(getattr(self._client, name), *args, **options)
            )

        return call


def _awaitable(value):
    return functools.partial(anyio.to_thread.run_sync, value) if callable(value) else value
