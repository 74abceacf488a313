import ssl

import httpx
import pytest
import trio
import trustme

from tests.http.front.wire import BEAT, KEY, Wire, pass_seconds, until
from tests.support.accounts import any_scope, change
from tests.support.in_process import running_server
from tocsin import __version__


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def tls(tmp_path, authority):
    path = tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(path)
    return {"certfile": path, "keyfile": path}


@pytest.mark.parametrize("version", ["HTTP/1.1", "HTTP/2"])
async def test_beats_and_parked_polls(tmp_path, tls, authority, version):
    trust = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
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
