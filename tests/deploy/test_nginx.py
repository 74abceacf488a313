"""deploy/nginx.conf in front of a real server, with only its addresses and paths changed."""

import ssl
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import pytest
import trustme

from tests.support.accounts import Account, any_scope
from tests.support.processes import ROOT, Server, unused_port, wait_until

pytestmark = pytest.mark.deploy

MAIN = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    {site}
}}
"""


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "tocsin") as running:
        yield running


@pytest.fixture(params=["HTTP/1.1", "HTTP/2"])
def acme(request, tmp_path, server):
    """An account that goes through nginx."""
    authority, trust, port = trustme.CA(), ssl.create_default_context(), unused_port()
    authority.configure_trust(trust)
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "fullchain.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "privkey.pem")
    site = (ROOT / "deploy/nginx.conf").read_text()
    for theirs, ours in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:8470": f"127.0.0.1:{server.port}",
        "/etc/ssl/tocsin": str(tmp_path),
        "/var/log/nginx": str(tmp_path),
    }.items():
        assert theirs in site
        site = site.replace(theirs, ours)
    (tmp_path / "nginx.conf").write_text(MAIN.format(site=site))
    nginx = subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "main.log"])
    url, http2 = f"https://127.0.0.1:{port}", request.param == "HTTP/2"
    try:
        with httpx.Client(
            base_url=url, verify=trust, http2=http2, trust_env=False, timeout=90
        ) as http:
            wait_until((tmp_path / "nginx.pid").exists)
            assert http.get("/health/ready").http_version == request.param
            yield Account(http, server.account().token, "acme")
    finally:
        nginx.terminate()
        nginx.wait()


def is_receiving(account):
    [channel] = account.expect(200, "GET", "/v1/inspection")["channels"]
    return channel["listeners"][0]["receiving"]


def test_a_poll_waits_for_its_event_and_ends_with_its_client(acme, server):
    scope, direct = any_scope(), Account(server.http, acme.token, acme.org)
    subscription = acme.subscribe(scope)
    with ThreadPoolExecutor() as pool:
        polling = pool.submit(acme.poll, subscription, 60)
        wait_until(lambda: is_receiving(direct))
        id = direct.publish(scope)
        [delivery] = polling.result()
    assert delivery["event"]["id"] == id
    acme.ack(subscription, delivery)

    with pytest.raises(httpx.ReadTimeout):
        acme.request("GET", f"/v1/subscriptions/{subscription['id']}/events?wait=60", timeout=0.3)
    acme.http.close()
    wait_until(lambda: not is_receiving(direct))


@pytest.mark.soak
def test_the_longest_poll_is_not_cut_short(acme):
    assert acme.poll(acme.subscribe(any_scope()), wait=60) == []


def test_odd_names_long_headers_and_large_output_get_through(acme):
    path = f"/v1/watches/{quote('a %41 ?#é')}"
    watch = acme.expect(201, "PUT", path, {"expire": 60}, headers={"X-Long": "x" * 12_000})
    assert watch["name"] == "a %41 ?#é"
    output = b"x" * 3_000_000 + b"the end"
    acme.expect(200, "DELETE", f"/{watch['key']}?exit=1", content=output)
    assert acme.expect(200, "GET", f"{path}/history")["runs"][0]["output"].endswith("the end")


def test_a_stream_passes_at_once_and_its_ticket_is_not_logged(acme, server, tmp_path):
    scope, direct = any_scope(), Account(server.http, acme.token, acme.org)
    query = acme.expect(201, "POST", "/v1/tickets", {"scopes": [scope]})
    with acme.http.stream("GET", "/v1/stream", params=query, timeout=10) as reply:
        data = (line for line in reply.iter_lines() if line.startswith("data: "))
        assert "reason" in next(data)
        for revision in range(3):
            assert direct.publish(scope, revision) in next(data)
        server.stop()
        assert list(data) == []
    with pytest.raises(httpx.TransportError):  # and not a 502, which would end an EventSource
        acme.http.get("/v1/stream", params=query)
    wait_until(lambda: " GET 444 " in (tmp_path / "tocsin.log").read_text())
    assert [log.name for log in tmp_path.rglob("*.log") if query["ticket"] in log.read_text()] == []


def test_no_log_has_a_key_even_with_the_server_down(acme, server, tmp_path):
    key = str(uuid.uuid4())
    assert acme.http.post(f"/{key}", headers={"Referer": key}).status_code == 200
    server.kill()
    assert acme.http.post(f"/{key}").status_code == 502
    wait_until(lambda: " POST 502 " in (tmp_path / "tocsin.log").read_text())
    assert [log.name for log in tmp_path.rglob("*.log") if key in log.read_text()] == []
