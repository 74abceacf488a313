import uuid
from unittest.mock import ANY

import msgspec
import pytest

from tocsin.actors.limits import Limits
from tocsin.wire import watches as watch_wire

BACKUP = "/v1/watches/backup"


async def test_a_new_watch_shows_its_rules_and_its_first_deadline(team, mock_clock):
    watch = await team.create(cron="30 2 * * *", timezone="Europe/Helsinki", retire="1h")
    assert watch == await team.watch()
    assert watch == {
        "id": ANY,
        "name": "backup",
        "key": ANY,
        "state": "new",
        "since": "2030-01-01T00:00:00.000Z",
        "revision": "0",
        "scope": {"source": "tocsin", "owner_organization": "acme", "resource": watch["id"]},
        "expire": None,
        "retire": 3600,
        "every": None,
        "cron": "30 2 * * *",
        "timezone": "Europe/Helsinki",
        "grace": 300,
        "on_demand": False,
        "remind": None,
        "tags": [],
        "alerts": None,
        "created_at": "2030-01-01T00:00:00.000Z",
        "last_signal": None,
        "run_started_at": None,
        "next_slot": "2030-01-01T00:30:00.000Z",
        "next_deadline": "2030-01-01T00:35:00.000Z",
        "paused_until": None,
        "status_url": ANY,
        "badge_url": f"{watch['status_url']}/badge.svg",
        "runs": [],
        "open_runs": [],
        "alerting": ANY,
        **dict.fromkeys(["description", "slug", "oncalendar", "min_duration", "use_keywords"]),
        **dict.fromkeys(["last_success", "last_failure", "origin"]),
        "schedule": "At 02:30 every day (Europe/Helsinki)",
        **dict.fromkeys(["from_finish", "wait_for_first_signal", "resume_on_signal"], False),
        **dict.fromkeys(["post_only", "paused_until_signal"], False),
        **dict.fromkeys(["tolerate", "tolerated", "pings"], 0),
        **{f"{kind}_keywords": [] for kind in ("start", "success", "failure")},
        "unmatched": None,
        "depends_on": [],
        "etag": ANY,
        "uptime": {"7d": None, "30d": None, "90d": None},
    }
    assert watch["key"] not in repr(msgspec.convert(watch, watch_wire.Watch))


async def test_a_change_keeps_the_key_the_state_and_the_deadline(team, mock_clock):
    key = (await team.create(expire=60))["key"]
    for _ in range(2):
        await team.http.post(f"/{key}")
        await team.wait(20)
    before = await team.watch()
    assert before["next_deadline"] == "2030-01-01T00:01:20.000Z"
    assert await team.expect(200, "PUT", BACKUP, {"expire": "1m", "key": key}) == before
    changed = await team.expect(200, "PUT", BACKUP, {"expire": 60, "tags": ["db"]})
    assert changed == {**before, "tags": ["db"], "etag": ANY}


async def test_deleting_frees_the_name_and_the_key(team):
    old = await team.create(expire=60)
    await team.expect(204, "DELETE", BACKUP)
    assert await team.refusal("DELETE", BACKUP) == (404, "watch_not_found")
    assert (await team.http.get(old["status_url"])).status_code == 404
    assert (await team.create(expire=60, key=old["key"]))["id"] != old["id"]


async def test_names_are_free_text(team):
    names = ["Nightly DB (eu) #2?", "ünï 🙂", "a%2Fb", "...", "pause", "<b>&", "x" * 200]
    for name in names:
        assert (await team.create(name, expire=60))["name"] == name
    assert {watch["name"] for watch in (await team.page())["watches"]} == set(names)


async def test_bad_requests_say_why_and_change_nothing(team):
    before = await team.create(expire=60)
    key, other_key = before["key"], str(uuid.uuid4())
    for name, body, refusal in [
        ("backup", {}, (400, "invalid_rules")),
        ("backup", {"cron": "often"}, (400, "invalid_rules")),
        ("backup", {"expires": 5}, (422, "field_invalid")),
        ("backup", {"expire": True}, (422, "field_invalid")),
        ("backup", {"expire": 5, "tags": ["a b"]}, (400, "value_invalid")),
        ("backup", {"expire": 5, "key": str(uuid.uuid1())}, (400, "value_invalid")),
        ("backup", {"expire": 5, "key": other_key}, (409, "key_fixed")),
        ("backup", {"expire": 5, "tags": [key.upper()]}, (400, "key_in_name")),
        (other_key, {"expire": 5, "key": other_key}, (400, "key_in_name")),
        ("second", {"expire": 5, "key": key}, (409, "key_watched")),
        ("line%0A", {"expire": 5}, (400, "name_invalid")),
        ("x" * 201, {"expire": 5}, (400, "name_invalid")),
    ]:
        assert await team.refusal("PUT", f"/v1/watches/{name}", body) == refusal
    assert (await team.page())["watches"] == [before]


async def test_inspect_reads_without_the_key_and_cannot_write(team):
    watch = await team.create(expire=60)
    reader = team.colleague(allow=["inspect"])
    assert await reader.watch() == {**watch, "key": None}
    assert (await reader.page())["watches"] == [{**watch, "key": None}]
    for method, path in [
        ("PUT", BACKUP),
        ("DELETE", BACKUP),
        *(("POST", f"{BACKUP}/{verb}") for verb in ("pause", "resume")),
        *(("POST", f"/v1/batch/{verb}") for verb in ("pause", "resume", "watches")),
    ]:
        assert await reader.refusal(method, path) == (403, "permission_missing")


@pytest.mark.parametrize(
    ("token", "status"),
    [
        ({"org": "rival"}, 404),
        ({"allow": ["publish", "subscribe"]}, 403),
        ({"allow": ["inspect"], "sources": ["shop"]}, 403),
    ],
)
async def test_others_see_nothing(team, token, status):
    await team.create(expire=60)
    other = team.colleague(**token)
    for path in (BACKUP, f"{BACKUP}/history"):
        await other.expect(status, "GET", path)
    assert "backup" not in (await other.request("GET", "/v1/watches")).text
    assert (await team.http.get(BACKUP)).status_code == 401


async def test_each_organization_has_its_own_limit(serve, mock_clock):
    async with serve(limits=Limits(max_watches=1)) as team:
        await team.create(expire=60)
        assert await team.refusal("PUT", "/v1/watches/b", {"expire": 5}) == (
            429,
            "too_many_watches",
        )
        await team.expect(200, "PUT", BACKUP, {"expire": 5})
        await team.colleague(org="rival").create(expire=60)


@pytest.mark.parametrize("body", [{"duration": "90s"}, {"until": "2030-01-01T02:01:30+02:00"}])
async def test_a_timed_pause_ends_by_itself(team, body, mock_clock):
    await team.create(expire=10)
    paused = await team.expect(200, "POST", f"{BACKUP}/pause", body)
    assert (paused["state"], paused["paused_until"]) == ("paused", "2030-01-01T00:01:30.000Z")
    await team.wait(90)
    watch = await team.watch()
    assert (watch["state"], watch["next_deadline"]) == ("new", "2030-01-01T00:01:40.000Z")


async def test_pausing_and_resuming_need_no_body(team, mock_clock):
    await team.create(expire=10)
    await team.expect(200, "POST", f"{BACKUP}/pause")
    await team.wait(20)
    assert await team.state() == "paused"
    assert (await team.expect(200, "POST", f"{BACKUP}/resume"))["state"] == "new"


async def test_a_pause_must_end_at_one_future_time(team, mock_clock):
    await team.create(expire=10)
    for body in [
        {"until": "2029-01-01T00:00:00Z"},
        {"until": "2031-01-01"},
        {"until": "2031-01-01T00:00:00Z", "duration": 5},
        {"duration": "a while"},
    ]:
        assert await team.refusal("POST", f"{BACKUP}/pause", body) == (400, "invalid_pause")
