import ssl
import time
from contextlib import ExitStack, suppress

import httpx
import pytest
import trio

from tests.http.front.wire import (
    BEAT,
    CHECK,
    KEY,
    LIVE,
    Wire,
    call,
    certify,
    pass_seconds,
    request,
    until,
)
from tests.support.accounts import any_scope, change
from tests.support.in_process import running_server
from tocsin import __version__
from tocsin.http.front.handshake import Handshake


@pytest.fixture
def certified(tmp_path):
    return certify(tmp_path)


@pytest.fixture
def tls(certified):
    return certified[0]


@pytest.fixture
def trust(certified):
    return certified[1]


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
async def test_beats_and_parked_polls(tmp_path, tls, trust, version):
    async with (
        running_server(tmp_path, **tls) as server,
        httpx.AsyncClient(
            base_url=server.http.base_url,
            verify=trust,
            http2=version == "HTTP/2",
            trust_env=False,
            timeout=30,
        ) as http,
    ):
        beat = await http.post(f"/{KEY}", content=b"")
        assert (beat.status_code, beat.http_version, beat.url.scheme) == (200, version, "https")
        assert beat.headers["tocsin-version"] == __version__
        account, scope, delivered = server.account(), any_scope(), []
        account.http = http

        async def listen(id):
            polled = await account.request("GET", f"/v1/subscriptions/{id}/events")
            delivered.extend(each["event"]["id"] for each in polled.json()["deliveries"])

        subscribe = "POST", "/v1/subscriptions", {"scope": scope}
        ids = [(await account.request(*subscribe)).json()["id"] for _ in range(5)]
        async with trio.open_nursery() as nursery:
            for id in ids:
                nursery.start_soon(listen, id)
            await until(lambda: server.lane.api.actors.runtime.statistics().parked == 5)
            assert server.lane.statistics().connections == (1 if version == "HTTP/2" else 5)
            with Wire(server.port):  # a handshake that never comes holds nobody up
                other = server.account("other")
                published = await other.request("POST", "/v1/events", change(scope))
        assert delivered == [published.json()["id"]] * 5


async def test_plain_http_to_the_tls_port_is_dropped(tmp_path, tls):
    async with running_server(tmp_path, **tls) as server:
        with Wire(server.port) as wire:
            await wire.send(BEAT)
            await until(lambda: wire.read().ended)
        assert (await server.http.get(f"/{KEY}")).status_code == 404


async def test_a_handshake_has_30_seconds(tmp_path, mock_clock, tls):
    async with running_server(tmp_path, **tls) as server:
        with Wire(server.port) as wire:
            await wire.send(b"\x16\x03\x01")
            await pass_seconds(mock_clock, 29)
            assert not wire.read().ended
            await pass_seconds(mock_clock, 4)
            assert server.lane.statistics().connections == 0


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
async def test_a_connection_goes_to_hypercorn_and_back(tmp_path, tls, trust, version):
    trust.maximum_version = version
    async with running_server(tmp_path, **tls) as server:
        with Wire(server.port, tls=trust) as wire:
            replies = [await wire.ask(each) for each in (BEAT, LIVE, CHECK, LIVE + BEAT)]
            replies.append(await wire.reply())
    assert [reply.status for reply in replies] == [200, 204, 200, 204, 200]
    assert [reply.by_lane for reply in replies] == [True, False, True, False, True]


@pytest.mark.parametrize(
    ("offer", "chosen"),
    [
        ([], None),
        (["http/1.1"], "http/1.1"),
        (["h2", "http/1.1"], "http/1.1"),
        (["h2"], "h2"),
        (["http/1.1", "h2"], "h2"),
    ],
)
async def test_the_protocol_for_a_hello_that_comes_in_pieces(tmp_path, tls, trust, offer, chosen):
    trust.set_alpn_protocols(offer)
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trust.wrap_bio(incoming, outgoing, server_hostname="127.0.0.1")
    with suppress(ssl.SSLWantReadError):
        client.do_handshake()
    async with running_server(tmp_path, **tls) as server:
        with Wire(server.port) as wire:
            await wire.send(outgoing.read(1), outgoing.read(3), outgoing.read(99), outgoing.read())
            incoming.write(await until(lambda: wire.read().received))
    client.do_handshake()
    assert client.selected_alpn_protocol() == chosen


async def test_a_slow_reader_gets_every_reply_whole(tmp_path, tls, trust, express):
    async with running_server(tmp_path, express=express, **tls) as server:
        keys = call(server.account(), "POST", "/v1/batch/beats", {"keys": ["?"] * 1000})
        with Wire(server.port, receive_buffer=4096, tls=trust) as wire:
            await wire.ask(LIVE)  # Hypercorn leaves the kernel little room for unsent bytes
            await wire.send(keys * 3 + BEAT)
            replies = [await wire.reply() for _ in range(4)]
    assert [len(reply.json()["results"]) for reply in replies[:3]] == [1000] * 3
    assert {(reply.status, reply.by_lane) for reply in replies} == {(200, express)}


async def test_the_server_says_goodbye_before_it_closes(tmp_path, tls, trust, express):
    async with running_server(tmp_path, express=express, **tls) as server:
        with Wire(server.port, tls=trust) as wire:
            await wire.send(request("GET", f"/{KEY}", fields=["Connection: close"]))
            assert [reply.status for reply in await wire.rest()] == [404]
            assert not wire.was_cut


async def test_a_goodbye_behind_a_request_ends_the_connection(tmp_path, tls, trust, express):
    async with running_server(tmp_path, express=express, **tls) as server:
        with Wire(server.port, tls=trust) as wire:
            await wire.ask(CHECK)
            wire.offer(BEAT)
            with suppress(ssl.SSLWantReadError):
                wire.sock.unwrap()
            await until(lambda: server.lane.statistics().connections == 0)
        assert (await server.http.get(f"/{KEY}")).status_code == 200


async def test_requests_are_served_amid_a_crowd_of_handshakes(tmp_path, tls, trust, monkeypatch):
    def slow(handshake, step=Handshake.step):
        time.sleep(0.002)
        answered.append(bool(known.ready()))
        if len(answered) == 2:
            known.offer(CHECK)
        step(handshake)

    answered = []
    async with running_server(tmp_path, **tls) as server:
        with ExitStack() as stack:
            known, *crowd = (stack.enter_context(Wire(server.port, tls=trust)) for _ in range(21))
            await known.ask(CHECK)
            monkeypatch.setattr(Handshake, "step", slow)
            for wire in crowd:
                wire.offer(CHECK)
            await until(lambda: len(answered) >= len(crowd))
            monkeypatch.undo()
            assert answered.index(True) < 10
            assert [(await wire.ask(CHECK)).status for wire in crowd] == [404] * len(crowd)
