"""A stream on each way in."""

import socket
from contextlib import asynccontextmanager

import httpx
import pytest
import trustme

from tests.http.front.wire import BEAT, Wire, pass_seconds, request, until
from tests.support.accounts import any_scope, change
from tests.support.calls import User, body, refusal
from tests.support.in_process import running_server
from tests.support.streams import streaming, ticket_for
from tocsin.actors.streams.hub import KEEP_ALIVE_SECONDS, STALL_SECONDS
from tocsin.server import listening


@pytest.fixture(params=["lane", "quart", "tls", "http2"])
def serve(request, tmp_path):
    settings = {"express": request.param == "lane"}
    if request.param in ("tls", "http2"):
        path = settings["certfile"] = settings["keyfile"] = tmp_path / "server.pem"
        trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    (tmp_path / "data").mkdir()

    @asynccontextmanager
    async def serve():
        """The server, with a second client for the stream: as its way in."""
        async with running_server(tmp_path / "data", **settings) as server:
            server.hub, server.user = server.lane.api.actors.streams, User(server.account())
            server.reader = httpx.AsyncClient(
                base_url=server.http.base_url,
                http2=request.param == "http2",
                verify=False,
                timeout=None,
                trust_env=False,
            )
            yield server

    return serve


async def publish_many(user, scope, revisions):
    events = [{**change(scope, n), "idempotency_key": str(n)} for n in revisions]
    body(await user.request("POST", "/v1/batch/events", {"events": events}))


async def test_events_keep_alives_and_a_client_that_leaves(serve, mock_clock):
    async with serve() as server, server.reader:
        scope = any_scope()
        ticket = await ticket_for(server.user, scope)
        subscription = await server.user.subscription(scope)
        async with streaming(server.reader, ticket=ticket) as stream:
            assert await stream.after(1) == ["new"]
            fields = stream.reply.headers
            assert (fields["content-type"], fields["cache-control"]) == (
                "text/event-stream",
                "no-store",
            )
            await pass_seconds(mock_clock, 3 * KEEP_ALIVE_SECONDS + 1)
            await publish_many(server.user, scope, range(1_000))
            assert await stream.after(1_001) == ["new", *range(1_000)]
            assert stream.comments == ["keep-alive"] * 3
            assert stream.events[0] == (await server.user.deliveries(subscription))[0]["event"]
        await server.reader.aclose()
        await until(lambda: not server.hub.streams)
        head = await server.http.head("/v1/stream", params={"ticket": ticket})
        assert (head.status_code, server.hub.streams) == (200, set())


async def test_a_stop_ends_a_stream_in_good_order(serve, nursery):
    async def read(client, ticket, task_status):
        async with client, streaming(client, ticket=ticket) as stream:
            task_status.started(stream)
            await stream.end()

    async with serve() as server:
        ticket = await ticket_for(server.user, any_scope())
        stream = await nursery.start(read, server.reader, ticket)
        await stream.after(1)
    assert await stream.end() == "ended: stopping"


async def test_a_reader_that_stalls_is_cut_off_and_holds_up_nobody(serve, mock_clock):
    async with serve() as server, server.reader:
        ticket = await ticket_for(server.user, scope := any_scope())
        async with (
            server.reader.stream("GET", "/v1/stream", params={"ticket": ticket}) as unread,
            streaming(server.http, ticket=ticket) as stream,
        ):
            connection = unread.extensions["network_stream"].get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
            await stream.after(1)
            for first in range(0, 3_000, 1_000):
                await publish_many(server.user, scope, range(first, first + 1_000))
            assert await stream.after(3_001) == ["new", *range(3_000)]
            await pass_seconds(mock_clock, STALL_SECONDS + 1)
            assert (server.hub.cut_off, len(server.hub.streams)) == (1, 1)
            await pass_seconds(mock_clock, 35, step=5)
            assert sum(client.busy for client in server.lane.capacity.clients) == 1


async def test_a_bearer_token_names_its_scopes(tmp_path, express):
    async with running_server(tmp_path, express=express) as server:
        user, scope = User(server.account(org="Ä/b c")), any_scope("Ä/b c")
        short, other = f"shop/{scope['resource']}", f"mail/{scope['resource']}"
        scopes = [f"{short}/Ä/b c", short, other]
        async with streaming(server.http, headers=user.account.headers, scope=scopes) as stream:
            await stream.after(1)
            await user.publish(scope, 1)
            await user.publish(scope | {"source": "mail"}, 2)
            assert await stream.after(3) == ["new", 1, 2]
        for scopes in [], ["shop"], ["shop/7"], [f"{short}/"], [short] * 101:
            reply = await user.request("GET", "/v1/stream", params={"scope": scopes})
            assert refusal(reply) == (400, "parameter_invalid")
        reply = await user.request("GET", "/v1/stream", params={"scope": f"{short}/acme"})
        assert refusal(reply) == (403, "scope_forbidden")
        publisher = server.account(allow=["publish"])
        reply = await publisher.request("GET", "/v1/stream", params={"scope": short})
        assert refusal(reply) == (403, "permission_missing")


async def test_streams_count_in_their_organizations_share(tmp_path, express, monkeypatch):
    monkeypatch.setattr(listening, "connection_limit", lambda: 32)
    async with running_server(tmp_path, express=express) as server:
        tickets = [
            await ticket_for(User(server.account(org=org)), any_scope(org)) for org in ("a", "b")
        ]
        wires = []

        async def status(ticket):
            wires.append(wire := Wire(server.port))
            await wire.send(request("GET", f"/v1/stream?ticket={ticket}"))
            return int((await until(lambda: wire.read().received))[9:12])

        for _ in range(2):  # the seats come back
            statuses = [await status(tickets[0]) for _ in range(24)]
            assert statuses == sorted(statuses) and {*statuses} == {200, 429}
            assert statuses.count(200) > 16 and await status(tickets[1]) == 200
            with Wire(server.port) as wire:
                assert (await wire.ask(BEAT)).status == 200
            while wires:
                wires.pop().sock.close()
            await until(lambda: not server.lane.api.actors.streams.streams)
