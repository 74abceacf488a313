"""Batches, tags and the list."""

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
