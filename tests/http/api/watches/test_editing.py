"""PATCH, conditions, renames, new keys and dependencies."""

import uuid
from unittest.mock import ANY

import pytest

from tocsin.actors.watches.rules import Rules, request_fields
from tocsin.wire import watches as wire

BACKUP = "/v1/watches/backup"
BATCH = "/v1/batch/watches"


def test_every_rule_can_be_put_patched_and_read():
    rules = request_fields(Rules(), ()).keys()
    assert set(wire.WatchRules.__struct_fields__) - rules == {"key", "initial"}
    assert set(wire.WatchPatch.__struct_fields__) == {*rules, "key", "name"}
    assert rules <= set(wire.Watch.__struct_fields__)


def audited(team):
    notes = (it.note for it in team.server.lane.api.actors.audit.newest_first())
    return [(it.action, it.name, it.detail) for it in notes if it.action.startswith("watch.")]


async def test_a_patch_changes_only_what_it_names(team, mock_clock):
    await team.create("host", expire=60)
    before = await team.create(
        cron="30 2 * * *",
        timezone="Europe/Oslo",
        grace=0.123,
        alerts=[],
        tolerate=2,
        description="Nightly",
        depends_on=["host"],
        failure_keywords=["FATAL"],
    )
    assert await team.expect(200, "PATCH", BACKUP, {}) == before
    after = await team.expect(200, "PATCH", BACKUP, {"tags": ["db"], "alerts": None})
    assert after == {**before, "tags": ["db"], "alerts": None, "etag": ANY} == await team.watch()
    assert audited(team)[0] == ("watch.changed", "backup", "tags, alerts")
    for changes in {"every": 60}, {"cron": None}, {"min_duration": "2h", "retire": "1h"}:
        assert await team.refusal("PATCH", BACKUP, changes) == (400, "invalid_rules")
    assert await team.refusal("PATCH", BACKUP, {"name": None}) == (422, "field_invalid")
    assert await team.watch() == after


@pytest.mark.parametrize(
    ("changes", "timezone"),
    [
        ({"cron": "@hourly"}, "Europe/Oslo"),
        ({"cron": "TZ=Asia/Tokyo @hourly"}, "Asia/Tokyo"),
        ({"cron": None, "oncalendar": "daily"}, "Europe/Oslo"),
        ({"cron": None, "every": 60}, None),
        ({"timezone": None}, "UTC"),
    ],
)
async def test_the_zone_goes_with_the_schedule(team, changes, timezone):
    await team.create(cron="@daily", timezone="Europe/Oslo")
    assert (await team.expect(200, "PATCH", BACKUP, changes))["timezone"] == timezone


@pytest.mark.parametrize("method", ["PUT", "PATCH", "DELETE"])
async def test_if_match_catches_a_change_and_a_deletion_but_not_a_signal(team, method):
    def attempt(etag):
        body = None if method == "DELETE" else {"expire": 5}
        return team.request(method, BACKUP, body, headers={"if-match": etag})

    first = await team.create(expire=60)
    assert (await team.request("GET", BACKUP)).headers["etag"] == first["etag"]
    await team.expect(200, "PATCH", BACKUP, {"tags": ["db"]})
    assert "watch_changed" in (reply := await attempt(first["etag"])).text
    assert reply.status_code == 412
    await team.expect(204, "DELETE", BACKUP)
    for etag in first["etag"], "*":
        assert (await attempt(etag)).status_code == (412 if method == "PUT" else 404)
    again = await team.create(expire=60, key=first["key"])
    assert (await attempt(first["etag"])).status_code == 412
    assert (await attempt("")).status_code == 400
    await team.http.get(f"/ping/{again['key']}/fail")
    await team.expect(200, "POST", f"{BACKUP}/pause")
    assert (await attempt(f'"other", W/{again["etag"][:-1]}-gzip"')).is_success


async def test_if_none_match_only_creates(team):
    only_new = {"headers": {"if-none-match": "*"}}
    await team.expect(201, "PUT", BACKUP, {"expire": 60}, **only_new)
    assert await team.refusal("PUT", BACKUP, {"expire": 5}, **only_new) == (412, "watch_exists")
    assert (await team.watch())["expire"] == 60


async def test_a_renamed_watch_is_the_same_watch_also_after_a_restart(serve, mock_clock):
    async with serve() as team:
        before = await team.create(expire=60, slug="job")
        await team.create("taken", expire=3600, depends_on=["backup"])
        subscription = await team.subscribe(before["id"])
        await team.http.post(f"/ping/{before['key']}/fail", content=b"disk full")
        history = await team.history()
        refused = await team.refusal("PATCH", BACKUP, {"name": "taken", "expire": 5})
        assert (refused, (await team.watch())["expire"]) == ((409, "name_taken"), 60)
        await team.expect(200, "PATCH", BACKUP, {"name": "copy"})
        assert audited(team)[0] == ("watch.renamed", "copy", "was backup")
    async with serve() as team:
        await team.expect(404, "GET", BACKUP)
        after = await team.watch(before["id"])
        assert (after["name"], after["key"], after["state"]) == ("copy", before["key"], "failed")
        assert await team.history("copy") == history
        assert (await team.watch("taken"))["depends_on"] == ["copy"]
        assert (await team.http.get(before["status_url"])).status_code == 503
        await team.http.get(f"/ping/{before['key']}")
        await team.wait(60)
        events = [it["type"].rpartition(".")[2] for it in await team.events(subscription)]
        assert events == ["failed", "recovered", "expired"]
        await team.colleague(org="rival").expect(404, "GET", f"/v1/watches/{before['id']}")


async def test_a_new_key_shuts_out_the_old_and_keeps_the_last_beat(team, mock_clock):
    old, other = (await team.create(expire=60))["key"], await team.create("other", expire=60)
    for _ in range(2):
        await team.http.post(f"/{old}")
        await team.wait(20)
    assert await team.refusal("PATCH", BACKUP, {"key": other["key"]}) == (409, "key_watched")
    new = (await team.expect(200, "PATCH", BACKUP, {"key": None}))["key"]
    assert audited(team)[0] == ("watch.key_rotated", "backup", "")
    assert [(await team.http.get(it)).status_code for it in (f"/{old}", f"/ping/{old}")] == [
        404
    ] * 2
    await team.http.post(f"/{old}")
    assert (await team.watch())["next_deadline"] == "2030-01-01T00:01:20.000Z"
    await team.http.post(f"/{new}")
    assert (await team.watch())["next_deadline"] == "2030-01-01T00:01:40.000Z"
    chosen = str(uuid.uuid4())
    assert (await team.expect(200, "PATCH", BACKUP, {"key": chosen}))["key"] == chosen


async def test_dependencies_form_no_cycle_and_end_with_the_parent(team):
    await team.colleague(org="rival").create("theirs", expire=60)
    for name, parents in ("a", []), ("b", ["a"]), ("c", ["b", "a", "b"]):
        await team.create(name, expire=60, depends_on=parents)
    for parent, code in [("a", "dependency_cycle"), ("c", "dependency_cycle")]:
        assert await team.refusal("PATCH", "/v1/watches/a", {"depends_on": [parent]}) == (400, code)
    refused = await team.refusal("PUT", "/v1/watches/a", {"expire": 1, "depends_on": ["theirs"]})
    assert refused == (400, "parent_not_found")
    await team.expect(204, "DELETE", "/v1/watches/b")
    await team.create("b", expire=60, depends_on=["c"])
    assert (await team.watch("c"))["depends_on"] == ["a"]


async def test_a_batch_takes_children_first_conditions_and_patches(team):
    def watch(name, *parents, **more):
        return {"name": name, "expire": 60, "depends_on": parents, **more}

    async def results(method, *watches):
        return (await team.expect(200, method, BATCH, {"watches": watches}))["results"]

    made = await results(
        "POST",
        *(watch("c", "b"), watch("x", "y"), {"name": "/"}, watch("b", "a"), watch("y", "x")),
        *(watch("a"), watch("a", if_none_match="*"), watch("gone", if_match="*")),
    )
    assert [it["status"] for it in made] == [201, 400, 400, 201, 400, 201, 412, 412]
    changed = await results(
        "PATCH",
        {"name": "c", "changes": {"name": "d", "key": None}, "if_match": made[0]["etag"]},
        {"name": "d", "changes": {"expire": 1}, "if_match": made[0]["etag"]},
        {"name": "c", "changes": {}},
        {"name": "a", "changes": {"colour": 1}},
    )
    assert [it["status"] for it in changed] == [200, 412, 404, 422]
    assert (await team.watch("d"))["key"] == changed[0]["key"] != made[0]["key"]


@pytest.mark.parametrize(
    ("initial", "state", "deadline"),
    [
        ({"last_signal": "2029-12-03T02:00:00+02:00"}, "idle", "2030-01-02T01:00:00.000Z"),
        ({"last_signal": "2029-12-31T00:00:00Z", "down": True}, "failed", ANY),
        ({"last_signal": "2029-01-01T00:00:00Z", "down": True}, "missed", None),
        ({"last_signal": "2029-01-01T00:00:00Z", "paused": True}, "paused", None),
        ({"last_signal": "2031-01-01T00:00:00Z"}, "idle", "2030-01-31T01:00:00.000Z"),
        ({"run_started_at": "2029-12-31T23:30:00Z"}, "running", "2030-01-01T00:30:00.000Z"),
    ],
)
async def test_a_watch_takes_over_a_jobs_past_quietly(team, mock_clock, initial, state, deadline):
    subscription = await team.subscribe()
    rules = {"every": "30d", "grace": "1h", "retire": "1h", "from_finish": True}
    watch = await team.create(**rules, initial={**initial, "pings": 7})
    assert (watch["state"], watch["next_deadline"], watch["pings"]) == (state, deadline, 7)
    assert await team.expect(200, "PUT", BACKUP, {**rules, "initial": {"down": True}}) == watch
    await team.wait(1)
    assert await team.events(subscription) == []
    await team.http.get(f"/ping/{watch['key']}")
    recovered = [it for it in await team.events(subscription) if it["type"].endswith("recovered")]
    assert len(recovered) == (state in wire.TROUBLE)


@pytest.mark.parametrize(
    ("signals", "state", "duration"),
    [
        (["GET /ping/{}"], "idle", 1800),
        (["GET /ping/{}?rid=a"], "idle", 1800),
        (["GET /ping/{}/fail?rid=a"], "failed", 1800),
        (["POST /{}?run=a&running=1800", "DELETE /{}?run=a"], "idle", 1800),
        (["GET /ping/{}/start?rid=b", "GET /ping/{}?rid=b", "GET /ping/{}?rid=a"], "idle", 1800),
        (["GET /ping/{}/start?rid=b", "GET /ping/{}?rid=b"], "overdue", 0),
        (["GET /ping/{}/start", "GET /ping/{}?rid=b"], "overdue", None),
    ],
)
async def test_a_run_that_was_taken_over_ends_under_whatever_id_it_has(
    team, mock_clock, signals, state, duration
):
    initial = {"run_started_at": "2029-12-31T23:30:00Z"}
    watch = await team.create(every="30d", retire="40m", initial=initial)
    for signal in signals:
        method, path = signal.format(watch["key"]).split()
        assert (await team.http.request(method, path)).status_code < 300
    await team.wait(2401)
    watch = await team.expect(200, "GET", BACKUP)
    assert (watch["state"], watch["runs"][0]["duration"]) == (state, duration)


async def test_a_job_that_is_late_when_taken_over_is_missed_at_once(team, mock_clock):
    await team.create(every="1d", initial={"last_signal": "2029-12-01T00:00:00Z"})
    await team.wait(0.01)
    assert (await team.history())["changes"][0]["event"] == "missed"
    body = {"every": 1, "initial": {"last_signal": "2029-12-01T00:00:00"}}
    assert (await team.refusal("PUT", "/v1/watches/other", body))[0] == 400
