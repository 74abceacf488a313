import subprocess
import uuid
from urllib.parse import quote

import pytest

from tests.browser.chromium import copied, press, sign_in
from tests.support.processes import environment

pytestmark = pytest.mark.browser

MARKUP = '<img src=x onerror=alert(1)> it\'s "$(echo 1)" `x` 100% #?&+ ü'


def path(name):
    return f"/v1/watches/{quote(name)}"


def shell(line, **variables):
    env = environment(no_proxy="*", **variables)
    subprocess.run(["sh", "-c", line], check=True, capture_output=True, timeout=30, env=env)


def test_a_watch_from_creation_to_deletion(page, server, account, expect):
    sign_in(page, server.url, account.token)
    expect(page.get_by_text("No watches yet")).to_be_visible()
    press(page, "New watch")
    page.get_by_label("Name").fill("backup")
    page.get_by_label("Cron expression").fill("61 * * * *")
    press(page, "Create")
    expect(page.locator("dialog .problem")).to_contain_text("ron")
    page.get_by_label("Cron expression").fill("@yearly")
    page.get_by_label("Tags").fill("prod, db")
    press(page, "Create")
    state = page.locator(".heading .pill")
    expect(state).to_have_text("new")
    assert set(account.expect(200, "GET", path("backup"))["tags"]) == {"prod", "db"}

    shell(f"(exit 3); {copied(page, 'At the end, with the exit code')}")
    expect(state).to_have_text("failed")
    expect(page.locator(".timeline .failure title")).to_contain_text("exit code 3")
    assert page.request.get(copied(page, "Status URL, 503 in trouble")).status == 503
    shell(copied(page, "After each success"))
    expect(state).to_have_text("idle")

    press(page, "Edit")
    page.get_by_label("With no schedule").check()
    page.get_by_label("Longest silence").fill("90m")
    press(page, "Save")
    expect(page.get_by_text("a beat within 1h 30m")).to_be_visible()
    press(page, "Pause…")
    press(page, "Pause")
    expect(state).to_have_text("paused")
    assert account.expect(200, "GET", path("backup"))["paused_until"]
    press(page, "Resume")
    expect(state).to_have_text("idle")
    press(page, "Delete…")
    press(page, "Delete")
    expect(page.get_by_text("No watches yet")).to_be_visible()


def test_each_open_run_is_shown(page, server, account, expect):
    key = account.expect(201, "PUT", path("job"), {"retire": 600})["key"]
    ids = [str(uuid.uuid4()) for _ in range(2)]
    for id in ids:
        server.http.get(f"/ping/{key}/start?rid={id}")
    sign_in(page, f"{server.url}/ui/#watch?name=job", account.token)
    expect(page.locator(".timeline .open")).to_have_count(2)
    server.http.get(f"/ping/{key}?rid={ids[0]}")
    expect(page.locator(".timeline .open")).to_have_count(1)
    expect(page.get_by_text(ids[1])).to_be_visible()


@pytest.mark.parametrize(
    "rules",
    [
        {"cron": "0 0 1 1 *", "timezone": "Asia/Tokyo", "grace": 90.5, "alerts": ["gone"]},
        {"expire": 86_401, "retire": 7_200, "on_demand": True, "remind": 600, "alerts": []},
        {"every": 86_400, "tags": ["a,b", "c"]},
    ],
)
def test_saving_an_untouched_form_changes_no_rule(page, server, account, expect, rules):
    before = account.expect(201, "PUT", path("job"), rules)
    sign_in(page, f"{server.url}/ui/#watch?name=job", account.token)
    press(page, "Edit")
    press(page, "Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    assert account.expect(200, "GET", path("job")) == before


def test_a_schedule_s_own_zone_outranks_the_browser_s(page, server, account, expect):
    sign_in(page, server.url, account.token)
    press(page, "New watch")
    page.get_by_label("Name", exact=True).fill("job")
    page.get_by_label("Cron expression").fill("CRON_TZ=Europe/Oslo 0 21 ? * fri-sun")
    page.get_by_label("Grace").first.fill("1h 30m")
    press(page, "Create")
    expect(page.locator(".heading .pill")).to_have_text("new")
    watch = account.expect(200, "GET", path("job"))
    assert (watch["timezone"], watch["grace"]) == ("Europe/Oslo", 5400)


def test_a_new_watch_never_replaces_one_of_the_same_name(page, server, account, expect):
    before = account.expect(201, "PUT", path("job"), {"every": "1d"})
    sign_in(page, server.url, account.token)
    press(page, "New watch")
    page.get_by_label("Name", exact=True).fill("job")
    page.get_by_label("Cron expression").fill("@daily")
    press(page, "Create")
    expect(page.get_by_text("A watch named job exists.")).to_be_visible()
    assert account.expect(200, "GET", path("job")) == before


def test_markup_stays_text_on_the_page_and_in_the_shell(page, server, account, expect):
    tag = "<b>'$HOME"
    sign_in(page, server.url, account.token)
    press(page, "New watch")
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("Cron expression").fill("@yearly")
    page.get_by_label("Tags").fill(tag)
    page.get_by_text("The same with curl").click()
    shell(copied(page, "Request"), TOCSIN_TOKEN=account.token)
    page.keyboard.press("Escape")
    key = account.expect(200, "GET", path(MARKUP))["key"]
    server.http.post(f"/ping/{key}/fail", content=f"</pre>{MARKUP}")

    page.get_by_role("link", name=tag).click()
    expect(page.locator(".summary")).to_contain_text(f"1 watch tagged {tag}")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("pre")).to_have_text(f"</pre>{MARKUP}")
    expect(page.locator(".organization")).to_have_text(account.org)
    expect(page.locator("img[src=x], i")).to_have_count(0)


def test_ten_thousand_watches_are_paged_with_trouble_first(page, server, account, expect):
    for start in range(0, 10_000, 1_000):
        watches = [
            {"name": f"job-{n:04}", "every": "1d", "tags": [f"team-{n % 100}"]}
            for n in range(start, start + 1_000)
        ]
        last = account.expect(200, "POST", "/v1/batch/watches", {"watches": watches})["results"][-1]
    server.http.get(f"/ping/{last['key']}/fail")
    sign_in(page, server.url, account.token)
    names = page.locator("a.name")
    expect(names).to_have_text(["job-9999", *(f"job-{n:04}" for n in range(49))])
    expect(page.locator(".summary")).to_have_text("1 in trouble of 10,000 watches")
    expect(page).to_have_title("(1) Watches · Tocsin")

    press(page, "Next")
    page.get_by_role("link", name="job-0049").click()
    expect(page.locator("h1")).to_have_text("job-0049")
    page.go_back()
    expect(names.first).to_have_text("job-0049")

    page.keyboard.press("/")
    page.keyboard.type("JOB-777")
    expect(names).to_have_text([f"job-777{n}" for n in range(10)])
    page.get_by_label("Tag", exact=True).fill("team-73")
    expect(names).to_have_text(["job-7773"])
    press(page, "Pause tag…")
    press(page, "Pause")
    press(page, "paused 100")
    page.reload()
    expect(page.locator("tbody .pill")).to_have_text(["paused"])


def test_nothing_is_wider_than_a_phone(page, server, account, expect):
    name = "w" * 200
    key = account.expect(201, "PUT", path(name), {"every": "1d", "tags": ["t" * 100]})["key"]
    server.http.post(f"/ping/{key}/fail", content="x" * 2_000)
    page.set_viewport_size({"width": 340, "height": 700})
    sign_in(page, server.url, account.token)
    for link, title in ((name, name), ("Channels", "Channels"), ("Alerts", "Alerts")):
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        page.get_by_role("link", name=link).click()
        expect(page.locator("h1")).to_have_text(title)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
