import shutil
import uuid
from unittest.mock import ANY

import pytest

from tests.http.api.watches.conftest import Team
from tests.support.in_process import running_server
from tocsin.actors.limits import Limits


@pytest.mark.parametrize("express", [True, False])
async def test_runs_on_the_key_api_reach_the_history_and_both_channels(serve, express, mock_clock):
    async with serve(express=express) as team:
        watch = await team.create(every="1h")
        key = watch["key"]
        everything, own = await team.subscribe(), await team.subscribe(watch["id"])
        for ending in ("", "?exit=3", "?exit=0"):
            await team.http.post(f"/{key}?reset=now")
            await team.wait(2.5)
            await team.http.post(f"/{key}")
            await team.http.request("DELETE", f"/{key}{ending}", content=b"disk full \xff")

        events = await team.events(everything)
        names = ["started", "finished", "started", "failed", "started", "recovered"]
        assert [(it["source"], it["type"], it["data"]) for it in events] == [
            (
                "tocsin",
                f"tocsin.watch.{name}",
                {"resource": watch["id"], "revision": str(number), "publisher": "tocsin"},
            )
            for number, name in enumerate(names, 1)
        ]
        assert len({it["id"] for it in events}) == 6
        assert await team.events(own) == [{**it, "subject": watch["id"]} for it in events]

        history = await team.history()
        assert [it["event"] for it in history["changes"]] == [*reversed(names), None]
        assert [it["outcome"] for it in history["runs"]] == ["success", "failure", "success"]
        assert history["runs"][1] == {
            "started_at": "2030-01-01T00:00:02.500Z",
            "ended_at": "2030-01-01T00:00:05.000Z",
            "duration": 2.5,
            "outcome": "failure",
            "exit_code": 3,
            "output": "disk full \ufffd",
            "output_cut": False,
            "too_short": False,
            "number": ANY,
            "origin": {
                "address": "127.0.0.1",
                "method": "DELETE",
                "user_agent": ANY,
                "scheme": "http",
            },
        }
        assert (await team.watch())["runs"] == [
            {**it, "output": None, "origin": None} for it in history["runs"]
        ]


@pytest.mark.parametrize("method", ["GET", "HEAD", "POST"])
async def test_pings_have_healthchecks_meanings(team, method):
    key = (await team.create(every="1h"))["key"]
    for ending, state in [
        ("/log", "new"),
        ("/start", "running"),
        ("", "idle"),
        ("/fail", "failed"),
        ("/0", "idle"),
        ("/255", "failed"),
        ("/", "idle"),
    ]:
        reply = await team.http.request(method, f"/ping/{key}{ending}")
        assert (reply.status_code, reply.text) == (200, "" if method == "HEAD" else "OK")
        assert await team.state() == state


async def test_a_ping_for_a_key_without_a_watch_is_refused_and_changes_nothing(team):
    key = uuid.uuid4()
    assert (await team.http.get(f"/ping/{key}/start")).status_code == 404
    assert (await team.http.get(f"/{key}")).status_code == 404
    await team.http.post(f"/{key}")
    assert (await team.http.get(f"/ping/{key}")).status_code == 404
    assert (await team.http.get(f"/{key}")).status_code == 200


async def test_a_garbled_failure_is_never_taken_for_a_success(team):
    key = (await team.create(every="1h"))["key"]
    for method, path in [
        *(("DELETE", f"/{key}?{it}") for it in ("exit=", "exit=x", "exit=0&exit=1", "Exit_code=1")),
        *(("GET", f"/ping/{key}/{it}") for it in ("256", "-1", "failed")),
        ("POST", f"/{key}?exit=1"),
    ]:
        assert (await team.http.request(method, path)).status_code == 400
    assert await team.state() == "new"


@pytest.mark.parametrize("code", [1, -9, 3221225477])
async def test_a_failure_counts_on_a_missing_key(team, code):
    key = (await team.create(expire=60))["key"]
    assert (await team.http.delete(f"/{key}?exit={code}")).status_code == 200
    watch = await team.watch()
    assert (watch["state"], watch["runs"][0]["exit_code"]) == ("failed", code)


@pytest.mark.parametrize("size", [20_000, 2_000_000])
async def test_the_end_of_the_output_is_kept_without_the_key(team, size):
    key = (await team.create(every="1h"))["key"]
    end = f"{key}{'.' * 9_929}+ curl /{key} the end"
    await team.http.post(f"/ping/{key}/1", content="x" * size + end)
    [run] = (await team.history())["runs"]
    assert run["output"] == end.replace(key, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx")[-10_000:]


async def test_batched_beats_are_signals_too(team, mock_clock):
    key = (await team.create(expire=10))["key"]
    for _ in range(3):
        await team.expect(200, "POST", "/v1/batch/beats", {"keys": [key]})
        await team.wait(9)
    assert await team.state() == "running"
    await team.wait(1)
    assert await team.state() == "expired"


async def test_a_watched_key_is_never_refused_for_the_key_limit(serve):
    async with serve(limits=Limits(max_keys=1)) as team:
        key = (await team.create(expire=60))["key"]
        replies = [await team.http.post(f"/{it}") for it in (uuid.uuid4(), uuid.uuid4(), key)]
        assert [reply.status_code for reply in replies] == [200, 503, 200]


@pytest.mark.parametrize("rules", [{"every": "1h"}, {"cron": "@hourly"}])
async def test_the_beats_of_a_hung_run_are_no_successes_once_another_run_has_ended(
    team, mock_clock, rules
):
    key = (await team.create(retire="90m", **rules))["key"]
    for _ in range(2):
        await team.wait(3600)
        await team.http.post(f"/{key}?reset=now")
    await team.http.delete(f"/{key}?exit=1")
    await team.http.post(f"/{key}?running=3600")
    assert await team.state() == "failed"
    await team.http.delete(f"/{key}")
    await team.http.post(f"/{key}?running=3600")
    await team.wait(1799)
    assert await team.state() == "running"
    await team.wait(1)
    assert await team.state() == "overdue"


async def test_no_watchs_key_is_kept_in_output_names_or_tags_in_any_case(team):
    key, other = [(await team.create(name, every="1h"))["key"] for name in ("backup", "other")]
    order = uuid.uuid4()
    await team.http.post(f"/ping/{key}/fail", content=f"{key.upper()} {other} {order}")
    [run] = (await team.history())["runs"]
    assert run["output"] == "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx " * 2 + str(order)
    refusal = await team.refusal("PUT", "/v1/watches/third", {"expire": 1, "tags": [other]})
    assert refusal == (400, "key_in_name")


@pytest.mark.parametrize("express", [True, False])
async def test_pings_take_the_bodies_and_paths_that_tools_send(serve, express, mock_clock):
    async def chunks():
        yield b"in "
        yield b"chunks"

    async with serve(express=express) as team:
        ping = f"/ping/{(await team.create(every='1h'))['key']}"
        await team.http.post(f"{ping}/start/?rid={uuid.uuid4()}&create=1", json={"host": "db1"})
        assert await team.state() == "running"
        await team.http.post(f"{ping}/fail/", content=chunks())
        await team.http.post(f"{ping}/log", content="changes nothing")
        watch, [run] = await team.watch(), (await team.history())["runs"]
        assert (watch["state"], run["output"]) == ("failed", "in chunks")


async def test_a_restored_backup_uses_no_event_id_again(tmp_path, mock_clock):
    async def fail_once(folder, key):
        async with running_server(folder) as server:
            team = Team(server, mock_clock)
            subscription = await team.subscribe()
            await team.wait(1)
            await team.http.get(f"/ping/{key}/fail")
            [event] = await team.events(subscription)
            return event["id"]

    live, copy = tmp_path / "live", tmp_path / "copy"
    live.mkdir()
    async with running_server(live) as server:
        key = (await Team(server, mock_clock).create(every="1h"))["key"]
    shutil.copytree(live, copy)
    assert await fail_once(live, key) != await fail_once(copy, key)
