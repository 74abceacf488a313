import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.browser.chromium import press, sign_in
from tests.support.processes import tocsin
from tests.support.receivers import HttpReceiver

pytestmark = pytest.mark.browser

JOB = "/v1/watches/job"
AT_ITS_END = "it => it.scrollTop > 0 && it.scrollTop + it.clientHeight >= it.scrollHeight - 1"


@pytest.fixture
def key(account):
    rules = {"every": "1d", "tags": ["db"], "description": "Copies the orders."}
    return account.expect(201, "PUT", JOB, rules)["key"]


def open_job(page, server, account):
    sign_in(page, f"{server.url}/ui/#watch?name=job", account.token)


@pytest.fixture
def link(server, account, key):
    """That of a real alert."""
    with HttpReceiver() as receiver:
        tocsin("alert", "add", "--data", server.data, "--org", account.org, "hook", receiver.url)
        server.http.post(f"/ping/{key}/3", content="copying\n" * 500 + "disk full")
        return json.loads(receiver.taken(1)[0].body)["data"]["alerts"][0]["url"]


def test_the_headline_says_how_an_incident_ended(page, server, account, key, expect):
    server.http.get(f"/ping/{key}/3")
    open_job(page, server, account)
    expect(page.locator(".status h2")).to_have_text("The job failed with exit code 3.")
    server.http.get(f"/ping/{key}")
    expect(page.locator(".status h2")).to_have_text("The last run succeeded.")


def test_from_an_alert_to_its_cause_on_a_phone(page, account, link, expect):
    account.expect(200, "PATCH", JOB, {"name": "renamed", "retire": "1h"})
    page.set_viewport_size({"width": 390, "height": 844})
    sign_in(page, link, account.token)
    status = page.locator(".status")
    expect(page.locator("h1")).to_have_text("renamed")
    for words in ("exit code 3", "Copies the orders.", "Every 1d", "disk full"):
        expect(status.get_by_text(words).first).to_be_in_viewport()
    expect(status.locator("pre")).to_be_in_viewport(ratio=1)
    expect(page.locator("[data-key=Uptime]")).to_contain_text("0% 7 days")

    press(page, "Acknowledge…")
    page.get_by_label("Note").fill("on it")
    press(page, "Acknowledge")
    expect(status.locator("[data-key=Acknowledged]")).to_contain_text("<i>ops</i>")
    press(page, "Silence…")
    page.get_by_label("Reason").fill("new disk: soon")
    press(page, "Silence")
    expect(status.locator("[data-key=Silenced]")).to_contain_text("new disk: soon")
    deeds = ["silenced it (new disk: soon)", "acknowledged it (on it)", "renamed it (was job)"]
    acts = page.locator("[data-key='Who changed it'] p")
    expect(acts).to_contain_text([*deeds, "changed “Longest run”", "created it"])

    press(page, "Take back")
    expect(page.get_by_role("button", name="Acknowledge…")).to_be_visible()
    press(page, "End the silence of renamed")
    press(page, "End silence")
    expect(status.locator("[data-key=Silenced]")).to_have_count(0)


def test_a_link_leads_to_its_own_organization(page, server, account, link, expect):
    sign_in(page, link, server.account(org="elsewhere").token)
    expect(page.locator("main")).to_contain_text(f"sign in for {account.org}")
    press(page, "Sign out")

    def add_organization(route):
        """Only a JWT has several; this stands in for a provider."""
        identity = route.fetch().json()
        identity["organizations"].insert(0, {"name": "elsewhere", "permissions": ["watch"]})
        route.fulfill(json=identity)

    page.route("**/v1/whoami", add_organization)
    page.get_by_label("Token").fill(account.token)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("job")
    expect(page.get_by_label("Organization")).to_have_value(account.org)


def test_the_latest_failure_stands_beside_the_state(page, server, account, key, expect):
    server.http.post(f"/ping/{key}/3", content="an older cause")
    server.http.post(f"/ping/{key}/9")
    open_job(page, server, account)
    expect(page.locator(".status h2")).to_have_text("The job failed with exit code 9.")
    expect(page.locator(".status .latest")).to_contain_text("No output.")
    earlier = page.locator("[data-key='Earlier failures'] summary")
    expect(earlier).to_contain_text(["exit code 3"])
    server.http.post(f"/ping/{key}")
    expect(earlier).to_contain_text(["exit code 9", "exit code 3"])
    expect(page.locator(".status .latest")).to_have_count(0)


def test_long_output_opens_at_its_end_and_says_that_it_was_cut(page, server, account, key, expect):
    for code, lines in ((1, 200), (2, 5_000)):
        server.http.post(
            f"/ping/{key}/{code}", content="".join(f"line {n}\n" for n in range(lines))
        )
    open_job(page, server, account)
    latest, earlier = page.locator("pre").all()
    assert latest.evaluate(AT_ITS_END)
    page.locator("[data-key='Earlier failures'] summary").click()
    assert earlier.evaluate(AT_ITS_END)
    expect(page.get_by_text("The output was cut")).to_have_count(1)
    latest.evaluate("it => it.scrollTop = 40")
    account.expect(200, "PATCH", JOB, {"description": "Changed."})
    expect(page.locator(".description")).to_have_text("Changed.")
    assert latest.evaluate("it => it.scrollTop") == 40


def test_the_figures_are_those_of_the_runs_shown(page, server, account, key, expect):
    def run(seconds):
        began = datetime.now(UTC) - timedelta(seconds=seconds)
        assert server.http.post(f"/{key}", params={"reset": began.isoformat()}).is_success
        server.http.delete(f"/{key}")

    run(3_600)
    run(10)
    open_job(page, server, account)
    figures = page.locator("[data-key=Runs] summary")
    expect(figures).to_contain_text("median 30m")
    for _ in range(48):
        run(1)
    expect(figures).to_contain_text("40 runs ended")
    figures.click()
    expect(page.locator("[data-key=Runs] tbody tr")).to_have_count(40)


def test_silences_of_each_kind_are_made_listed_and_ended(page, server, account, key, expect):
    def silence(choices, fields):
        press(page, "New silence")
        for label in choices:
            page.get_by_label(label).check()
        for label, text in fields.items():
            page.get_by_label(label, exact=True).fill(text)
        press(page, "Silence")
        expect(page.locator("dialog")).to_have_count(0)

    sign_in(page, f"{server.url}/ui/#silences", account.token)
    later = {"Start": "2090-01-01T10:00", "End": "2090-01-01T12:00"}
    silence(["Between two times"], {"Watch": "job", "Reason": "the move", **later})
    yearly = {"Cron expression": "0 2 29 2 *", "Time zone": "Asia/Tokyo", "Silence for": "1s"}
    silence(["with a tag", "On a schedule"], {"Tag": "db", "Reason": "patching", **yearly})
    silence([], {"Watch": "job", "Reason": "a <b>fix</b>"})
    rows = page.locator("tbody tr")
    expect(rows).to_contain_text(["a <b>fix</b>", "02:00 Asia/Tokyo", "2090"])
    expect(rows.locator(".pill")).to_have_text(["in force", "planned", "planned"])
    press(page, "End the silence of the tag db")
    press(page, "End silence")
    expect(rows).to_have_count(2)
    page.get_by_role("link", name="Watches").click()
    expect(page.locator(".remarks")).to_have_text("silenced")
