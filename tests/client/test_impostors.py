"""Only Tocsin's own answers count, as successes or as refusals."""

import math
import uuid

import pytest

from tests.client.proxy import AS_TOCSIN
from tocsin.client import Client, Refused, TocsinError, Unreachable, WatchRules, new_key, resource

HTML, TEXT = {"Content-Type": "text/html"}, {"Content-Type": "text/plain; charset=utf-8"}
ANSWERS = [
    (200, b"<form>Sign in</form>", HTML),
    (200, b"", {}),
    (200, b"OK", TEXT),
    (200, b'{"login": "/sso"}', {"Content-Type": "application/json"}),
    (202, b"", {}),
    (204, b"", {}),
    (302, b"", {"Location": "/sso"}),
    (401, b'{"error": "invalid_token"}', {}),
    (403, b"<h1>Forbidden</h1>", HTML),
    (404, b"404 page not found\n", TEXT),
    (404, b'{"error": "watch_not_found: says the gateway"}', {}),
    (409, b"conflict", TEXT),
    (413, b"", {}),
    (503, b"<h1>Maintenance</h1>", HTML | {"Retry-After": "3600"}),
    (522, b"error code: 522", TEXT),
]


def calls(client, scope):
    key = new_key()
    return [
        lambda: client.beat(key),
        lambda: client.check(key),
        lambda: client.finish(key, 3, "disk full"),
        lambda: client.beat_many([key]),
        lambda: client.publish(scope, "paid", resource("order", 1), 1),
        lambda: client.delete_watch(key),
        lambda: client.unsubscribe(f"esub_{0:030}"),
    ]


@pytest.mark.parametrize(("status", "body", "headers"), ANSWERS)
def test_no_call_takes_it_for_an_answer(server, proxy, scope, status, body, headers):
    proxy.answer("", status, body, headers, math.inf)
    with Client(proxy.url, server.token, retry_for=0) as client:
        for call in calls(client, scope):
            with pytest.raises(Unreachable, match="other than Tocsin") as caught:
                call()
            assert (caught.value.status, caught.value.transient) == (status, True)


def test_a_failure_lands_whole_after_any_of_them(proxied, proxy, no_pauses, monkeypatch):
    monkeypatch.setattr("tocsin.client.calls.replies._LONGEST_RETRY_AFTER_OF_OTHERS_SECONDS", 0)
    name = uuid.uuid4().hex
    key = proxied.set_watch(name, WatchRules(every="1d")).key
    for answer in ANSWERS:
        if answer[0] != 413:
            proxy.answer("DELETE", *answer)
    with proxied.job(key) as job:
        job.fail(3, "disk full")
    [run] = proxied.watch_history(name).runs
    assert (run.exit_code, run.output) == (3, "disk full")


def test_a_server_without_the_header_is_known_by_its_replies(proxied, proxy, scope, no_pauses):
    proxy.passed_headers = ["Content-Type"]
    proxy.answer("POST", 200, b"<form>Sign in</form>", HTML)
    proxy.answer("DELETE", 404, b"404 page not found\n", TEXT)
    beat, check, finish, *others = calls(proxied, scope)
    assert [step() and step().state for step in (beat, check, finish, check)] == [
        *(None, "normal"),
        *(None, "missing"),
    ]
    for call in others:
        call()
    with pytest.raises(Refused, match="version 4"):
        proxied.beat(uuid.UUID(int=1))
    assert len(proxy.seen("missing-status=200")) == 1


@pytest.mark.parametrize("path", ["/ping", "/ping/", "//ping//", "/%70ing", "/ui/../ping/"])
def test_the_base_url_of_pings_stands_for_the_server(server, client, path):
    name = uuid.uuid4().hex
    key = client.set_watch(name, WatchRules(every="1d")).key
    with Client(server.url + path) as mistaken, mistaken.job(key) as job:
        job.fail(3)
    assert [run.exit_code for run in client.watch_history(name).runs] == [3]


@pytest.mark.parametrize("path", ["/ping/ping", "/ping/{key}", "/{key}", "/v1/watches", "/ui"])
def test_another_path_records_nothing_and_says_so(server, client, caplog, path):
    name = uuid.uuid4().hex
    key = client.set_watch(name, WatchRules(every="1d")).key
    with Client(server.url + path.format(key=key)) as mistaken, mistaken.job(key) as job:
        job.fail(3)
    assert client.get_watch(name).state == "new"
    assert "was not reported" in caplog.text and key not in caplog.text


def test_a_ping_or_a_missing_route_is_not_taken_for_what_was_asked(server, proxied, proxy):
    proxy.answer("POST", 200, b"OK", TEXT | AS_TOCSIN)
    with pytest.raises(TocsinError, match="without a path"):
        proxied.beat(new_key())
    with Client(f"{server.url}/v1", server.token) as lost, pytest.raises(Refused):
        lost.unsubscribe(f"esub_{0:030}")


def test_a_token_that_was_replaced_under_way_is_tried_once_more(server):
    tokens = iter(["revoked", server.token, "revoked", "revoked-too"])
    with Client(server.url, tokens.__next__, retry_for=0) as client:
        assert client.inspect().organization == "default"
        with pytest.raises(Refused, match="token_invalid"):
            client.inspect()
