import resource
import signal

import pytest

from tests.browser.chromium import sign_in
from tests.support.processes import Server

pytestmark = pytest.mark.browser

SET_HIDDEN = """value => {
    Object.defineProperty(document, "hidden", {value, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""


def test_an_update_keeps_focus_scroll_and_typed_text(page, server, account, expect):
    watches = [{"name": f"job-{n:02}", "every": "1d"} for n in range(50)]
    results = account.expect(200, "POST", "/v1/batch/watches", {"watches": watches})["results"]
    sign_in(page, server.url, account.token)
    page.get_by_label("Search names").fill("job ")
    link = page.get_by_role("link", name="job-49")
    link.focus()
    page.evaluate("scrollTo(0, 900)")
    server.http.get(f"/ping/{results[49]['key']}/fail")
    expect(page.locator("a.name").first).to_have_text("job-49")
    expect(link).to_be_focused()
    expect(page.get_by_label("Search names")).to_have_value("job ")
    assert page.evaluate("scrollY") == pytest.approx(900, abs=100)  # rows have moved down by one


def test_a_server_that_hangs_or_dies_never_looks_well(page, tmp_path, expect):
    def expect_outage(words):
        expect(page.locator("#outage")).to_contain_text(words)
        expect(page.locator("main")).to_have_css("filter", "grayscale(1)")
        expect(page).to_have_title("Not live · Tocsin")

    def expect_recovery():
        expect(page.locator("#outage")).to_be_empty()
        expect(page.locator("main")).to_have_css("filter", "none")

    with Server(tmp_path) as server:
        sign_in(page, server.url, server.account().token)
        server.signal(signal.SIGSTOP)
        expect_outage("not answering")
        server.signal(signal.SIGCONT)
        expect_recovery()
        server.kill()
        expect_outage("cannot be reached")
        server.start()
        expect_recovery()


def test_a_server_that_cannot_write_never_looks_well(page, tmp_path, expect):
    def limit_files(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with Server(tmp_path) as server:
        account = server.account()
        sign_in(page, server.url, account.token)
        account.expect(201, "PUT", "/v1/watches/job", {"expire": 2})
        limit_files(1)
        expect(page.locator("#outage")).to_contain_text(
            "Nothing is recorded, and no alarm can go off"
        )
        expect(page.locator(".freshness")).to_have_text("Not working")
        expect(page.locator("main")).to_have_css("filter", "grayscale(1)")
        expect(page).to_have_title("Not working · Tocsin")
        limit_files(resource.RLIM_INFINITY)
        expect(page.locator("#outage")).to_be_empty()


def test_a_hidden_tab_asks_nothing_and_catches_up_when_shown(page, server, account, expect):
    page.clock.install()
    sign_in(page, server.url, account.token)
    page.evaluate(SET_HIDDEN, True)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    account.expect(201, "PUT", "/v1/watches/job", {"every": "1d"})
    page.clock.run_for(10_000)
    expect(page.locator("main")).to_have_css("filter", "grayscale(1)")
    assert asked == []
    page.evaluate(SET_HIDDEN, False)
    expect(page.get_by_role("link", name="job")).to_be_visible()


def test_times_follow_the_servers_clock(page, server, account, expect):
    account.expect(201, "PUT", "/v1/watches/job", {"every": "1d"})
    page.clock.install(time="2001-01-01T00:00:00Z")
    sign_in(page, server.url, account.token)
    expect(page.locator("tbody time")).to_have_text(["in 1d"])
