import json
import re
from contextlib import contextmanager

import httpx
import pytest

from tests.browser.chromium import press, sign_in
from tests.browser.provider import Provider
from tests.support.cluster import running_cluster
from tests.support.processes import Server

pytestmark = pytest.mark.browser

PREFIX = "/tools/tocsin"


@contextmanager
def with_provider(folder, **details):
    provider = Provider(folder, **details)
    server = Server(folder, *provider.options, "--log-level", "debug")
    provider.redirects = [f"{server.url}/ui/", f"{server.url}{PREFIX}/ui/"]
    with provider, server:
        yield provider, server


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    with with_provider(tmp_path_factory.mktemp("provider")) as both:
        yield both


def go_to_provider(page, url):
    page.goto(url)
    page.get_by_role("button", name="Sign in with 127.0.0.1").click()
    page.get_by_label("Login").wait_for()


def log_in(page, url, login="oncall"):
    go_to_provider(page, url)
    page.get_by_label("Login").fill(login)
    press(page, "Continue")


def stored(page):
    return json.loads(page.evaluate("Object.values(localStorage)[0]"))


def making_due(**more):
    """A script that makes the stored token due for renewal."""
    changes = json.dumps({"renewAt": 0, **more})
    return f"""for (const [key, text] of Object.entries(localStorage))
        localStorage[key] = JSON.stringify({{...JSON.parse(text), ...{changes}}})"""


def wait_for_another_token(page, token):
    while stored(page)["token"] == token:
        page.wait_for_timeout(100)


def test_it_leads_back_to_the_link_and_leaves_no_secret_behind(page, both, expect):
    provider, server = both
    server.account().expect(201, "PUT", "/v1/watches/job", {"every": "1d"})
    requests, link = [], f"{server.url}/ui/#watch?name=job&code=1"
    page.on("request", lambda request: requests.append(request))
    log_in(page, link)
    expect(page.locator("h1")).to_have_text("job")
    expect(page.locator(".who")).to_have_text("oncall")
    [code] = [it.post_data_json for it in requests if it.url.endswith("/sign-in/code")]
    tokens = stored(page)
    sent = " ".join(it.url.partition("#")[0] for it in requests)
    left = sent + page.url + server.log() + page.evaluate("JSON.stringify(sessionStorage)")
    for secret in (code["code"], code["code_verifier"], tokens["token"], tokens["refreshToken"]):
        assert secret not in left
    assert all(it.url.startswith((server.url, provider.url)) for it in requests)

    with page.expect_response("**/sign-in/revocation") as revocation:
        press(page, "Sign out")
    assert revocation.value.status == 204
    body = {"refresh_token": tokens["refreshToken"]}
    assert "invalid_grant" in httpx.post(f"{server.url}/v1/sign-in/renewal", json=body).text


def test_a_token_can_still_be_pasted(page, both, expect):
    _, server = both
    sign_in(page, server.url, server.account("pasted").token)
    expect(page.locator(".who")).to_have_text("pasted")


def test_a_refusal_and_an_account_without_rights_are_explained(page, both, expect):
    link = f"{both[1].url}/ui/#alerts"
    go_to_provider(page, link)
    press(page, "Cancel")
    expect(page.get_by_text("did not sign you in (access_denied: <b>No</b>)")).to_be_visible()
    assert page.url == link
    log_in(page, link, "visitor")
    expect(page.get_by_text("Your account can see nothing here")).to_be_visible()
    assert page.evaluate("localStorage.length") == 0


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ("#code=c&state=other&iss={iss}", "not begun in this tab"),
        ("?code=c&iss={iss}", "not begun in this tab"),
        ("#code=c&state={state}", "did not come from"),
        ("#code=c&state={state}&iss={iss}/other", "did not come from"),
        ("?code=c&state={state}&iss={iss}", "invalid_grant"),
    ],
)
def test_an_answer_that_does_not_fit_signs_nobody_in(page, both, expect, answer, why):
    provider, server = both
    with page.expect_request(f"{provider.url}/auth?*") as asked:
        go_to_provider(page, f"{server.url}/ui/")
    state = httpx.URL(asked.value.url).params["state"]
    page.goto(f"{server.url}/ui/" + answer.format(state=state, iss=provider.url))
    expect(page.get_by_text(why)).to_be_visible()
    assert page.url == f"{server.url}/ui/"


def test_it_works_behind_a_path_prefix_and_keeps_to_it(page, both, expect):
    _, server = both
    front = server.url + PREFIX

    def forward(route):
        route.fulfill(response=route.fetch(url=route.request.url.replace(front, server.url)))

    def end_redirects(route):
        """Playwright routes no request that a redirect has caused."""
        reply = route.fetch(max_redirects=0)
        onward = f'<meta http-equiv="refresh" content="0; url={reply.headers["location"]}">'
        route.fulfill(content_type="text/html", body=onward)

    page.route(f"{front}/**", forward)
    page.route(re.compile(r"/interaction/.*login=|/auth/"), end_redirects)
    log_in(page, f"{front}/ui/#alerts")
    expect(page.locator("h1")).to_have_text("Alerts")
    assert page.url == f"{front}/ui/#alerts"
    page.goto(f"{server.url}/ui/")
    expect(page.locator("h1")).to_have_text("Sign in")
    page.unroute_all(behavior="ignoreErrors")


def test_several_tabs_renew_in_time_and_use_each_refresh_token_once(page, tmp_path, expect):
    with with_provider(tmp_path, token_seconds=8) as (provider, server):
        log_in(page, f"{server.url}/ui/#alerts")
        expect(page.locator("h1")).to_have_text("Alerts")
        tabs = [page, page.context.new_page(), page.context.new_page()]
        for tab in tabs[1:]:
            tab.goto(page.url)
        for _ in range(3):
            wait_for_another_token(page, stored(page)["token"])
        for tab in tabs:
            expect(tab.get_by_text("Live", exact=True)).to_be_visible()
        assert "refused" not in provider.log()

        # An outage of the provider is no reason to sign out.
        provider.kill()
        expect(page.get_by_text("sign-in provider cannot be used")).to_be_visible()
        provider.start()  # and has forgotten everybody
        for tab in tabs:
            expect(tab.locator("h1")).to_have_text("Sign in")
            assert tab.url.endswith("#alerts")
            tab.goto("about:blank")


def test_a_token_that_has_expired_in_a_closed_browser_is_renewed_first(page, both, expect):
    log_in(page, f"{both[1].url}/ui/#alerts")
    expect(page.locator("h1")).to_have_text("Alerts")
    page.add_init_script(making_due(token="spent", expiresAt=0))
    page.reload()
    expect(page.get_by_text("Live", exact=True)).to_be_visible()


def test_a_standby_signs_people_in_and_shows_the_members(page, tmp_path, expect):
    provider = Provider(tmp_path)
    with running_cluster(tmp_path, *provider.options, members=2, brokers=1) as cluster:
        leader, [standby] = cluster.leader(), cluster.standbys()
        provider.redirects = [f"{standby.url}/ui/"]
        with provider:
            log_in(page, f"{standby.url}/ui/#admin?section=cluster")
            rows = page.locator("tbody tr")
            expect(rows.filter(has_text=leader.url)).to_contain_text("leader")
            expect(rows.filter(has_text=standby.url)).to_contain_text("standby")
            leader.kill()
            expect(rows.filter(has_text=leader.url)).to_contain_text("silent")
            expect(page.get_by_text("No member is ready to take over.")).to_be_visible()
            token = stored(page)["token"]
            page.evaluate(making_due())
            wait_for_another_token(page, token)
            page.goto("about:blank")
