import re
import secrets

import pytest

from tests.browser.chromium import chromium
from tests.support.processes import Server


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("dashboard"), "--max-backlog", 10)
    server.options += ("--public-url", server.url)
    with server:
        yield server


@pytest.fixture
def account(server):
    """An organization of the test's own, with a name that needs escaping everywhere."""
    return server.account("<i>ops</i>", f"<b>Ünï's</b> 🔔 {secrets.token_hex(4)}")


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)  # only ends a hang
    return expect


@pytest.fixture
def page(browser):
    """Fails the test on an exception, a breach of the policy, or any other console error."""
    problems = []

    def note(message):
        # Chromium logs each refused API call, and the tests cause some on purpose.
        to_api = re.search("/v1/|/health/", message.location["url"])
        refused = "Failed to load resource" in message.text and to_api
        if message.type in ("error", "warning") and not refused:
            problems.append(message.text)

    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", problems.append)
        yield page
    assert problems == []
