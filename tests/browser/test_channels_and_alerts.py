import pytest

from tests.browser.chromium import press, sign_in
from tests.support.accounts import ALL_BUT_ADMIN, any_scope
from tests.support.processes import tocsin
from tests.support.receivers import HttpReceiver

pytestmark = pytest.mark.browser


def test_listeners_are_paged_with_the_worst_first(page, server, account, expect):
    crowded, busy, behind, lost = (any_scope(account.org) for _ in range(4))
    for scope in [*[crowded] * 119, busy, behind, lost]:
        account.subscribe(scope)
    for scope in [*[busy] * 3, *[behind] * 9, *[lost] * 11]:
        account.publish(scope)
    sign_in(page, f"{server.url}/ui/#channels", account.token)
    rows = page.locator("tbody tr")
    expect(page.locator(".summary")).to_have_text("2 in trouble of 122 listeners on 4 channels")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text("reset required")
    expect(rows.nth(1).locator(".pill.bad")).to_have_text("falling behind")
    expect(rows.nth(2).locator(".pill.bad")).to_have_count(0)
    expect(rows.nth(2).locator(".number")).to_have_text(["3", "0", "0"])
    press(page, "Next")
    press(page, "Next")
    expect(rows).to_have_count(22)
    expect(page.locator(".pager")).to_contain_text("101 to 122 of 122, worst first")
    page.get_by_label("Search").fill(f"{behind['resource']} SHOP")
    expect(rows).to_have_count(1)
    expect(page.locator(".chip").first).to_have_text("all 1")


def test_a_failing_target_and_an_unknown_one_are_shown(page, server, account, expect):
    with HttpReceiver() as receiver:
        receiver.status = 500
        tocsin("alert", "add", "--data", server.data, "--org", account.org, "hook", receiver.url)
        rules = {"every": "1d", "alerts": ["hook", "typo"]}
        key = account.expect(201, "PUT", "/v1/watches/job", rules)["key"]
        server.http.get(f"/ping/{key}/fail")
        sign_in(page, f"{server.url}/ui/#alerts", account.token)
        expect(page.locator("tbody .pill")).to_have_text("failing")
        expect(page.locator("tbody .long")).to_contain_text("500")
        expect(page.locator("li")).to_have_text(["typo: 1 watch"])
        page.get_by_role("link", name="Channels").click()
        expect(page.locator("tbody .pill").first).to_have_text("failing")

        account.expect(201, "PUT", "/v1/watches/other", {"every": "1d", "alerts": ["hook"]})
        page.get_by_role("link", name="Alerts", exact=True).click()
        page.get_by_role("link", name="1 watch").click()
        expect(page.locator("a.name")).to_have_text(["job"])
        expect(page.locator(".warning")).to_contain_text("not reaching hook")


def test_a_watch_shows_who_is_really_told(page, server, account, expect):
    account.expect(201, "PUT", "/v1/watches/job", {"every": "1d", "alerts": ["typo"]})
    sign_in(page, f"{server.url}/ui/#watch?name=job", account.token)
    told = page.locator("[data-key='Alerts go to']")
    expect(told).to_contain_text("Nobody")
    with HttpReceiver() as receiver:
        tocsin("alert", "add", "--data", server.data, "--org", account.org, "hook", receiver.url)
        expect(told.locator(".line")).to_have_text(["hooknot tried yet"])
        expect(told).to_contain_text("It names “typo”, but there is no such target.")


def test_a_first_visit_leads_to_an_alert_that_arrives(page, server, account, expect):
    admin = server.account(org=account.org, allow=[*ALL_BUT_ADMIN, "admin"])
    sign_in(page, server.url, admin.token)
    with HttpReceiver() as receiver:
        press(page, "Add a target")
        page.get_by_label("Name", exact=True).fill("hook")
        page.get_by_label("URL", exact=True).fill(receiver.url)
        press(page, "Add target")
        press(page, "Done")
        health = page.locator(".steps .pill")
        expect(health).to_have_text("not tried yet")
        for receiver.status, word in ((500, "failing"), (200, "ready")):
            press(page, "Send a test to hook")
            expect(health).to_have_text(word)
        expect(page.locator(".steps .done")).to_have_count(2)

        press(page, "Create the first watch")
        page.get_by_label("Name", exact=True).fill("backup")
        page.get_by_label("Cron expression").fill("@yearly")
        press(page, "Create")
        press(page, "Try the alert…")
        press(page, "Report a failure")
        expect(page.locator(".heading .pill")).to_have_text("failed")
        assert b"A test from the dashboard." in receiver.taken(2)[1].body


def test_a_first_visit_without_admin_says_what_to_ask_for(page, server, account, expect):
    sign_in(page, server.url, account.token)
    expect(page.locator(".steps li").first).to_contain_text("takes the permission admin")
    expect(page.locator(".steps code")).to_contain_text("tocsin alert add")
    expect(page.get_by_role("button", name="Add a target")).to_have_count(0)
