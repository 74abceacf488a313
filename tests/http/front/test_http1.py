"""HTTP/1.x as clients and proxies really speak it, with the lane and without."""

import json

import pytest

from tests.http.front.wire import BEAT, CHECK, KEY, LIVE, Wire, call, poll, request, until
from tests.support.accounts import any_scope, change
from tests.support.in_process import running_server
from tocsin.http.exchange import HEAD_BYTES

CHUNKED = ["Transfer-Encoding: chunked", "Content-Type: application/json", "Idempotency-Key: k"]


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


async def test_a_connection_goes_to_hypercorn_and_comes_back(tmp_path):
    async with running_server(tmp_path) as server:
        with Wire(server.port) as wire:
            for _ in range(3):
                assert (await wire.ask(BEAT)).by_lane
                await wire.send(LIVE[:-2])
                await until(lambda: server.lane.statistics().with_hypercorn == 1)
                assert not (await wire.ask(LIVE[-2:])).by_lane
                await until(lambda: server.lane.statistics().with_hypercorn == 0)
                assert server.lane.statistics().connections == 1


@pytest.mark.parametrize(
    "closing",
    [
        request("POST", f"/{KEY}", b"", version="1.0"),
        request("POST", f"/{KEY}", b"", ["Connection: keep-alive"], version="1.0"),
        request("POST", f"/{KEY}", b"", ["Connection: close"]),
        request("POST", f"/{KEY}", b"", ["Connection: close"]) + b"\r\n",
    ],
    ids=["1.0", "1.0 keep-alive", "close", "close and an empty line"],
)
async def test_a_closing_request_is_answered_and_is_the_last(tmp_path, express, closing):
    async with running_server(tmp_path, express=express) as server:
        with Wire(server.port) as wire:
            await wire.send(closing + request("DELETE", f"/{KEY}"))
            [reply] = await wire.rest()
        assert (reply.status, reply.by_lane, reply.fields["connection"]) == (200, express, "close")
        assert (await server.http.get(f"/{KEY}")).status_code == 200


async def test_http_1_0_needs_no_host(tmp_path):
    async with running_server(tmp_path) as server:
        with Wire(server.port) as wire:
            sent = f"POST /{KEY} HTTP/1.0\r\nContent-Length: 0\r\n\r\n".encode()
            assert (await wire.ask(sent)).status == 200


async def test_expect_is_answered_at_once_and_the_beat_waits_for_the_body(tmp_path):
    sent = request("POST", f"/{KEY}", b"output", ["Expect: 100-continue"])
    async with running_server(tmp_path) as server:
        with Wire(server.port) as wire:
            assert (await wire.ask(sent[:-6])).status == 100
            await wire.send(sent[-6:-1])
            assert (await server.http.get(f"/{KEY}")).status_code == 404
            assert (await wire.ask(sent[-1:])).status == 200
            reply = await wire.ask(CHECK)
            assert (reply.status, reply.by_lane) == (200, True)


async def test_chunked_bodies(tmp_path, express):
    async with running_server(tmp_path, express=express) as server:
        account, body = server.account(), json.dumps(change(any_scope())).encode()
        publish = call(account, "POST", "/v1/events", fields=CHUNKED)
        with Wire(server.port) as wire:
            pieces = publish, chunk(body[:9]), chunk(body[9:]), b"0\r\nTrailer: x\r\n\r\n"
            assert (await wire.ask(*pieces)).status == 201
            beat = request("POST", f"/{KEY}", fields=CHUNKED) + chunk(b"x") + chunk(b"")
            assert (await wire.ask(beat)).status == 411
            assert (await wire.ask(CHECK)).by_lane == express
            reply = await wire.ask(publish, chunk(b" " * 70_000))  # and no end in sight
            assert (reply.status, reply.fields["connection"]) == (413, "close")


async def test_a_request_hidden_behind_two_lengths_is_not_served(tmp_path, express):
    hiding = request("POST", "/v1/events", chunk(b"") + BEAT, ["Content-Length: 5"])
    async with running_server(tmp_path, express=express) as server:
        with Wire(server.port) as wire:
            await wire.send(hiding)
            assert [reply.status for reply in await wire.rest()] == [400]
        assert (await server.http.get(f"/{KEY}")).status_code == 404


@pytest.mark.parametrize("target", [f"/{KEY}", "/health/live", "/no/such/route"])
async def test_an_offer_of_a_websocket_is_ignored(tmp_path, express, target):
    offer = [
        "Connection: Upgrade",
        "Upgrade: websocket",
        "Sec-WebSocket-Version: 13",
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==",
    ]
    async with running_server(tmp_path, express=express) as server:
        with Wire(server.port) as wire:
            offered = await wire.ask(request("GET", target, fields=offer))
            assert offered == await wire.ask(request("GET", target))


async def test_an_offer_of_http2_with_a_body_is_answered_in_http1(tmp_path, express):
    offer = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"]
    async with running_server(tmp_path, express=express) as server:
        with Wire(server.port) as wire:
            assert (await wire.ask(request("POST", f"/{KEY}", b"", offer))).status == 200
            assert (await wire.ask(CHECK)).status == 200


@pytest.mark.parametrize("step", [1_000, 100_000], ids=["in pieces", "at once"])
async def test_a_head_may_have_16_kib(tmp_path, express, step):
    def pieces(size):
        bare = request("POST", f"/{KEY}", b"", ["Cookie: "])
        data = bare.replace(b"Cookie: ", b"Cookie: " + b"c" * (size - len(bare)))
        return [data[at : at + step] for at in range(0, size, step)]

    async with running_server(tmp_path, express=express) as server:
        for size in (HEAD_BYTES + 1, 5 * HEAD_BYTES):
            with Wire(server.port) as wire:
                reply = await wire.ask(*pieces(size))
                assert (reply.status, b"16384 bytes" in reply.body) == (431, True)
        with Wire(server.port) as wire:
            assert (await wire.ask(CHECK)).status == 404
            assert (await wire.ask(*pieces(HEAD_BYTES))).status == 200


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (b"hello\r\n\r\n", "illegal request line"),
        (b"\x16\x03\x01\x02\x00\x01\x00", "illegal request line"),
        (CHECK.replace(b"Host", b"Ghost"), "Host"),
        (CHECK.replace(b" HTTP", b"?reset=2030-01-01 12:00Z HTTP"), "illegal request line"),
        (request("GET", f"/{KEY}", fields=["Authorization : Bearer secret"]), "header line"),
        (request("POST", f"/{KEY}", fields=["Content-Length: -1"]), "Content-Length"),
        (request("POST", f"/{KEY}", fields=["Transfer-Encoding: gzip"]), "Transfer-Encoding"),
        (request("POST", "/v1/events", fields=CHUNKED) + b"secret\r\n", "chunk"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_malformed_request_is_told_why_and_nothing_is_quoted(tmp_path, sent, reason):
    async with running_server(tmp_path) as server:
        with Wire(server.port) as wire:
            await wire.send(sent)
            [reply] = await wire.rest()
    error = reply.json()["error"]
    assert (reply.status, reply.fields["cache-control"]) == (400, "no-store")
    assert error.startswith("request_invalid: ") and reason in error
    assert "secret" not in error and KEY not in error


async def test_no_target_is_a_fault_of_the_server(tmp_path):
    targets = ["*", "?x", "http://[", "http://", "//", "/%", "/%ff%00", "/v1/../x", "\\", "/a//b"]
    async with running_server(tmp_path) as server:
        with Wire(server.port) as wire:
            for target in targets:
                for method in ("GET", "OPTIONS", "CONNECT", "BREW"):
                    reply = await wire.ask(request(method, target))
                    assert reply.status in (400, 404, 405), (method, target)


async def test_a_client_that_shuts_its_sending_side_still_gets_its_replies(tmp_path, express):
    async with running_server(tmp_path, express=express) as server:
        with Wire(server.port) as wire:
            assert not wire.offer(BEAT + LIVE + CHECK)
            wire.shut()
            assert [reply.status for reply in await wire.rest()] == [200, 204, 200]
        await until(lambda: server.lane.statistics().connections == 0)


async def test_a_body_that_is_cut_short_is_no_beat(tmp_path, express):
    async with running_server(tmp_path, express=express) as server:
        with Wire(server.port) as wire:
            await wire.send(request("POST", f"/{KEY}", b"output")[:-1])
            wire.shut()
            assert [reply.status for reply in await wire.rest()] == [400]
        assert (await server.http.get(f"/{KEY}")).status_code == 404


@pytest.mark.parametrize(
    ("express", "behind"),
    [(True, b""), (False, b""), (True, CHECK)],
    ids=["express", "no-express", "pipelined"],
)
@pytest.mark.parametrize("leave", [Wire.shut, Wire.reset, Wire.__exit__])
async def test_a_poll_whose_client_left_takes_nothing(tmp_path, express, leave, behind):
    async with running_server(tmp_path, express=express) as server:
        account, scope, runtime = server.account(), any_scope(), server.lane.api.actors.runtime
        with Wire(server.port) as other, Wire(server.port) as wire:
            subscribe = call(account, "POST", "/v1/subscriptions", {"scope": scope})
            subscription = (await other.ask(subscribe)).json()
            await wire.send(poll(account, subscription) + behind)
            await until(lambda: runtime.statistics().parked == 1)
            leave(wire)
            await until(lambda: runtime.statistics().parked == 0)
            await other.ask(call(account, "POST", "/v1/events", change(scope)))
            taken = await other.ask(poll(account, subscription, "?wait=0"))
            assert len(taken.json()["deliveries"]) == 1


async def test_an_error_that_reaches_quart_is_logged_without_the_path(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr("tocsin.http.front.app._for_quart", lambda _: 1 / 0)
    async with running_server(tmp_path, express=False) as server:
        assert (await server.http.get(f"/{KEY}")).status_code == 500
    assert ("ZeroDivisionError" in caplog.text, KEY in caplog.text) == (True, False)
    assert [record.getMessage() for record in caplog.records if record.exc_info] == [
        "a request failed"
    ]
    caplog.clear()
