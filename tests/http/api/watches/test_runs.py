"""Run ids, over both forms of signal."""

import uuid
from urllib.parse import quote

import pytest
import trio

from tests.support.in_process import NEW_YEAR
from tocsin.actors.runtime.clock import Clock

A, B = (str(uuid.uuid4()) for _ in range(2))


async def send(team, method, path):
    reply = await team.http.request(method, path)
    assert reply.status_code == 200, reply.text
    return reply


async def open_ids(team):
    return [run["id"] for run in (await team.watch())["open_runs"]]


async def test_each_run_has_its_own_duration_and_shows_while_it_is_open(team, mock_clock):
    key = (await team.create(retire="1h"))["key"]
    await send(team, "GET", f"/ping/{key}/start?rid={A}")
    await team.wait(10)
    await send(team, "POST", f"/{key}?reset=now&run=shard-2")
    await team.wait(5)
    await send(team, "POST", f"/{key}?run=shard-2&running=5")
    await send(team, "GET", f"/ping/{key}/0?rid={A}")
    watch = await team.watch()
    assert (watch["state"], [run["duration"] for run in watch["runs"]]) == ("running", [15])
    assert watch["open_runs"] == [
        {
            "id": "shard-2",
            "started_at": "2030-01-01T00:00:10.000Z",
            "last_signal": "2030-01-01T00:00:15.000Z",
            "state": "running",
        }
    ]


async def test_every_spelling_of_a_uuid_is_the_same_run(team):
    key = (await team.create(retire="1h"))["key"]
    for spelling in (A, A.upper(), A.replace("-", ""), f"{{{A}}}", f"urn:uuid:{A}"):
        await send(team, "GET", f"/ping/{key}/start?rid={quote(spelling)}")
        await send(team, "POST", f"/{key}?running=0&run={quote(spelling)}")
    assert await open_ids(team) == [A]


async def test_a_bad_id_is_refused_but_an_empty_rid_is_none(team):
    key = (await team.create(retire="1h"))["key"]
    for bad in ("a%20b", "x" * 65, "%C3%A9", "a%0A", "a&run=b&rid=b"):
        for method, path in (
            ("POST", f"/{key}?run="),
            ("DELETE", f"/{key}?run="),
            ("GET", f"/ping/{key}?rid="),
        ):
            assert (await team.http.request(method, path + bad)).status_code == 400
    assert await team.state() == "new"
    await send(team, "GET", f"/ping/{key}/fail?rid=")
    assert await team.state() == "failed"


async def test_the_signals_of_a_run_that_has_ended_change_nothing(team, mock_clock):
    key = (await team.create(every="1h"))["key"]
    start, finish = ("POST", f"/{key}?reset=now&run={A}"), ("DELETE", f"/{key}?run={A}")
    failure = "DELETE", f"/{key}?exit=3&run={B}"
    for signal in (start, finish, failure):
        await send(team, *signal)
    before = await team.watch()
    await team.wait(120)
    late_beat = "POST", f"/{key}?running=0&run={A}"
    for signal in (finish, start, late_beat, failure, ("GET", f"/ping/{key}?rid={B}")):
        await send(team, *signal)
    assert await team.watch() == before
    assert (await team.http.get(f"/{key}")).status_code == 404


async def test_a_failure_counts_even_after_its_runs_success(team):
    key = (await team.create(every="1h"))["key"]
    for ending in ("", "/fail", "/fail"):
        await send(team, "GET", f"/ping/{key}{ending}?rid={A}")
    assert [run["outcome"] for run in (await team.watch())["runs"]] == ["failure", "success"]


async def test_the_key_stays_until_the_last_run_has_ended(team):
    key = (await team.create(retire="1h"))["key"]
    for run in (A, B):
        await send(team, "POST", f"/{key}?reset=now&run={run}")
    for run, status in (A, 200), (A, 200), (B, 404):
        await send(team, "DELETE", f"/{key}?run={run}")
        assert (await team.http.get(f"/{key}")).status_code == status


async def test_a_signal_of_a_run_is_told_whether_its_key_has_a_watch(team):
    for key, word in ((await team.create(expire=60))["key"], "yes"), (uuid.uuid4(), "no"):
        for method, query in [
            ("POST", "reset=now"),
            ("POST", "running=1"),
            ("DELETE", "exit=1"),
            ("DELETE", "exit=1"),
        ]:
            reply = await send(team, method, f"/{key}?{query}&run={A}")
            assert reply.headers["Tocsin-Watched"] == word
        assert "Tocsin-Watched" not in (await send(team, "POST", f"/{key}")).headers


@pytest.mark.parametrize(("error", "hour"), [(3_600, "2030-01-01T01"), (-3_600, "2029-12-31T23")])
async def test_times_are_shown_and_taken_by_the_system_clock(serve, mock_clock, error, hour):
    errors = [0]
    clock = Clock(lambda: NEW_YEAR + errors[-1] + trio.current_time(), trio.current_time)
    async with serve(clock=clock) as team:
        key = (await team.create(cron="30 * * * *", retire=60))["key"]
        errors.append(error)
        await team.wait(10)
        await send(team, "POST", f"/{key}?reset={hour}:00:05Z&run={A}")
        times = (await send(team, "GET", f"/{key}?retire=6")).json()
        assert times == {"reset": f"{hour}:00:05Z", "refresh": f"{hour}:00:10Z"}
        watch = await team.watch()
        assert (watch["run_started_at"], watch["next_slot"], watch["next_deadline"]) == (
            f"{hour}:00:05.000Z",
            f"{hour}:30:00.000Z",
            f"{hour}:01:05.000Z",
        )
        until = {"until": f"{hour}:00:20.000Z"}
        paused = await team.expect(200, "POST", "/v1/watches/backup/pause", until)
        assert paused["paused_until"] == until["until"]
        await team.wait(10)
        assert await team.state() == "running"
