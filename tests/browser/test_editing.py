import pytest

from tests.browser.chromium import press, sign_in
from tests.support.processes import wait_until
from tocsin.wire.watch_edits import RULES

pytestmark = pytest.mark.browser

JOB = "/v1/watches/job"


def fill(page, label, text):
    page.get_by_label(label, exact=True).fill(text)


@pytest.fixture
def editing(page, server, account):
    """The watch, with its form open."""
    watch = account.expect(201, "PUT", JOB, {"cron": "0 0 1 1 *", "alerts": ["old"]})
    sign_in(page, f"{server.url}/ui/#watch?name=job", account.token)
    press(page, "Edit")
    page.locator("dialog").wait_for()
    return watch


@pytest.fixture
def held(page):
    """Changes of watches wait in this list until the test lets them go on."""
    routes = []
    page.route(
        "**/v1/watches/**",
        lambda route: route.continue_() if route.request.method == "GET" else routes.append(route),
    )
    return routes


def first_of(routes, page):
    return wait_until(lambda: page.wait_for_timeout(10) or (routes and routes.pop()))


def test_two_editors_keep_both_changes_and_are_shown_a_clash(
    page, server, account, editing, expect
):
    other = page.context.new_page()
    other.goto(server.url)
    other.locator("h1").wait_for()
    if other.get_by_label("Token").count():
        sign_in(other, server.url, account.token)
    other.get_by_role("link", name="job").click()
    press(other, "Edit")
    fill(other, "Cron expression", "0 0 2 2 *")
    fill(other, "Grace", "1h")
    other.get_by_label("All targets").check()
    press(other, "Save")
    expect(other.get_by_text("Saved.")).to_be_visible()

    page.bring_to_front()
    fill(page, "Tags", "db")
    fill(page, "Grace", "2h")
    press(page, "Save")
    expect(page.locator("dialog .problem")).to_contain_text("“Grace” is now 1h. Nothing was saved.")
    assert account.expect(200, "GET", JOB)["tags"] == []
    press(page, "Save")
    expect(page.locator("dialog")).to_have_count(0)
    watch = account.expect(200, "GET", JOB)
    assert [watch[it] for it in ("cron", "alerts", "tags", "grace")] == [
        "0 0 2 2 *",
        None,
        ["db"],
        7200,
    ]


def test_a_change_in_the_last_moment_is_not_lost(page, account, editing, held, expect):
    fill(page, "Tags", "mine")
    press(page, "Save")
    request = first_of(held, page)
    account.expect(200, "PATCH", JOB, {"tags": ["theirs"]})
    request.continue_()
    expect(page.locator("dialog .problem")).to_contain_text("“Tags” is now theirs")


def test_an_edit_follows_a_rename(page, account, editing, expect):
    account.expect(200, "PATCH", JOB, {"name": "moved"})
    newcomer = account.expect(201, "PUT", JOB, {"every": "1d"})
    fill(page, "Tags", "db")
    press(page, "Save")
    expect(page.locator(".heading .tag")).to_have_text("db")
    expect(page.locator("h1")).to_have_text("moved")
    assert account.expect(200, "GET", JOB) == newcomer


def test_a_deleted_watch_does_not_come_back(page, account, editing, expect):
    account.expect(204, "DELETE", JOB)
    press(page, "Save")
    expect(page.locator("dialog .problem")).to_contain_text("This watch is gone")
    account.expect(404, "GET", JOB)


def test_work_under_way_is_shown_and_so_is_its_result(page, account, editing, held, expect):
    fill(page, "Grace", "soon")
    press(page, "Save")
    request = first_of(held, page)
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(page.get_by_text("Waiting for the server")).to_be_visible()
    request.continue_()
    expect(page.locator("dialog .problem")).to_contain_text("“Grace”: 'soon' is not a duration")
    expect(page.get_by_label("Grace")).to_be_focused()
    press(page, "Cancel")

    press(page, "Delete…")
    press(page, "Delete")
    request = first_of(held, page)
    cancel = page.get_by_role("button", name="Cancel")
    expect(cancel).to_be_disabled()
    cancel.click(force=True)
    expect(page.get_by_text("Waiting for the server")).to_be_visible()
    page.evaluate("location.hash = 'alerts'")
    expect(page.locator("h1")).to_have_text("Alerts")
    request.abort()
    expect(page.locator("#notice")).to_contain_text("may have been made all the same")


def test_errors_name_the_form_s_fields(page, editing, expect):
    page.get_by_text("More rules").click()
    fill(page, "Longest run", "1m")
    for label, text, words in (
        ("Shortest run", "2m", "“Shortest run” must be less than “Longest run”"),
        ("Depends on", "on_demand", "“Depends on” names 'on_demand'"),
        ("Tags", "t" * 101, "“Tags”"),
    ):
        fill(page, label, text)
        press(page, "Save")
        expect(page.locator("dialog .problem")).to_contain_text(words)
        fill(page, label, "")


def test_a_schedule_is_explained_as_it_is_typed_and_needs_a_zone(page, account, editing, expect):
    preview = page.locator(".preview")
    fill(page, "Cron expression", "30 2 * * *")
    fill(page, "Time zone", "Asia/Tokyo")
    expect(preview).to_contain_text("At 02:30 every day (Asia/Tokyo)")
    expect(preview.locator("li")).to_contain_text(["02:30 Asia/Tokyo"] * 3)
    fill(page, "Time zone", "")
    expect(preview).to_contain_text("Give a time zone")
    for blank in ("", " "):
        fill(page, "Time zone", blank)
        press(page, "Save")
        expect(page.get_by_label("Time zone")).to_be_focused()
    assert account.expect(200, "GET", JOB)["etag"] == editing["etag"]
    fill(page, "Time zone", "Asia/Tokyo")
    press(page, "Save")
    expect(page.locator("[data-key='Next slot']")).to_contain_text("02:30 Asia/Tokyo")


def test_every_rule_can_be_set(page, account, editing, expect):
    assert all(page.locator(f"dialog [name={rule}]").count() for rule in RULES)
    account.expect(201, "PUT", "/v1/watches/the db", {"every": "1d"})
    page.get_by_label("On a systemd timer").check()
    page.get_by_text("More rules").click()
    page.get_by_text("Filters for /ping").click()
    wanted = {
        "name": "nightly",
        "oncalendar": "Mon 04:10\nFri 05:00",
        "description": "One\nTwo",
        "slug": "nightly",
        "tolerate": 2,
        **dict.fromkeys(("grace", "retire", "expire", "remind"), 600),
        "min_duration": 5,
        "depends_on": ["the db"],
        **{f"{it}_keywords": [f"{it} ", "a, b"] for it in ("start", "success", "failure")},
    }
    for rule, value in wanted.items():
        page.locator(f"[name={rule}]").fill("\n".join(value) if type(value) is list else str(value))
    switches = "from_finish", "wait_for_first_signal", "resume_on_signal", "post_only"
    for rule in (*switches, "key"):
        page.locator(f"[name={rule}]").check()
    page.locator("[name=unmatched]").select_option("fail")
    page.locator("[name=use_keywords]").select_option("false")
    press(page, "Save")
    expect(page.locator("h1")).to_have_text("nightly")
    wanted |= dict.fromkeys(switches, True) | {
        "unmatched": "fail",
        "use_keywords": False,
        "cron": None,
    }
    watch = account.expect(200, "GET", "/v1/watches/nightly")
    assert {rule: watch[rule] for rule in wanted} == wanted
    assert watch["key"] != editing["key"]
