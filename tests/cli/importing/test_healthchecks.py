"""An export of Healthchecks becomes watches that mean the same."""

import json
import time
import uuid
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.support.accounts import administer, issue_token
from tests.support.processes import ROOT
from tocsin.client import Client, WatchPatch, WatchRules

CHECKS = ROOT / "tests/client/data/healthchecks.json"
DAY = 86_400


def ago(seconds):
    return (datetime.now(UTC) - timedelta(seconds=seconds)).isoformat(timespec="seconds")


def check(name, **fields):
    usual = {"uuid": str(uuid.uuid4()), "timeout": DAY, "grace": 3_600, "status": "new"}
    return {"name": name, **usual, **fields}


@pytest.fixture
def client(server):
    """In an organization of its own."""
    organization = uuid.uuid4().hex
    token = issue_token(server.data, "tests", organization)
    with Client(server.url, token, organization) as client:
        client.options = "--token", token, "--org", organization
        yield client


@pytest.fixture
def take(cli, client):
    """Import checks, and return the notes by name."""

    def take(checks, *options, expect=0):
        text = checks if isinstance(checks, str) else json.dumps({"checks": checks})
        result = cli("watch", "import", "-", *client.options, *options, input=text, expect=expect)
        return dict(line.split(": ", 1) for line in result.stderr.splitlines() if ": " in line)

    return take


def ping(client, watch, body=""):
    url = f"{client.url}/ping/{watch['uuid']}"
    assert httpx.post(url, content=body, trust_env=False).text == "OK"
    return client.get_watch(watch["name"]).state


def test_checks_keep_their_uuids_and_get_names_of_their_own(take, client):
    notes = take(f"\ufeff{CHECKS.read_text()}".replace("\n", "\r\n"))
    watches = client.list_watches()
    assert [(w.name, w.key[:8], w.cron or w.every, w.grace, w.tags) for w in watches] == [
        ("Nightly dump - Tromsø", "3d6f2a90", "30 3 * * *", 900, ("prod", "db")),
        ("Sync 8b7a418c", "a47e9c02", DAY, 3_600, ()),
        ("Sync feb58173", "c1b2a3d4", 600, 60, ("staging",)),
        ("unnamed ac862e53", "5e4d3c2b", 60, 60, ()),
    ]
    assert [it.state for it in watches[1:]] == ["paused", "new", "failed"]
    first = watches[0]
    assert (first.timezone, first.description, first.pings) == ("Europe/Oslo", "pg_dump", 41)
    assert (first.alerts, watches[1].alerts) == ((), None)
    assert notes["Sync 8b7a418c"].startswith("renamed from 'Sync'; shares the slug 'sync'")
    assert "alerts nobody" in notes[first.name]


def test_a_check_stands_as_it_stood(take, client):
    monthly = {"timeout": 30 * DAY, "status": "up"}
    down = check("down", status="down", last_ping=ago(3 * DAY))
    take(
        [
            check("due", **monthly, last_ping=ago(29 * DAY)),
            check("due too", **monthly, next_ping=ago(-DAY)),
            check("running", status="up", started=True, last_ping=ago(900), next_ping=ago(600)),
            check("timer", schedule="*-*-* 04:10:00", tz="Europe/Kiev", timeout=None),
            down,
        ]
    )
    found = {watch.name: watch for watch in client.list_watches()}
    for name in ("due", "due too"):
        slot = datetime.fromisoformat(found[name].next_slot).timestamp()
        assert slot == pytest.approx(time.time() + DAY, abs=60)
    deadline = datetime.fromisoformat(found["running"].next_deadline).timestamp()
    assert deadline == pytest.approx(time.time() + 3_000, abs=60)
    assert (found["timer"].oncalendar, found["timer"].next_deadline) == ("*-*-* 04:10:00", None)
    assert found["down"].state in ("failed", "missed")
    assert ping(client, down) == "idle"
    assert client.watch_history("down").changes[0].event == "recovered"


@pytest.mark.parametrize(
    ("fields", "states", "note"),
    [
        ({"filter_http_body": True, "success_kw": "copied 3"}, ["failed", "failed"], ""),
        ({"filter_http_body": True}, ["failed", "failed"], "no success keyword"),
        ({}, ["failed", "idle"], "other pings count as sent"),
        ({"filter_http_body": False}, ["idle", "idle"], "kept but not used"),
        ({"filter_subject": False, "filter_body": False}, ["idle", "idle"], "kept but not used"),
        ({"filter_subject": True}, ["idle", "idle"], "by email"),
    ],
)
def test_keywords_filter_what_they_filtered(take, client, fields, states, note):
    job = check("job", failure_kw="FATAL", **fields)
    assert note in take([job]).get("job", "")
    assert [ping(client, job, body) for body in ("FATAL: nothing was copied", "")] == states


def test_a_cutovers_pause_ends_with_a_ping_and_a_manual_one_does_not(take, client):
    moved = check("moved", status="up", last_ping=ago(9 * DAY), manual_resume=True)
    held = check("held", status="paused", manual_resume=True)
    take([moved, held], "--paused")
    assert {watch.state for watch in client.list_watches()} == {"paused"}
    assert (ping(client, moved), ping(client, held)) == ("idle", "paused")


def test_a_run_that_is_open_at_a_cutover_does_not_make_the_next_one_overdue(take, client, server):
    job = check("job", status="up", started=True, last_ping=ago(2 * DAY), next_ping=ago(DAY))
    take([job], "--paused")
    server.http.post(f"/ping/{job['uuid']}/start")
    [run] = client.get_watch("job").open_runs
    assert datetime.fromisoformat(run.started_at).timestamp() == pytest.approx(time.time(), abs=60)


def test_channels_become_the_targets_of_the_same_names(take, client, server, tmp_path):
    target = {"organization": client.organization, "name": "pager", "url": "http://127.0.0.1:9/"}
    administer(server.data, "POST", "/v1/admin/targets", target, reply=dict)
    ids = {name: str(uuid.uuid4()) for name in ("pager", "gone")}
    file = tmp_path / "channels.json"
    file.write_text(json.dumps({"channels": [{"id": id, "name": it} for it, id in ids.items()]}))
    checks = [check("a", channels=ids["pager"]), check("b", channels=",".join(ids.values()))]
    checks.append(check("c", channels=ids["gone"]))
    assert "--channels" in take(checks)["a"]
    notes = take(checks, "--channels", file)
    assert notes.pop("c").startswith("no target is named gone; until one is, it alerts the targets")
    assert notes == {"b": "no target is named gone; until one is, it alerts only pager"}

    def told():
        return [watch.alerting.targets for watch in client.list_watches()]

    def add(name):
        administer(server.data, "POST", "/v1/admin/targets", target | {"name": name}, reply=dict)

    add("other")
    assert told() == [("pager",), ("pager",), ("other", "pager")]
    add("gone")
    assert [set(each) for each in told()] == [{"pager"}, {"pager", "gone"}, {"gone"}]


def test_a_check_that_cannot_come_is_named_and_the_others_do(take, client):
    key = str(uuid.uuid4())
    wide = check(f"wide {key}", uuid=key.upper(), tags=" ".join(map(str, range(22))), slug="A")
    bad = [
        check("cron", schedule="61 * * * *"),
        check("zone", schedule="* * * * *", tz="Mars"),
        check("old", uuid=str(uuid.uuid5(uuid.NAMESPACE_DNS, "a"))),
        check("typed", grace=[]),
        check("twin", uuid=key),
    ]
    notes = take([wide, *bad, None], expect=1)
    [watch] = client.list_watches()
    assert (watch.key, len(watch.tags), key in str(notes)) == (key, 20, False)
    assert "loses the tags 20 21" in notes[watch.name] and "loses the slug" in notes[watch.name]
    for name in ("cron", "zone", "old", "typed", "twin", "check 7"):
        assert notes[name].startswith("left out")


def test_importing_again_keeps_what_the_export_says_nothing_of(take, client):
    client.set_watch("job", WatchRules(expire="1h"))
    job = check("job", status="paused")
    [(name, note)] = take([job]).items()
    assert "another watch is named 'job'" in note
    client.edit_watch(name, WatchPatch(name="renamed", remind="1h", tolerate=2))
    client.resume_watch("renamed")
    take([job | {"grace": 60}], "--dry-run")
    assert client.get_watch("renamed").grace == 3_600
    take([job | {"grace": 60}])
    ours, theirs = client.list_watches()
    assert (ours.expire, theirs.name, theirs.state) == (3_600, "renamed", "new")
    assert (theirs.grace, theirs.retire, theirs.remind, theirs.tolerate) == (60, 60, 3_600, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"checks": [{"name": "a", "grace": 60, "timeout": 60}]}', "read-write API key"),
        ('{"error": "wrong api key"}', "not the JSON of Healthchecks' list-checks API"),
        ('{"checks": []}', "no checks"),
        ('{"checks": [', "truncated"),
    ],
)
def test_a_file_that_is_no_export_is_refused(cli, dead_url, text, message):
    assert message in cli("watch", "import", "-", "--url", dead_url, input=text, expect=2).stderr


def test_the_ping_key_is_set_shown_and_rotated(cli, client):
    assert "no ping key" in cli("ping-key", "show", *client.options, expect=1).stderr
    key = f"-h{uuid.uuid4().hex}"
    assert cli("ping-key", "set", key, *client.options).stdout == f"{key}\n"
    assert client.get_ping_key() == key
    new = cli("ping-key", "rotate", *client.options).stdout
    assert cli("ping-key", "show", *client.options).stdout == new != f"{key}\n"
