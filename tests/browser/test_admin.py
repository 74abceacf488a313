import httpx
import pytest

from tests.browser.chromium import copied, press, sign_in
from tests.support.receivers import HttpReceiver

pytestmark = pytest.mark.browser


@pytest.fixture
def operator(server, account):
    return server.account("<u>root</u>", account.org, allow=["admin"])


@pytest.fixture
def section(page, server, operator):
    return lambda name: sign_in(page, f"{server.url}/ui/#admin?section={name}", operator.token)


def fill(page, **texts):
    for label, text in texts.items():
        page.locator("dialog").get_by_label(label.replace("_", " "), exact=True).fill(text)


def row(page, text):
    return page.locator("tbody tr").filter(has_text=text)


def test_admin_alone_signs_in_and_nobody_else_sees_it(page, server, account, operator, expect):
    sign_in(page, server.url, operator.token)
    expect(page.locator("#top nav a")).to_have_text(["Admin"])
    page.get_by_role("link", name="Cluster").click()
    expect(page.get_by_text("This server runs alone")).to_be_visible()
    press(page, "Sign out")
    sign_in(page, page.url, account.token)
    expect(page.locator("h1")).to_have_text("Watches")
    expect(page.get_by_role("link", name="Admin")).to_have_count(0)


def test_a_token_is_shown_once_and_can_be_revoked(page, server, account, section, expect):
    section("tokens")
    press(page, "New token")
    fill(page, Subject=" <s>billing</s> ", Lifetime="soon", Sources="shop, tocsin")
    press(page, "Create token")
    expect(page.locator(".problem")).to_contain_text("Permissions")
    page.get_by_label("Set watches").check()
    press(page, "Create token")
    expect(page.locator(".problem")).to_contain_text("“Lifetime”")
    expect(page.get_by_label("Lifetime")).to_be_focused()
    fill(page, Lifetime="90d")
    press(page, "Create token")
    token = copied(page, "New token")

    def whoami():
        return httpx.get(f"{server.url}/v1/whoami", headers={"authorization": f"Bearer {token}"})

    assert whoami().json()["organizations"] == [{"name": account.org, "permissions": ["watch"]}]
    assert whoami().json()["sources"] == ["shop", "tocsin"]
    press(page, "Done")
    expect(page.locator("dialog")).to_have_count(0)
    expect(page.get_by_role("button", name="New token")).to_be_focused()
    assert token not in page.content()
    page.get_by_label("Search tokens").fill("SHOP billing")
    expect(page.locator("tbody tr")).to_have_count(1)
    press(page, "Revoke the token of <s>billing</s>")
    press(page, "Revoke")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    assert whoami().status_code == 401


def test_a_grant_is_made_and_revoked(page, account, operator, section, expect):
    section("grants")
    press(page, "New grant")
    fill(page, Granted_to="<i>partner</i>", Source="no such source!")
    page.get_by_label("Receive its events").check()
    press(page, "Grant")
    expect(page.locator(".problem")).to_contain_text("“Source”")
    fill(page, Source="shop")
    press(page, "Grant")
    expect(row(page, account.org)).to_contain_text("<i>partner</i>")
    [grant] = operator.expect(200, "GET", "/v1/admin/grants")["grants"]
    assert (grant["resource"], grant["permissions"]) == (None, ["subscribe"])
    press(page, "Revoke the grant of shop to <i>partner</i>")
    press(page, "Revoke")
    expect(page.get_by_text("No grants")).to_be_visible()


def test_a_target_is_added_tested_changed_and_removed(page, account, section, expect):
    with HttpReceiver() as first, HttpReceiver() as second:
        section("targets")
        press(page, "Add a target")
        fill(page, Name="pager", URL="no url", Only_for_tags="prod, db")
        press(page, "Add target")
        expect(page.get_by_label("URL")).to_be_focused()
        fill(page, URL=first.url)
        press(page, "Add target")
        assert copied(page, "Signing secret").startswith("whsec_")
        press(page, "Done")
        ours, which = row(page, account.org), f"pager of {account.org}"

        first.answering.clear()
        first.status = 500
        press(page, f"Send a test to {which}")
        expect(ours).to_contain_text("Sending…")
        first.answering.set()
        expect(ours).to_contain_text("Failed:")

        press(page, f"Change {which}")
        fill(page, URL=second.url)
        press(page, "Save")
        press(page, "Done")
        press(page, f"Send a test to {which}")
        expect(ours).to_contain_text("Delivered")
        expect(ours).to_contain_text("prod")
        assert len(second.taken(1)) == 1

        press(page, f"Remove {which}")
        press(page, "Remove target")
        expect(ours).to_have_count(0)


def test_a_limit_is_set_without_undoing_another_editor(page, account, operator, section, expect):
    account.expect(201, "PUT", "/v1/watches/job", {"every": "1d"})
    path = "/v1/admin/organizations/%3C%20limited%2F"
    operator.expect(200, "PUT", path, {"max_backlog": 7})
    section("organizations")
    press(page, "Limits of < limited/")
    operator.expect(200, "PUT", path, {"max_backlog": 7, "publish_rate": 9})
    fill(page, Watches="0", Backlog_of_a_listener="")
    press(page, "Save")
    expect(row(page, "< limited/")).to_contain_text("0 of 0, full")
    assert operator.expect(200, "GET", path)["limits"] == {"max_watches": 0, "publish_rate": 9}


def test_the_audit_trail_is_narrowed_and_paged(page, account, section, expect):
    for number in range(52):
        account.expect(201, "PUT", f"/v1/watches/job-{number}", {"every": "1d"})
    section("audit")
    page.get_by_label("Kind of change").select_option("Watches")
    page.get_by_role("searchbox").fill(account.org)
    page.reload()
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text("watch created job-51")
    expect(rows.first).to_contain_text("<i>ops</i>")
    press(page, "Next")
    expect(rows).to_contain_text(["job-1", "job-0"])
    expect(rows).to_have_count(2)
    press(page, "Previous")
    expect(rows).to_have_count(50)
    press(page, "Next")
    expect(rows).to_have_count(2)
    page.get_by_label("Kind of change").select_option("Tokens")
    expect(rows).to_contain_text(["token created", "token created"])
