"""On HTTP/2 many polls share a connection, so one stream's trouble must stay its own."""

import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
import trio
from h2.connection import H2Connection

from tests.http.front.http2 import Http2
from tests.http.front.wire import KEY, pass_seconds, request, until
from tests.support.accounts import any_scope, change
from tests.support.in_process import running_server


@asynccontextmanager
async def connected(folder, **options):
    async with running_server(folder) as server:
        account, scope = server.account(), any_scope()

        async def new_poll():
            created = await account.request("POST", "/v1/subscriptions", {"scope": scope})
            return f"/v1/subscriptions/{created.json()['id']}/events?wait=60&max=1000"

        with Http2(server.port, **options) as client:
            await client.begin()
            yield SimpleNamespace(
                client=client,
                account=account,
                scope=scope,
                new_poll=new_poll,
                publish=lambda: account.request("POST", "/v1/events", change(scope)),
                parked=lambda: server.lane.api.actors.runtime.statistics().parked,
                connections=lambda: server.lane.statistics().with_hypercorn,
            )


@asynccontextmanager
async def beside_a_parked_poll(folder):
    async with connected(folder) as test:
        stream = test.client.open("GET", await test.new_poll(), test.account)
        await test.client.flush()
        await until(test.parked)
        yield test
        await test.publish()
        assert await test.client.status(stream) == 200
        assert len(json.loads(test.client.bodies[stream])["deliveries"]) == 1


async def test_polls_park_side_by_side_and_other_requests_pass_them(tmp_path, mock_clock):
    async with connected(tmp_path) as test:
        client = test.client
        polls = [client.open("GET", await test.new_poll(), test.account) for _ in range(20)]
        beat = client.open("POST", f"/{KEY}", fields=[("content-length", "0")])
        assert await client.status(beat) == 200
        await pass_seconds(mock_clock, 59)
        assert test.parked() == 20
        event = (await test.publish()).json()["id"]
        for stream in polls:
            assert await client.status(stream) == 200
            assert event.encode() in client.bodies[stream]


async def test_a_poll_that_is_reset_takes_nothing(tmp_path):
    async with connected(tmp_path) as test:
        client, path = test.client, await test.new_poll()
        stream = client.open("GET", path, test.account)
        await client.flush()
        await until(test.parked)
        client.h2.reset_stream(stream)
        await client.flush()
        await until(lambda: not test.parked())
        await test.publish()
        stream = client.open("GET", path, test.account)
        assert await client.status(stream) == 200
        assert len(json.loads(client.bodies[stream])["deliveries"]) == 1


async def test_streams_that_are_reset_are_forgotten(tmp_path):
    async with beside_a_parked_poll(tmp_path) as test:
        client, path = test.client, await test.new_poll()
        for _ in range(1_010):  # Hypercorn can keep track of 1,000
            client.h2.reset_stream(client.open("GET", path, test.account))
            await client.flush()
        assert await client.status(client.open("GET", "/health/live")) == 204
        await until(lambda: test.parked() == 1)


async def test_an_upload_may_go_on_after_it_was_refused(tmp_path):
    async with beside_a_parked_poll(tmp_path) as test:
        client = test.client
        stream = client.open("POST", f"/{KEY}", fields=[("content-length", "9999999")], end=False)
        assert await client.status(stream) == 400
        for _ in range(8):  # more than the connection's window
            await until(lambda: client.take_in().h2.local_flow_control_window(stream) >= 16_000)
            client.h2.send_data(stream, bytes(16_000))
            await client.flush()


@pytest.mark.parametrize(
    ("method", "path", "fields"),
    [("CONNECT", f"/{KEY}", [(":protocol", "websocket")]), ("GET", "/é", []), ("GÉT", "/", [])],
)
async def test_a_request_that_cannot_be_served_is_reset(tmp_path, method, path, fields):
    async with beside_a_parked_poll(tmp_path) as test:
        assert await test.client.status(test.client.open(method, path, fields=fields)) is None


async def test_a_large_head_and_a_slow_body_are_refused(tmp_path, mock_clock):
    async with beside_a_parked_poll(tmp_path) as test:
        client = test.client
        large = client.open("GET", f"/{KEY}", fields=[("x-note", "n" * 17_000)])
        assert await client.status(large) == 431
        slow = client.open("POST", f"/{KEY}", fields=[("content-length", "1")], end=False)
        await client.flush()
        await pass_seconds(mock_clock, 31)
        assert await client.status(slow) == 408


async def test_a_reply_that_is_never_read_is_dropped(tmp_path, mock_clock):
    async with connected(tmp_path, grants_window=False) as test:
        client, path = test.client, await test.new_poll()
        events = [{**change(test.scope), "idempotency_key": str(n)} for n in range(500)]
        await test.account.request("POST", "/v1/batch/events", {"events": events})
        stream = client.open("GET", path, test.account)
        await client.flush()
        await pass_seconds(mock_clock, 29)
        assert client.take_in().bodies[stream] and not client.was_reset
        await pass_seconds(mock_clock, 2)
        assert await client.status(stream) is None


@pytest.mark.parametrize("last", ["nothing", "a reply", "a reset"])
async def test_an_idle_connection_is_closed_though_it_pings(tmp_path, mock_clock, last):
    async with connected(tmp_path) as test:
        client = test.client
        if last == "a reply":
            await client.status(client.open("GET", "/health/live"))
        elif last == "a reset":
            stream = client.open("GET", await test.new_poll(), test.account)
            await client.flush()
            client.h2.reset_stream(stream)
        await client.flush()
        await pass_seconds(mock_clock, 100)
        client.h2.ping(bytes(8))
        await client.flush()
        assert test.connections() == 1
        await pass_seconds(mock_clock, 24)
        assert test.connections() == 0


async def test_a_connection_that_breaks_ends_its_polls(tmp_path):
    async with connected(tmp_path) as test:
        for _ in range(3):
            test.client.open("GET", await test.new_poll(), test.account)
        await test.client.flush()
        await until(lambda: test.parked() == 3)
        test.client.reset()
        await until(lambda: test.parked() == test.connections() == 0)


async def test_http1_can_be_upgraded(tmp_path, express):
    async with running_server(tmp_path, express=express) as server:
        with Http2(server.port) as client:
            settings = client.h2.initiate_upgrade_connection().decode()
            offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c"]
            await client.send(
                request("GET", f"/{KEY}", None, [*offer, f"HTTP2-Settings: {settings}"])
            )
            await until(lambda: b"\r\n\r\n" in client.read().received)
            head, _, client.received = client.received.partition(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 101")
            assert await client.status(1) == 404
            assert await client.status(client.open("GET", "/health/live")) == 204


async def test_an_upgrade_with_unreadable_settings_ends_quietly(tmp_path):
    offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: A"]
    async with running_server(tmp_path) as server:
        with Http2(server.port) as client:
            await client.send(request("GET", f"/{KEY}", fields=offer))
            await until(lambda: client.read().ended)


async def test_a_flood_of_tiny_frames_is_read_a_little_at_a_time(tmp_path, monkeypatch):
    """Opening a stream and resetting it takes 26 bytes, and no limit on open streams applies."""
    frames_by_turn = [0]

    def counted(connection, frame, receive=H2Connection._receive_frame):
        frames_by_turn[-1] += 1
        return receive(connection, frame)

    async with connected(tmp_path) as test:
        client = test.client
        for _ in range(1_000):
            client.h2.reset_stream(client.open("GET", "/health/live"))
        last = client.open("GET", "/health/live")
        monkeypatch.setattr(H2Connection, "_receive_frame", counted)
        assert not client.offer(client.h2.data_to_send())
        while sum(frames_by_turn) <= 2_000:
            frames_by_turn.append(0)
            await trio.lowlevel.checkpoint()
        assert await client.status(last) == 204
    assert max(frames_by_turn) < 700
