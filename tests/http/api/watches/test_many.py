"""Batches, tags and the list."""

import base64
import uuid

import pytest

from tocsin.actors.watches import directory
from tocsin.wire.watches import STATES

# Every third is tagged; every fourth expires.
NAMES = [f"{'Job' if number % 2 else 'job'} {number:02}" for number in range(30)]


@pytest.fixture
async def fleet(team, monkeypatch):
    monkeypatch.setattr(directory, "_SLICE", 9)  # more than are in trouble, fewer than are tagged
    watches = [
        {"name": name, "expire": 1000 if n % 4 else 10, "tags": [] if n % 3 else ["db"]}
        for n, name in enumerate(NAMES)
    ]
    await team.expect(200, "POST", "/v1/batch/watches", {"watches": watches[::-1]})
    await team.wait(10)
    return team


async def all_names(team, **parameters):
    names, after = [], ""
    while after is not None:
        page = await team.page(limit=4, after=after, **parameters)
        assert len(page["watches"]) == 4 or page["next"] is None
        names, after = names + [watch["name"] for watch in page["watches"]], page["next"]
    return names


async def test_pages_follow_the_filters_and_the_order(fleet, mock_clock):
    well = [name for name in NAMES if name not in NAMES[::4]]
    for parameters, names in [
        ({}, NAMES),
        ({"order": "trouble"}, NAMES[::4] + well),
        ({"state": "trouble"}, NAMES[::4]),
        ({"state": "new,paused"}, well),
        ({"state": "idle"}, []),
        ({"tag": "db"}, NAMES[::3]),
        ({"tag": "db", "state": "expired"}, NAMES[::12]),
        ({"tag": "unknown"}, []),
        ({"search": " 2  OB"}, [NAMES[2], NAMES[12], *NAMES[20:]]),
    ]:
        assert await all_names(fleet, **parameters) == names, parameters


async def test_counts_follow_the_tag_and_each_change(fleet, mock_clock):
    async def counts(**parameters):
        found = (await fleet.page(state="idle", **parameters))["counts"]
        assert tuple(found) == STATES
        return {state: count for state, count in found.items() if count}

    assert await counts() == {"expired": 8, "new": 22}
    assert await counts(tag="db") == {"expired": 3, "new": 7}
    await fleet.expect(204, "DELETE", "/v1/watches/job 00")
    await fleet.expect(200, "PUT", "/v1/watches/job 12", {"expire": 10})
    assert await counts(tag="db") == {"expired": 1, "new": 7}
    assert await counts() == {"expired": 7, "new": 22}


async def test_paging_goes_on_past_a_deleted_watch(fleet, mock_clock):
    page = await fleet.page(limit=1)
    await fleet.expect(204, "DELETE", "/v1/watches/job 00")
    assert (await fleet.page(after=page["next"]))["watches"][0]["name"] == "Job 01"


async def test_bad_parameters_are_refused(team):
    for query in ("state=down", "order=age", "limit=0", "limit=501", "after=é", "after=abc"):
        assert await team.refusal("GET", f"/v1/watches?{query}") == (400, "parameter_invalid")


async def test_a_tag_is_paused_and_resumed_in_its_own_organization(fleet, mock_clock):
    rival = fleet.colleague(org="rival")
    await rival.create(expire=1000, tags=["db"])
    assert await fleet.expect(200, "POST", "/v1/batch/pause", {"tag": "db"}) == {"matched": 10}
    assert await all_names(fleet, state="paused") == NAMES[::3]
    assert await rival.state() == "new"
    assert await fleet.expect(200, "POST", "/v1/batch/resume", {"tag": "db"}) == {"matched": 10}
    assert await all_names(fleet, state="paused") == []
    assert await fleet.expect(200, "POST", "/v1/batch/pause", {"tag": "web"}) == {"matched": 0}


async def test_each_watch_of_a_batch_has_its_own_result(team):
    key = str(uuid.uuid4())
    watches = [
        {"name": "backup", "every": "1h", "key": key},
        {"name": "bad", "cron": "often"},
        {"name": "twin", "every": "1h", "key": key},
        *({"name": f"job {number}", "expire": 60} for number in range(100)),
        {"name": "backup", "every": "2h"},
    ]
    reply = await team.expect(200, "POST", "/v1/batch/watches", {"watches": watches})
    assert [it["status"] for it in reply["results"]] == [201, 400, 409, *[201] * 100, 200]
    watch = await team.watch()
    assert reply["results"][-1] == {
        "status": 200,
        "id": watch["id"],
        "key": key,
        "etag": watch["etag"],
    }
    assert watch["every"] == 7200


async def test_the_newest_trouble_can_come_first(fleet, mock_clock):
    for name in NAMES[1:8:3]:  # the second of them is in trouble already
        await fleet.wait(1)
        await fleet.http.get(f"/ping/{(await fleet.watch(name))['key']}/fail")
    newest = [NAMES[7], NAMES[4], NAMES[1], NAMES[0], *NAMES[8::4]]
    well = [name for name in NAMES if name not in newest]
    assert await all_names(fleet, order="newest_trouble") == newest + well
    assert await all_names(fleet, order="newest_trouble", state="failed") == newest[:3]
    assert (await all_names(fleet, order="newest_trouble", tag="db"))[:3] == NAMES[::12]


async def test_counts_follow_the_search(fleet, mock_clock):
    counts = (await fleet.page(search="1 job", tag="db", state="new", limit=1))["counts"]
    assert {state: count for state, count in counts.items() if count} == {"expired": 1, "new": 3}


async def test_tags_are_listed_with_their_counts(fleet, mock_clock):
    await fleet.create(expire=60, tags=["Daily", "web"])
    page = await fleet.expect(200, "GET", "/v1/tags?prefix=D&limit=1")
    assert page == {"tags": [{"tag": "Daily", "watches": 1, "in_trouble": 0}], "next": "Daily"}
    page = await fleet.expect(200, "GET", "/v1/tags?prefix=D&limit=1&after=Daily")
    assert page == {"tags": [{"tag": "db", "watches": 10, "in_trouble": 3}], "next": None}


async def test_a_key_in_an_older_name_is_hidden_from_those_who_only_inspect(team):
    key = str(uuid.uuid4())
    older = await team.create(f"a {key.upper()}", expire=60, tags=[key], slug=key)
    await team.create(key=key, expire=60, description=f"/ping/{key}", depends_on=[older["name"]])
    wall = team.colleague(allow=["inspect"])
    first = await wall.page(limit=1)
    second = await wall.page(after=first["next"])
    assert [it["name"] for it in second["watches"]] == ["backup"]
    seen = [first, second, await wall.watch(older["id"]), await wall.expect(200, "GET", "/v1/tags")]
    seen += base64.urlsafe_b64decode(first["next"] + "=="), await wall.http.get(older["badge_url"])
    assert key[:8] not in f"{seen} {seen[-1].text}".lower()
    assert sum((await wall.page(search=key[:8]))["counts"].values()) == 0
    assert [it["name"] for it in (await team.page(search=key[:8]))["watches"]] == [older["name"]]


async def test_a_schedule_is_explained_with_its_next_times(team, mock_clock):
    def explain(**query):
        return team.request("GET", "/v1/schedule", params=query)

    assert (await explain(cron="30 2 31 3,10 *", timezone="europe/oslo", every="")).json() == {
        "words": "At 02:30 on the 31st day of March and October (Europe/Oslo)",
        "timezone": "Europe/Oslo",
        "next": [
            "2030-03-31T03:00:00+02:00",
            "2030-10-31T02:30:00+01:00",
            "2031-03-31T02:30:00+02:00",
        ],
    }
    assert (await explain(oncalendar="2031-02-03")).json()["next"] == ["2031-02-03T00:00:00+00:00"]
    assert (await explain(every="2h")).json()["next"][2] == "2030-01-01T06:00:00+00:00"
    for bad in {}, {"cron": "often"}, {"cron": "@daily", "every": "1"}, {"oncalendar": "x" * 201}:
        assert (await explain(**bad)).status_code == 400
