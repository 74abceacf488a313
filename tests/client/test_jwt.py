import time

import pytest
import trio

from tests.support.processes import Server
from tests.support.provider import running_provider
from tocsin.client import AsyncClient, StopListening, resource


@pytest.mark.soak
async def test_a_listener_outlasts_a_jwt_that_expires_during_a_poll(tmp_path):
    async with running_provider() as provider:
        server = Server(tmp_path, "--oidc-issuer", provider.issuer, "--oidc-audience", "tocsin")
        lasting = provider.token(exp=int(time.time()) + 3_600)
        token, rebuilt, seen = lasting, trio.Event(), []

        def reconcile():
            nonlocal token
            token = provider.token(exp=int(time.time()) + 2)
            rebuilt.set()

        def on_event(event):
            seen.append(event.id)
            raise StopListening

        async def listen(client, scope):
            await client.listen(scope, name="test", on_event=on_event, reconcile=reconcile)

        try:
            await trio.to_thread.run_sync(server.start)
            async with AsyncClient(server.url, lambda: token, "acme") as client:
                scope = client.scope("shop", resource("orders"))
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(listen, client, scope)
                    await rebuilt.wait()
                    await trio.sleep(2.1)
                    token = lasting
                    published = await client.publish(scope, "paid", resource("order", 1), 1)
        finally:
            server.__exit__()
    assert seen == [published]
