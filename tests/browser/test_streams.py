"""Chromium's own EventSource, on another origin than the server's: examples/live.html."""

import subprocess
import sys

import httpx
import pytest

from tests.support.accounts import any_scope
from tests.support.processes import ROOT, Server, environment, unused_port

pytestmark = pytest.mark.browser

RECORD = """url => {
    window.seen = [];
    window.source = new EventSource(url);
    source.addEventListener("reset", (it) => seen.push(JSON.parse(it.data).reason));
    source.onmessage = (it) => seen.push(JSON.parse(it.data).data.revision);
}"""


@pytest.fixture
def site(tmp_path):
    """The shop's URL, the server that allows it, and the shop's account."""
    url = f"http://127.0.0.1:{(port := unused_port())}"
    with Server(tmp_path, "--cors-origin", url) as server:
        account = server.account(org="default")
        with subprocess.Popen(
            [sys.executable, ROOT / "examples/shop.py", str(port)],
            env=environment(TOCSIN_URL=server.url, TOCSIN_TOKEN=account.token),
            stdout=subprocess.PIPE,
        ) as shop:
            try:
                shop.stdout.readline()
                yield url, server, account
            finally:
                shop.kill()


def test_the_live_page_follows_prices_through_a_crash_and_a_new_ticket(site, page, expect):
    url, server, account = site

    def set_price(product, price):
        httpx.put(f"{url}/products/{product}", content=str(price), trust_env=False)

    def first_ticket_is_brief(route):
        scope = any_scope("default") | {"resource": "products_" + "0" * 30}
        brief = account.expect(201, "POST", "/v1/tickets", {"scopes": [scope], "expires": 2})
        route.fulfill(json={"url": f"{server.url}/v1/stream?ticket={brief['ticket']}"})

    set_price(1, 100)
    page.route(f"{url}/stream", first_ticket_is_brief, times=1)
    with page.expect_request(lambda it: "last_event_id=" in it.url and it.url[-1] != "="):
        page.goto(url)
        expect(page.get_by_role("listitem")).to_have_text(["Product 1: 100"])
        set_price(2, 200)
        expect(page.get_by_role("listitem")).to_have_text(["Product 1: 100", "Product 2: 200"])
    expect(page.get_by_role("status")).to_have_text("Live")
    server.kill()
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    set_price(1, 150)
    server.start()
    expect(page.get_by_role("listitem")).to_have_text(["Product 1: 150", "Product 2: 200"])


def test_a_plain_event_source_misses_nothing_across_restarts(site, page):
    url, server, account = site
    scope = any_scope("default")
    ticket = account.expect(201, "POST", "/v1/tickets", {"scopes": [scope]})["ticket"]
    page.goto(url)
    page.evaluate(RECORD, f"{server.url}/v1/stream?ticket={ticket}")
    page.wait_for_function("seen.length")
    server.stop()
    server.start()
    page.wait_for_function("source.readyState === EventSource.OPEN")
    for revision in 1, 2:  # the second connection has brought no id
        server.kill()
        server.start()
        account.publish(scope, revision)
    page.wait_for_function("seen.length >= 3")
    assert page.evaluate("seen") == ["new", "1", "2"]

    call = "([url, headers]) => fetch(url, {headers}).then((it) => it.status, () => 'blocked')"
    headers = {**account.headers, "X-EventCanon-Organization": "default"}
    assert page.evaluate(call, [f"{server.url}/v1/inspection", headers]) == 200
