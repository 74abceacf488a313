"""Pings by slug, the watches that they create, and the ping key."""

import gzip
import logging
import uuid
from contextlib import ExitStack

import pytest
import trio

from tests.http.api.healthchecks.conftest import PING_KEY, Project
from tests.http.front.wire import Wire, request
from tocsin.actors.limits import Limits

BASE = f"/ping/{PING_KEY}"
RUN = "0b9c7f3e-5a41-4d2c-8e6f-1a2b3c4d5e6f"


async def said(team, path, method="GET", **details):
    reply = await team.http.request(method, path, **details)
    return reply.status_code, reply.text


@pytest.mark.parametrize("express", [True, False])
async def test_every_ending_by_key_and_by_slug_with_what_clients_send(serve, express):
    async with serve(express=express) as team:
        await team.expect(200, "PUT", "/v1/ping-key", {"key": PING_KEY})
        project = Project(team.server)
        check = await project.create(name="Backup", slug="start")
        endings = {"/start": "start", "": "success", "/fail": "fail", "/0": "success"}
        endings |= {"/log": "log", "/255": "fail", "/000": "success", f"/start?rid={RUN}": "start"}
        endings |= {f"/007?create=1&rid={RUN}": "fail"}
        for method, body in (("GET", b""), ("HEAD", b""), ("POST", "\x1b[1mtäynnä\r\n".encode())):
            for base in (f"/ping/{check['uuid']}", f"{BASE}/start"):
                for ending, type in endings.items():
                    with Wire(team.server.port) as wire:
                        await wire.send(
                            request(method, base + ending.replace(RUN, str(uuid.uuid4())), body)
                        )
                        wire.shut()
                        [reply] = await wire.rest()
                    assert (reply.status, reply.by_lane) == (200, express)
                    assert reply.fields["ping-body-limit"] == "10000"
                    last = (await project.get(check, "/pings/"))["pings"][0]
                    assert (last["type"], last["method"]) == (type, method)
        assert await project.get(check, f"/pings/{last['n']}/body") == "täynnä\n"


async def test_mistakes_get_healthchecks_answers_and_change_nothing(team, project):
    await project.create(name="a", slug="twin")
    await project.create(name="b", slug="twin")
    check = await project.create(name="c", slug="one")
    assert await said(team, f"{BASE}/none") == (404, "not found")
    assert await said(team, f"{BASE}/none?create=0") == (404, "not found")
    assert await said(team, f"{BASE}x/one?create=1") == (404, "not found")
    assert await said(team, f"/ping/{RUN}") == (404, "not found")
    assert await said(team, f"{BASE}/twin/fail?create=1") == (409, "ambiguous slug")
    for path in ("One", "one/256", "one/failed", "new/256?create=1", "a.b?create=1"):
        status, text = await said(team, f"{BASE}/{path}")
        assert status == 400 and text.startswith("invalid url format")
    assert (await said(team, f"{BASE}/one?exit=3"))[0] == 400
    assert await project.names() == ["a", "b", "c"]
    assert await project.status(check) == "new"


async def test_a_watch_without_a_slug_goes_by_its_name(team, project):
    await team.create("backup", every="1h")
    await team.create("report", every="1h", slug="weekly")
    assert await said(team, f"{BASE}/backup/fail?create=1") == (200, "OK")
    assert await team.state("backup") == "failed"
    assert await said(team, f"{BASE}/report") == (404, "not found")
    assert await said(team, f"{BASE}/report/fail?create=1") == (201, "Created")
    assert await said(team, f"{BASE}/report/fail?create=1") == (200, "OK")
    assert await team.state("report") == "new"


async def test_a_creating_ping_counts_and_gives_healthchecks_defaults(team, project):
    assert await said(team, f"{BASE}/job/3?create=1", "POST", content="no\r\n") == (201, "Created")
    watch = await team.watch("job")
    assert (watch["every"], watch["grace"], watch["alerts"]) == (86_400, 3_600, None)
    [run] = (await team.history("job"))["runs"]
    assert (watch["state"], run["exit_code"], run["output"]) == ("failed", 3, "no\n")


@pytest.mark.parametrize(
    ("query", "rules"),
    [
        (
            "cron=30+3+*+*+*&timezone=Europe%2FOslo&grace=10m&tags=prod,db",
            {"cron": "30 3 * * *", "timezone": "Europe/Oslo", "every": None, "retire": 600},
        ),
        ("schedule=*-*-*%2004:10&tz=Asia/Tokyo", {"oncalendar": "*-*-* 04:10", "every": None}),
        ("timeout=90&grace=&desc=h%C3%A4", {"every": 90, "grace": 3_600, "description": "hä"}),
        ("expire=5m&tolerate=2", {"expire": 300, "every": None, "retire": None, "tolerate": 2}),
        ("failure_keywords=A,B+C&unmatched=accept&t=1", {"failure_keywords": ["A", "B C"]}),
        ("every=1h&alerts=&from_finish=false", {"alerts": [], "from_finish": False}),
    ],
)
async def test_a_job_declares_its_watch_once(team, project, query, rules):
    assert await said(team, f"{BASE}/job?create=1&{query}") == (201, "Created")
    for later in (query, "every=1s", "cron=nonsense"):
        assert await said(team, f"{BASE}/job?create=1&{later}") == (200, "OK")
    assert rules.items() <= (await team.watch("job")).items()


async def test_wrong_rules_create_nothing(team, project):
    for query in ("cron=x", "cronn=x", "Grace=5", "every=1h&every=2h", "tolerate=x", "tz=UTC"):
        assert (await said(team, f"{BASE}/job?create=1&{query}"))[0] == 400, query
    assert await project.names() == []


async def test_pings_that_race_make_one_watch_within_the_limit(serve):
    async with serve(limits=Limits(max_watches=1)) as team:
        await team.expect(200, "PUT", "/v1/ping-key", {"key": PING_KEY})
        with ExitStack() as stack:
            wires = [stack.enter_context(Wire(team.server.port)) for _ in range(5)]
            async with trio.open_nursery() as nursery:
                for number, wire in enumerate(wires, 1):
                    ping = request("GET", f"{BASE}/job/fail?create=1&every={number}h")
                    nursery.start_soon(wire.send, ping)
            statuses = [(await wire.reply()).status for wire in wires]
        watch = await team.watch("job")
        assert sorted(statuses) == [200, 200, 200, 200, 201]
        assert (watch["pings"], watch["every"]) == (5, (statuses.index(201) + 1) * 3_600)
        status, text = await said(team, f"{BASE}/other?create=1")
        assert status == 429 and "--max-watches" in text


async def test_a_keyword_counts_wherever_it_stood(team, project):
    check = await project.create(slug="job", failure_kw="FATAL", filter_http_body=True)
    for rest in (b"", b"\rdone", b"\na line of the log" * 20_000):
        body = b"FATAL: nothing was copied" + rest
        for content in (body, gzip.compress(body)):
            await team.http.post(f"{BASE}/job", content=content)
    assert [it["type"] for it in (await project.get(check, "/pings/"))["pings"]] == ["fail"] * 6


async def test_a_body_that_follows_its_head_stays_in_the_lane(team, project):
    ping = request("POST", f"{BASE}/job/3?create=1", b"a line\n" * 1_400)
    with Wire(team.server.port) as wire:
        reply = await wire.ask(ping[:-9_800], ping[-9_800:-10], ping[-10:])
    assert (reply.status, reply.by_lane) == (201, True)
    assert (await team.history("job"))["runs"][0]["output"] == "a line\n" * 1_400


async def test_a_rotated_key_stops_working_and_stays_the_organizations(team, project, caplog):
    caplog.set_level(logging.INFO)
    other = team.colleague(org="other")
    assert await other.refusal("GET", "/v1/ping-key") == (404, "ping_key_not_set")
    await team.create("job", every="1h")
    new = (await team.expect(200, "PUT", "/v1/ping-key"))["key"]
    assert await team.expect(200, "GET", "/v1/ping-key") == {"key": new}
    assert await said(team, f"{BASE}/job") == (404, "not found")
    for key in (new, PING_KEY):
        assert await other.refusal("PUT", "/v1/ping-key", {"key": key}) == (409, "ping_key_taken")
    theirs = (await other.expect(200, "PUT", "/v1/ping-key", {}))["key"]
    assert await said(team, f"/ping/{theirs}/job") == (404, "not found")

    await team.http.post(f"/ping/{new}/job/1", content=f"+ curl /ping/{new}/job {PING_KEY}")
    assert (await team.history("job"))["runs"][0]["output"] == "+ curl /ping/<secret>/job <secret>"
    await team.expect(200, "PUT", "/v1/ping-key", {"key": PING_KEY})
    assert await said(team, f"{BASE}/job") == (200, "OK")
    logged = "".join(it.getMessage() for it in caplog.records if it.name.startswith("tocsin"))
    assert "watch.ping_key_rotated" in logged
    assert new not in logged and PING_KEY not in logged


async def test_a_ping_key_is_long_no_uuid_and_only_for_those_who_see_keys(team, project):
    for key in ("", "short", RUN, RUN.upper(), "a/b" * 8, "ä" * 22, "a" * 65):
        assert await team.refusal("PUT", "/v1/ping-key", {"key": key}) == (400, "value_invalid")
    reader = team.colleague(allow=["inspect"])
    assert await reader.refusal("GET", "/v1/ping-key") == (403, "permission_missing")


async def test_it_outlasts_a_restart(serve):
    async with serve() as team:
        await team.expect(200, "PUT", "/v1/ping-key", {"key": PING_KEY})
        await team.http.get(f"{BASE}/job?create=1")
    async with serve() as team:
        assert await said(team, f"{BASE}/job") == (200, "OK")
