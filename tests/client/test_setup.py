"""What the client does before, or without, a Tocsin server."""

import inspect
import logging
import math
import ssl
import subprocess
import sys
import traceback
from unittest import mock

import pytest
import trustme

from tests.client.flavours import FLAVOURS, open_client
from tests.client.proxy import AS_TOCSIN, Proxy
from tocsin.client import (
    AsyncClient,
    Client,
    Refused,
    Scope,
    TocsinError,
    Unreachable,
    new_key,
    resource,
    resource_number,
)
from tocsin.client.listening.feed import Pace

TOKEN = "very-secret-token"


@pytest.fixture
def stranger(dead_url):
    """A web server that is not Tocsin, and says what the test tells it to."""
    proxy = Proxy(dead_url)
    yield proxy
    proxy.close()


def test_importing_the_client_loads_no_server_code():
    program = "import sys, tocsin.client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    server = ("tocsin.actors", "tocsin.http", "tocsin.persistence", "quart", "hypercorn", "nats")
    assert "tocsin.client.listening.listener" in loaded
    assert [name for name in loaded if name.startswith(server)] == []


def test_both_clients_have_the_same_methods_and_each_in_its_own_manner():
    assert set(dir(Client)) ^ set(dir(AsyncClient)) == {
        *("close", "__enter__", "__exit__"),
        *("aclose", "__aenter__", "__aexit__"),
    }
    assert inspect.iscoroutinefunction(AsyncClient.beat)
    assert not inspect.iscoroutinefunction(Client.beat)
    mock.create_autospec(Client, instance=True).beat(new_key())


def test_settings_come_from_the_environment_without_stray_whitespace(monkeypatch, stranger):
    monkeypatch.setenv("TOCSIN_URL", f"{stranger.url}/behind/a/proxy/\r")
    monkeypatch.setenv("TOCSIN_TOKEN", f"{TOKEN}\r\n")
    monkeypatch.setenv("TOCSIN_ORG", "Åbo 🔔")
    stranger.answer("DELETE", 204, headers=AS_TOCSIN)
    with Client() as client:
        assert client.delete_watch("50% of a? #b")
    [request] = stranger.exchanges
    assert request.line == "DELETE /behind/a/proxy/v1/watches/50%25%20of%20a%3F%20%23b"
    assert request.headers["Authorization"] == f"Bearer {TOKEN}"
    assert request.headers["X-EventCanon-Organization"].encode("latin-1").decode() == "Åbo 🔔"


def test_a_token_function_is_asked_before_each_call_and_keys_go_without(stranger):
    stranger.answer("DELETE", 204, headers=AS_TOCSIN, times=2)
    stranger.answer("POST", 200, headers=AS_TOCSIN)
    with Client(stranger.url, iter(["first", "second"]).__next__) as client:
        client.delete_watch("a")
        client.beat(new_key())
        client.delete_watch("a")
    sent = [each.headers["Authorization"] for each in stranger.exchanges]
    assert sent == ["Bearer first", None, "Bearer second"]


def test_the_environments_proxy_is_used(monkeypatch, stranger):
    monkeypatch.setenv("http_proxy", stranger.url)
    stranger.answer("POST", 200, headers=AS_TOCSIN)
    with Client("http://tocsin.invalid", retry_for=0) as client:
        client.beat(key := new_key())
    assert [each.line for each in stranger.exchanges] == [f"POST http://tocsin.invalid/{key}"]


def test_a_proxy_never_sees_what_is_meant_for_this_machine(monkeypatch, stranger, dead_url):
    monkeypatch.setenv("http_proxy", stranger.url)
    with Client(dead_url, retry_for=0) as client, pytest.raises(Unreachable):
        client.beat(new_key())
    assert stranger.exchanges == []


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("https_proxy", "socks4://me:hunter2@127.0.0.1:1", "proxy is not an http://"),
        ("https_proxy", "http://me:hunter2/@127.0.0.1:1", "proxy is not an http://"),
        ("https_proxy", "socks5://{dead}", "no reply"),
        ("SSL_CERT_FILE", "/no/such/file", "SSL_CERT_FILE"),
        ("SSL_CERT_FILE", __file__, "SSL_CERT_FILE"),
    ],
)
def test_a_broken_environment_fails_the_calls_and_not_the_job(
    monkeypatch, dead_url, caplog, flavour, variable, value, advice
):
    monkeypatch.setenv("https_proxy", dead_url)
    monkeypatch.setenv(variable, value.format(dead=dead_url.removeprefix("http://")))
    with (
        open_client(flavour, "https://tocsin.invalid", retry_for=0) as client,
        client.job(new_key()),
    ):
        pass
    assert "cannot be reported" in caplog.text
    assert advice in caplog.text and "hunter2" not in caplog.text


def test_a_certificate_is_verified_and_a_bad_one_is_not_retried(dead_url):
    authority = trustme.CA()
    served, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(served)
    authority.configure_trust(trusting)
    secure = Proxy(dead_url, tls=served)
    secure.answer("POST", 200, headers=AS_TOCSIN)
    with (
        Client(secure.url, retry_for=math.inf) as client,
        pytest.raises(Unreachable, match=r"CERTIFICATE_VERIFY_FAILED.*SSL_CERT_FILE"),
    ):
        client.beat(new_key())
    with Client(secure.url, tls=trusting) as client:
        client.beat(new_key())
    secure.close()
    assert len(secure.exchanges) == 1


@pytest.mark.parametrize(
    "url",
    ["127.0.0.1:8470", "ftp://127.0.0.1", "http://", "http://[::1", "http://u:hunter2@127.0.0.1"],
)
def test_a_malformed_url_is_refused_without_being_echoed(url):
    with pytest.raises(ValueError, match="the server's URL") as caught:
        Client(url)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda client: client.beat("../v1/events"), "a key is a UUID"),
        (lambda client: client.beat_many([new_key(), ""]), "a key is a UUID"),
        (lambda client: client.job(new_key(), every=0).__enter__(), "positive"),
        (lambda client: client.get_watch(".."), "not a watch name"),
        (lambda client: client.publish(None, "a", "b", 1, "a b"), "idempotency key"),
        (
            lambda client: client.listen(
                Scope("shop", "acme", resource("store", 1)),
                name="a",
                on_event=print,
                reconcile=None,
                lease=0.5,
            ),
            "whole seconds",
        ),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(stranger, call, message):
    with Client(stranger.url, TOKEN) as client, pytest.raises(ValueError, match=message):
        call(client)
    assert stranger.exchanges == []


def test_no_secret_is_in_a_log_an_error_or_a_repr(stranger, caplog):
    caplog.set_level(logging.DEBUG)
    key = new_key()
    stranger.answer("POST", 200, headers=AS_TOCSIN)
    stranger.answer("GET /v1", 401)
    for kind in ("text/html", "text/plain"):
        stranger.answer("GET", 404, f"No such page: /{key}".encode(), {"Content-Type": kind})
    with Client(stranger.url, TOKEN, retry_for=0) as client:
        with client.job(key) as job:
            shown = [repr(client), repr(vars(client)), repr(job)]
        broken = Client(stranger.url, f"{TOKEN}\nrest")
        for call in (client.inspect, broken.inspect, *[lambda: client.check(key)] * 3):
            with pytest.raises((TocsinError, ValueError)) as caught:
                call()
            shown += traceback.format_exception(caught.value)
    everything = "".join(shown) + caplog.text
    assert "was not reported" in caplog.text
    assert key not in everything and TOKEN not in everything


def test_a_wrong_server_is_never_taken_for_a_verdict_on_the_key(stranger):
    stranger.answer("GET", 404, b"not found", {"Content-Type": "text/plain"})
    stranger.answer("GET", 200, b"<h1>Welcome</h1>")
    with Client(stranger.url, retry_for=0) as client:
        with pytest.raises(Unreachable, match="not found"):
            client.check(new_key())
        with pytest.raises(TocsinError, match="check the URL"):
            client.check(new_key())


def test_a_call_gives_up_at_once_if_told_to_wait_past_its_time(stranger):
    later = AS_TOCSIN | {"Retry-After": "30"}
    stranger.answer("POST", 429, b'{"error": "rate_limited: wait"}', later, 9)
    with Client(stranger.url, retry_for=20) as client, pytest.raises(Refused) as caught:
        client.beat(new_key())
    error = caught.value
    assert (error.code, error.retry_after, error.transient) == ("rate_limited", 30, True)
    assert len(stranger.exchanges) == 1


def test_numbers_survive_the_trip_through_a_resource_and_other_ids_stay_apart():
    assert resource("order", 42) == resource("order", "42") == f"order_{'0' * 28}42"
    assert resource_number(resource("order", 10**30 - 1)) == 10**30 - 1
    others = {resource("order", each) for each in (7, "007", -7, 10**30 + 7, "\u0667", "seven")}
    assert len(others) == 6
    assert {len(each) for each in others} == {36}
    with pytest.raises(ValueError, match="1 to 12 letters"):
        resource("Order", 1)


def test_the_pace_rises_with_quick_handlers_and_drops_at_once_with_a_slow_one():
    pace = Pace(lease=30, at_once=1_000)
    taken = []
    for _ in range(7):
        taken.append(pace.most)
        pace.record(pace.most, pace.most * 1e-5)
    assert (taken, pace.lease) == ([1, 4, 16, 64, 256, 1_000, 1_000], 30)
    pace.record(2, 100)
    assert (pace.most, pace.lease) == (1, 150)
    pace.record(1, 5_000)
    assert (pace.most, pace.lease) == (1, 3_600)
