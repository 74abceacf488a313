import pytest

from tests.browser.chromium import press, sign_in
from tests.support.accounts import any_scope
from tests.support.processes import tocsin
from tests.support.receivers import HttpReceiver

pytestmark = pytest.mark.browser


def test_listeners_are_paged_with_the_worst_first(page, server, account, expect):
    crowded, behind, lost = (any_scope(account.org) for _ in range(3))
    for scope in [*[crowded] * 120, behind, lost]:
        account.subscribe(scope)
    for scope in [*[behind] * 3, *[lost] * 6]:
        account.publish(scope)
    sign_in(page, f"{server.url}/ui/#channels", account.token)
    rows = page.locator("tbody tr")
    expect(page.locator(".summary")).to_have_text("1 in trouble of 122 listeners on 3 channels")
    expect(rows).to_have_count(50)
    expect(rows.first).to_contain_text("reset required")
    expect(rows.nth(1).locator(".number")).to_have_text(["3", "0", "0"])
    press(page, "Next")
    press(page, "Next")
    expect(rows).to_have_count(22)
    page.get_by_label("Search").fill(behind["resource"])
    expect(rows).to_have_count(1)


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
