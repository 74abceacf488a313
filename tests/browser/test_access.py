import pytest

from tests.browser.chromium import copied, press, sign_in
from tests.support.accounts import administer
from tocsin.wire.admin import Tokens

pytestmark = pytest.mark.browser


def test_the_token_is_checked_kept_and_forgotten(page, server, account, expect):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(server.url)
    publisher = server.account(allow=["publish"]).token
    for token, why in (("wrong", "unknown"), ("“curly”", "ASCII"), (publisher, "see nothing")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator(".problem")).to_contain_text(why)
    sign_in(page, server.url, f" Bearer {account.token} ")
    page.reload()
    expect(page.locator("h1")).to_have_text("Watches")
    assert page.evaluate("document.cookie") == ""
    assert not [url for url in urls if account.token in url or not url.startswith(server.url)]
    press(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_focused()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_all_tabs_sign_in_and_out_together(page, server, account, expect):
    waiting = page.context.new_page()
    waiting.goto(f"{server.url}/ui/#alerts")
    sign_in(page, server.url, account.token)
    expect(waiting.locator("h1")).to_have_text("Alerts")
    later = page.context.new_page()
    later.goto(f"{server.url}/ui/#channels")
    expect(later.locator("h1")).to_have_text("Channels")
    press(later, "Sign out")
    for tab in (page, waiting, later):
        expect(tab.locator("h1")).to_have_text("Sign in")


def test_a_browser_that_blocks_storage_signs_in_for_the_page(page, server, account, expect):
    page.add_init_script("""for (const area of ["localStorage", "sessionStorage"])
        Object.defineProperty(window, area, {get() { throw new Error("blocked"); }})""")
    sign_in(page, server.url, account.token)
    page.reload()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_a_token_that_is_revoked_takes_the_page_with_it(page, server, account, expect):
    sign_in(page, server.url, account.token)
    newest = administer(server.data, "GET", "/v1/admin/tokens", reply=Tokens).tokens[-1]
    administer(server.data, "DELETE", f"/v1/admin/tokens/{newest.id}")
    expect(page.get_by_text("unknown or revoked")).to_be_visible()
    expect(page.get_by_role("navigation")).to_have_count(0)


def test_only_what_the_token_allows_is_shown(page, server, account, expect):
    key = account.expect(201, "PUT", "/v1/watches/job", {"every": "1d"})["key"]
    tabs = page.locator("#top nav a")
    sign_in(page, server.url, server.account(org=account.org, allow=["inspect"]).token)
    expect(tabs).to_have_text(["Watches", "Silences", "Channels", "Alerts"])
    page.get_by_role("link", name="job").click()
    expect(page.locator("h1")).to_have_text("job")
    expect(page.locator(".heading button")).to_have_count(0)
    assert key not in page.content()
    press(page, "Sign out")
    sign_in(page, server.url, server.account(org=account.org, allow=["watch"]).token)
    expect(tabs).to_have_text(["Watches", "Silences", "Alerts"])


def test_it_works_under_a_path_prefix(page, server, account, expect):
    front, strays = f"{server.url}/tools/tocsin", []

    def forward(route):
        if not route.request.url.startswith(f"{front}/"):
            strays.append(route.request.url)
        route.continue_(url=route.request.url.replace(front, server.url))

    key = account.expect(201, "PUT", "/v1/watches/job", {"every": "1d"})["key"]
    page.route("**/*", forward)
    sign_in(page, f"{front}/ui/#watch?name=job", account.token)
    assert f" {front}/ping/{key}/start" in copied(page, "With curl alone")
    expect(page.locator(".badge")).not_to_have_js_property("naturalWidth", 0)
    assert strays == []


def test_a_holder_of_several_organizations_chooses_one(page, server, account, expect):
    def add_organization(route):
        """Only a JWT has several; this stands in for a provider."""
        identity = route.fetch().json()
        identity["organizations"].insert(0, {"name": "other", "permissions": ["publish"]})
        route.fulfill(json=identity)

    page.route("**/v1/whoami", add_organization)
    sign_in(page, server.url, account.token)
    expect(page.get_by_label("Organization")).to_have_value(account.org)
    page.get_by_label("Organization").select_option("other")
    page.reload()
    expect(page.get_by_text("Nothing to show")).to_be_visible()
    page.get_by_label("Organization").select_option(account.org)
    expect(page.get_by_text("No watches yet")).to_be_visible()
