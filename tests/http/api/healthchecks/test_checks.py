"""The management API."""

import hashlib
import json
from itertools import product

import pytest

from tests.http.api.healthchecks.conftest import PING_KEY, Project
from tocsin.actors.alerts.targets import put_target
from tocsin.wire.alerts import TargetUrl


async def add_target(team, name, org="acme", **more):
    """No test that has one raises an alert."""
    actors = team.server.lane.api.actors
    await actors.runtime.ask(
        *await put_target(actors.targets, org, name, TargetUrl("http://127.0.0.1:9/", **more), None)
    )


async def test_a_check_reads_back_as_it_was_made(team, project):
    given = {
        "name": "Backups",
        "slug": "backups",
        "tags": "prod www",
        "desc": "Öll gögn",
        "schedule": "15 5 * * *",
        "tz": "Europe/Riga",
        "grace": 600,
        "methods": "POST",
        "manual_resume": True,
        "start_kw": "A,B",
        "success_kw": "OK",
        "failure_kw": "FATAL",
        "filter_http_body": True,
        "filter_default_fail": True,
    }
    check = await project.create(**given, timeout=60, unknown="ignored")
    site = str(team.http.base_url)
    assert given.items() <= check.items() and "timeout" not in check
    assert (check["status"], check["n_pings"], check["last_ping"]) == ("new", 0, None)
    assert (check["channels"], check["ping_url"]) == ("", f"{site}/ping/{check['uuid']}")
    assert check["pause_url"] == f"{site}/api/v3/checks/{check['uuid']}/pause"
    for path in ("", "/"):
        assert await project.get(check, path) == check
        assert await project.call("GET", f"checks{path}") == {"checks": [check]}
    assert (await team.http.get(check["badge_url"])).status_code == 200
    assert await project.call("DELETE", f"checks/{check['uuid']}") == check
    assert await project.call("GET", f"checks/{check['uuid']}", 404) == {"error": "not found"}


async def test_a_check_goes_through_healthchecks_statuses(team, project, mock_clock):
    check, first = await project.create(timeout=120, grace=60), Project(team.server, version=1)
    await team.wait(1_000)
    assert await project.status(check) == "new"
    await project.ping(check, "/start")
    assert (await project.status(check), await first.status(check)) == ("new", "started")
    await team.wait(20)
    await project.ping(check)
    found = await project.get(check)
    assert (found["status"], found["started"], found["last_duration"]) == ("up", False, 20)
    assert found["last_ping"] == "2030-01-01T00:17:00+00:00"
    assert found["next_ping"] == "2030-01-01T00:19:00+00:00"
    for seconds, status in ((119, "up"), (2, "grace"), (58, "grace"), (62, "down")):
        await team.wait(seconds)
        assert await project.status(check) == status
    await team.wait(10)
    await project.ping(check)
    flips = (await project.get(check, "/flips/"))["flips"]
    assert [it["up"] for it in flips] == [1, 0, 1]
    assert (await project.get(check, "/flips?seconds=5"))["flips"] == flips[:1]
    assert (await project.get(check, "/flips/?start=1&end=1893457100"))["flips"] == flips[2:]
    await project.call("GET", f"checks/{check['uuid']}/flips/?start=x", 400)


@pytest.mark.parametrize("manual", [False, True])
async def test_a_ping_ends_a_pause_unless_the_resume_is_manual(project, manual):
    check = await project.create(manual_resume=manual)
    url = f"checks/{check['uuid']}"
    assert await project.call("POST", f"{url}/resume", 409) == {"error": "check is not paused"}
    await project.ping(check, "/fail")
    assert (await project.call("POST", f"{url}/pause"))["status"] == "paused"
    await project.ping(check)
    assert await project.status(check) == ("paused" if manual else "up")
    await project.call("POST", f"{url}/pause/")
    resumed = await project.call("POST", f"{url}/resume")
    assert (resumed["status"], resumed["last_ping"]) == ("new", None)


@pytest.mark.parametrize(("first", "second"), [("", ""), ("?rid=a", "?rid=b")])
async def test_a_pause_forgets_the_run_that_was_open(team, project, mock_clock, first, second):
    check = await project.create(grace=60)
    await project.ping(check, f"/start{first}")
    assert not (await project.call("POST", f"checks/{check['uuid']}/pause"))["started"]
    await team.wait(200)
    await project.ping(check, f"/start{second}")
    await team.wait(10)
    assert await project.status(check) == "new"


async def test_version_1_shows_a_run_after_a_failure_as_started(team, project, mock_clock):
    check, first = await project.create(grace=60), Project(team.server, version=1)
    for ending in ("/fail", "/start"):
        await project.ping(check, ending)
    assert (await project.status(check), await first.status(check)) == ("down", "started")
    assert (await first.get(check))["next_ping"] is None
    for _ in range(2):
        await team.wait(65)
    assert await first.status(check) == "down"


async def test_an_update_changes_what_it_names(team, project):
    watch = await team.create("job", every="1h", retire="2h", remind="1d", tags=["a"], tolerate=1)
    url = f"checks/{watch['key']}"
    await project.call("POST", url, schedule="Mon 04:10", tz="Asia/Tokyo", grace=90, name="new")
    await project.call("POST", url, schedule="1 2 * * *", failure_kw="FATAL")
    found = await team.watch("new")
    assert (found["cron"], found["timezone"], found["oncalendar"]) == (
        "1 2 * * *",
        "Asia/Tokyo",
        None,
    )
    assert (found["grace"], found["retire"], found["remind"]) == (90, 7_200, 86_400)
    assert (found["tags"], found["tolerate"], found["key"]) == (["a"], 1, watch["key"])
    check = await project.call("POST", url, timeout=60, tz="UTC", tags="")
    assert (check["timeout"], check["tags"], "schedule" in check) == (60, "", False)
    assert not check["filter_http_body"]


async def test_keywords_apply_only_once_the_body_is_filtered(project):
    check = await project.create(failure_kw="FATAL, panic", success_kw="done")
    await project.ping(check, content="FATAL")
    assert await project.status(check) == "up"
    await project.call("POST", f"checks/{check['uuid']}", filter_http_body=True)
    for body, status in (("panic, done", "down"), ("nothing", "down"), ("done", "up")):
        await project.ping(check, content=body, headers={"User-Agent": "job/1"})
        assert await project.status(check) == status
    pings = (await project.get(check, "/pings/"))["pings"]
    assert [(it["n"], it["type"]) for it in pings[:3]] == [(4, "success"), (3, "ign"), (2, "fail")]
    assert (pings[0]["remote_addr"], pings[0]["ua"]) == ("127.0.0.1", "job/1")
    assert pings[2]["body_url"] == f"{check['update_url']}/pings/2/body"
    assert await project.get(check, "/pings/2/body") == "panic, done"
    await project.call("GET", f"checks/{check['uuid']}/pings/9/body", 404)


@pytest.mark.parametrize("given", [{}, {"failure_kw": "", "filter_http_body": False}])
async def test_keywords_that_a_check_gets_as_a_watch_apply(team, project, given):
    check = await project.create(name="job", **given)
    await team.expect(200, "PATCH", "/v1/watches/job", {"failure_keywords": ["FATAL"]})
    for _ in range(2):
        for body, status in (("FATAL", "down"), ("copied", "up")):
            await project.ping(check, content=body)
            assert await project.status(check) == status
        # As clients do that read a check and send all of it back.
        shown = await project.get(check)
        del shown["status"]
        await project.call("POST", f"checks/{check['uuid']}", **shown)


async def test_names_may_repeat_or_be_empty_and_old_versions_make_the_slug(team, project):
    old = Project(team.server, version=2)
    checks = [await old.create(name=name) for name in ("Öl & Gas", "Öl & Gas", "", "")]
    assert [(it["name"], it["slug"]) for it in checks] == [("Öl & Gas", "ol-gas")] * 2 + [
        ("", "")
    ] * 2
    renamed = await project.call("POST", f"checks/{checks[2]['uuid']}", name="Öl & Gas")
    assert (renamed["name"], renamed["slug"]) == ("Öl & Gas", "")
    await project.call("DELETE", f"checks/{checks[0]['uuid']}")
    await project.call("POST", "checks/", 200, name="Öl & Gas", unique=["name"])


@pytest.mark.parametrize("field", ["name", "slug", "tags", "timeout", "grace"])
async def test_unique_finds_the_check_to_update(project, field):
    one = {"name": "a/b", "slug": "a", "tags": "x y", "timeout": 60, "grace": 70}
    other = {"name": "c", "slug": "c", "tags": "x", "timeout": 80, "grace": 90}
    made = await project.create(**one, unique=[field])
    await project.create(**one | {field: other[field]}, unique=[field])
    await project.create(name="without", unique=[field, "slug"])
    again = await project.call("POST", "checks/", **{field: one[field]}, desc="d", unique=[field])
    assert (again["uuid"], again["desc"]) == (made["uuid"], "d")


async def test_a_list_is_filtered_and_may_be_of_any_length(team, project):
    watches = [
        {"name": f"{n:04}", "every": 60, "slug": f"s{n}", "tags": [f"two{n % 2}", f"five{n % 5}"]}
        for n in range(700)
    ]
    await team.expect(200, "POST", "/v1/batch/watches", {"watches": watches})
    assert await project.names() == [it["name"] for it in watches]
    assert await project.names("?tag=two1&tag=five0") == [f"{n:04}" for n in range(5, 700, 10)]
    assert await project.names("?slug=s7") == ["0007"]
    assert await project.names("?slug=s7&tag=two0") == await project.names("?tag=two") == []


async def test_channels_are_the_organizations_targets(team, project):
    for name, org in (("mail", "acme"), ("pager", "acme"), ("theirs", "other")):
        await add_target(team, name, org)
    mail, pager = (await project.call("GET", "channels/"))["channels"]
    both = ",".join(sorted([mail["id"], pager["id"]]))
    cases = [("*", both, None), ("", "", []), (f"pager,{mail['id']}", both, ["pager", "mail"])]
    for number, (given, shown, alerts) in enumerate(cases):
        assert (await project.create(name=str(number), channels=given))["channels"] == shown
        assert (await team.watch(str(number)))["alerts"] == alerts
    refused = await project.call("POST", "checks/", 400, channels="theirs")
    assert refused == {"error": "invalid channel identifier: theirs"}

    await add_target(team, "by tag", tags=("db",))
    assert (await project.get({"uuid": (await team.watch("0"))["key"]}))["channels"] == both
    assert (await project.create(channels="*"))["channels"].count(",") == 2


async def test_a_read_only_token_sees_no_key_and_changes_nothing(team, project):
    check = await project.create(name="job")
    key, reader = check["uuid"], Project(team.server, allow=["inspect"])
    await project.call("POST", f"checks/{key}", desc=f"{check['ping_url']} /ping/{PING_KEY}/job")
    [seen] = (await reader.call("GET", "checks/"))["checks"]
    assert key not in json.dumps(seen) and PING_KEY not in seen["desc"] and "channels" not in seen
    assert seen["unique_key"] == hashlib.sha1(key.replace("-", "")[:16].encode()).hexdigest()
    assert await reader.call("GET", f"checks/{seen['unique_key']}") == seen
    assert await reader.call("GET", f"checks/{seen['unique_key']}/flips/") == {"flips": []}
    for line in (
        "POST checks/",
        "GET channels/",
        f"DELETE checks/{key}",
        f"GET checks/{key}/pings/",
    ):
        assert (await reader.call(*line.split(), 401))["error"].startswith("wrong api key")

    stranger = Project(team.server, org="other")
    assert await stranger.names() == []
    for name in (key, seen["unique_key"]):
        for method in ("GET", "POST", "DELETE"):
            await stranger.call(method, f"checks/{name}", 404)


async def test_the_key_may_be_in_a_body_that_curl_calls_a_form(team, project):
    async def post(body, version="v3"):
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        reply = await team.http.post(f"/api/{version}/checks/", content=body, headers=form)
        return reply.status_code, reply.json().get("error")

    good = json.dumps({"api_key": project.token})
    assert await post(good) == await post(f"\ufeff{good}") == (201, None)
    assert await post("{}") == (401, "missing api key")
    assert await post('{"api_key": "x"}') == (401, "wrong api key")
    assert (await post(good, "v4"))[0] == 404
    assert (await team.http.get("/api/v3/status/")).text == "OK"


async def test_a_bad_body_gets_400_and_changes_nothing(team, project):
    check = await project.create(name="job")
    bodies = [
        *('{"name"', "[]", '{"timeout": "60"}', '{"grace": 0}', '{"schedule": "61 * * * *"}'),
        *('{"schedule": "never"}', '{"schedule": "* * * * *", "tz": "Mars"}', '{"slug": "A"}'),
        *('{"methods": "GET"}', '{"channels": "a,,b"}', '{"timeout": 1e30}'),
    ]
    for body, url in product(bodies, ("/api/v3/checks/", check["update_url"])):
        reply = await team.http.post(url, content=body, headers={"X-Api-Key": project.token})
        assert (reply.status_code, list(reply.json())) == (400, ["error"]), body
    assert await project.call("GET", "checks/") == {"checks": [check]}


async def test_a_period_counts_from_the_finish_and_a_run_has_its_grace(team, project, mock_clock):
    check = await project.create(name="job", timeout=2, grace=3)
    for _ in range(3):
        for ending, seconds in (("/start", 2), ("", 4)):
            await project.ping(check, ending)
            await team.wait(seconds)
            assert await project.status(check) != "down"
    await project.ping(check, "/start")
    for _ in range(7):
        await team.wait(1)
    assert await team.state("job") == "overdue"
