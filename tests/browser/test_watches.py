import shlex
import subprocess
import uuid
from urllib.parse import quote

import pytest

from tests.browser.chromium import copied, press, sign_in
from tests.support.processes import TOCSIN, environment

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
    page.get_by_label("Name", exact=True).fill("backup")
    page.get_by_label("Cron expression").fill("61 * * * *")
    press(page, "Create")
    expect(page.locator("dialog .problem")).to_contain_text("“Cron expression” '61 * * * *'")
    page.get_by_label("Cron expression").fill("@yearly")
    page.get_by_label("Tags", exact=True).fill("prod, db")
    press(page, "Create")
    state = page.locator(".heading .pill")
    expect(state).to_have_text("new")
    assert set(account.expect(200, "GET", path("backup"))["tags"]) == {"prod", "db"}

    shell(copied(page, "With curl alone").replace("COMMAND", "(exit 3)"))
    expect(state).to_have_text("failed")
    expect(page.locator(".timeline .failure title")).to_contain_text("exit code 3")
    assert page.request.get(copied(page, "Status URL, 503 in trouble")).status == 503
    shell(copied(page, "Only for a job that always ends within 5m").replace("COMMAND", "true"))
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
    shell(copied(page, "Heartbeat, at least every 45m"))
    expect(state).to_have_text("running")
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
        {"every": 86_400, "tags": ["a,b", "c"], "description": " a\r\nb ", "use_keywords": False},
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
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.get_by_label("Cron expression").fill("@yearly")
    page.get_by_label("Tags", exact=True).fill(tag)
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
    press(page, "paused 1")
    assert account.expect(200, "GET", "/v1/watches")["counts"]["paused"] == 100
    page.reload()
    expect(page.locator("tbody .pill")).to_have_text(["paused"])


def test_the_newest_trouble_comes_first(page, server, account, expect):
    watches = [{"name": f"job-{n:02}", "every": "1d"} for n in range(64)]
    results = account.expect(200, "POST", "/v1/batch/watches", {"watches": watches})["results"]
    for result in results[:-1]:
        server.http.get(f"/ping/{result['key']}/fail")
    sign_in(page, server.url, account.token)
    server.http.get(f"/ping/{results[-1]['key']}/7")
    expect(page.locator("tbody .subject").first).to_have_text("job-63failed with exit code 7")


def test_a_search_is_counted_and_the_way_back_keeps_the_place(page, server, account, expect):
    watches = [{"name": f"db copy {n:03}", "every": "1d", "tags": ["db"]} for n in range(120)]
    watches.append({"name": "mail", "every": "1d", "tags": ["db", "rare"]})
    account.expect(200, "POST", "/v1/batch/watches", {"watches": watches})
    sign_in(page, server.url, account.token)
    expect(page.locator("#tags option[value=rare]")).to_have_count(1)
    page.get_by_label("Tag", exact=True).fill("db")
    page.get_by_label("Search names").fill("COPY db")
    expect(page.locator(".summary")).to_contain_text("120 watches tagged db matching “COPY db”")
    press(page, "Pause tag…")
    expect(page.locator("dialog h2")).to_have_text("Pause 121 watches tagged db")
    press(page, "Cancel")
    press(page, "Next")
    link = page.get_by_role("link", name="db copy 090")
    for go_back in (page.go_back, page.get_by_role("link", name="All watches").click):
        link.scroll_into_view_if_needed()
        scroll = page.evaluate("scrollY")
        link.click()
        expect(page.locator("h1")).to_have_text("db copy 090")
        go_back()
        expect(link).to_be_in_viewport()
        assert page.evaluate("scrollY") == scroll > 0
        expect(page.get_by_label("Search names")).to_have_value("COPY db")


def test_a_wall_screen_never_sees_a_key_in_a_name(page, server, account, expect):
    key = str(uuid.uuid4())
    account.expect(201, "PUT", path(f"old {key}"), {"every": "1d"})
    account.expect(200, "PATCH", path(f"old {key}"), {"name": f"copy of {key}"})
    account.expect(201, "PUT", path("job"), {"every": "1d", "key": key})
    sign_in(page, server.url, server.account(org=account.org, allow=["inspect"]).token)
    assert key not in page.content()
    page.get_by_role("link", name="copy of").click()
    expect(page.get_by_text("renamed it")).to_be_visible()
    assert key not in page.content() + page.url


@pytest.mark.parametrize(
    "rules",
    [
        {"every": "1h", "grace": 2},
        {"retire": "1h", "min_duration": 1},
        {"expire": 2, "on_demand": True, "post_only": True, "failure_keywords": ["FATAL"]},
    ],
)
def test_no_offered_line_raises_a_false_alarm(page, server, account, expect, rules):
    account.expect(201, "PUT", path("job"), rules)
    sign_in(page, f"{server.url}/ui/#watch?name=job", account.token)
    labels = page.locator("[data-key='Signal from the job'] .label").all_text_contents()
    assert labels[:2] == ["Wrap the command", "With curl alone"]
    assert all(label.startswith("Only for a job") for label in labels[2:])
    lines = [copied(page, label) for label in labels[:2]]
    for line in lines:
        shell(line.replace("tocsin run", f"{shlex.join(TOCSIN)} run").replace("COMMAND", "sleep 3"))
    history = account.expect(200, "GET", f"{path('job')}/history")
    assert [run["outcome"] for run in history["runs"]] == ["success"] * 2
    assert {change["state"] for change in history["changes"]} == {"new", "running", "idle"}


def test_nothing_is_wider_than_a_phone(page, server, account, expect):
    name = "w" * 200
    key = account.expect(201, "PUT", path(name), {"every": "1d", "tags": ["t" * 100]})["key"]
    server.http.post(f"/ping/{key}/fail", content="x" * 2_000)
    account.expect(
        201, "POST", "/v1/silences", {"watch": name, "duration": 600, "reason": "r" * 500}
    )
    page.set_viewport_size({"width": 340, "height": 700})
    sign_in(page, server.url, account.token)
    assert page.locator(".organization").evaluate("it => it.scrollWidth <= it.clientWidth")
    for link in (name, "Silences", "Channels", "Alerts"):
        assert page.evaluate("document.documentElement.scrollWidth") == 340
        page.get_by_role("link", name=link, exact=True).click()
        expect(page.locator("h1")).to_have_text(link)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
