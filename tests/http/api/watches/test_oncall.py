"""Silences, acknowledging and the report."""

import pytest

SILENCES, ACKNOWLEDGE = "/v1/silences", "/v1/watches/backup/acknowledge"
TERMS = {"tag": "db", "duration": "1h", "reason": "new disks"}


async def fail(team, watch):
    assert (await team.http.post(f"/ping/{watch['key']}/fail")).status_code == 200


async def alerting(team, name="backup"):
    return (await team.watch(name))["alerting"]


async def test_a_silence_is_shown_with_its_author_until_it_is_deleted(team, mock_clock):
    watch, events = await team.create(every="1d", tags=["db"]), await team.subscribe()
    made = await team.colleague(subject="ada").expect(201, "POST", SILENCES, TERMS)
    assert (made["author"], made["reason"], made["active"]) == ("ada", "new disks", True)
    assert (made["from"][:16], made["until"][:16]) == ("2030-01-01T00:00", "2030-01-01T01:00")
    assert await team.expect(200, "GET", SILENCES) == {"silences": [made]}
    await fail(team, watch)
    shown = await alerting(team)
    assert (await team.state(), shown["silences"], shown["withheld"]) == ("failed", [made], True)

    stranger, path = team.colleague(org="globex"), f"{SILENCES}/{made['id']}"
    assert await stranger.expect(200, "GET", SILENCES) == {"silences": []}
    assert await stranger.refusal("DELETE", path) == (404, "silence_not_found")
    await team.expect(204, "DELETE", path)
    await team.expect(404, "DELETE", path)
    await team.wait(1)
    assert not (await alerting(team))["withheld"]
    types = [each["type"] for each in await team.events(events)]
    assert types == ["tocsin.watch.failed", "tocsin.alert.released"]
    entries = (await team.colleague(allow=["admin"]).expect(200, "GET", "/v1/admin/audit"))[
        "entries"
    ]
    noted = [(it["action"], it["name"]) for it in entries if "silence" in it["action"]]
    assert noted == [("silence.deleted", "tag db"), ("silence.created", "tag db")]


@pytest.mark.parametrize(
    ("terms", "opens", "closes"),
    [
        ({"until": "2030-01-02T02:00:00+02:00"}, "01-01T00:00", "01-02T00:00"),
        ({"from": "2030-01-03T00:00:00Z", "duration": 60}, "01-03T00:00", "01-03T00:01"),
        (
            {"from": "2029-01-01T00:00:00Z", "until": "2030-02-01T00:00:00Z"},
            "01-01T00:00",
            "02-01T00:00",
        ),
        (
            {"cron": "0 2 * * sun", "timezone": "asia/tokyo", "duration": "2h"},
            "01-05T17:00",
            "01-05T19:00",
        ),
        (
            {"cron": "@daily", "from": "2030-03-01T12:00:00Z", "duration": 60},
            "03-02T00:00",
            "03-02T00:01",
        ),
    ],
)
async def test_each_way_to_say_when(team, mock_clock, terms, opens, closes):
    made = await team.expect(201, "POST", SILENCES, {"tag": "db", "reason": "x", **terms})
    assert (made["opens_at"][5:16], made["closes_at"][5:16]) == (opens, closes)
    assert made["active"] == (opens == "01-01T00:00")


async def test_bad_terms_are_refused_and_change_nothing(team, mock_clock):
    for wrong, cause in [
        ({"watch": "backup"}, "tag or watch"),
        ({"tag": None}, "tag or watch"),
        ({"duration": None}, "duration or until"),
        ({"until": "2040-01-01T00:00:00Z"}, "duration or until"),
        ({"duration": 0}, "duration must be"),
        ({"from": "2020-01-01T00:00:00Z"}, "over already"),
        ({"from": "2040-01-01 12:00"}, "from"),
        ({"from": "9999-12-31T23:59:59Z"}, "from"),
        (
            {"duration": None, "from": "2041-01-01T00:00:00Z", "until": "2040-01-01T00:00:00Z"},
            "later",
        ),
        ({"cron": "0 0 31 2 *"}, "day-of-month"),
        ({"cron": "@daily", "duration": None}, "needs a duration"),
        ({"cron": "@daily", "timezone": "Mars"}, "unknown"),
        ({"timezone": "UTC"}, "only to cron"),
        ({"reason": " "}, "reason"),
        ({"reason": "x" * 501}, "reason"),
    ]:
        assert cause in (await team.expect(400, "POST", SILENCES, TERMS | wrong))["error"]
    unknown = TERMS | {"tag": None, "watch": "nobody"}
    assert await team.refusal("POST", SILENCES, unknown) == (404, "watch_not_found")
    await team.colleague(allow=["inspect"]).expect(403, "POST", SILENCES, TERMS)
    assert await team.expect(200, "GET", SILENCES) == {"silences": []}


async def test_a_retry_makes_no_second_silence_and_an_old_one_is_not_listed(team, mock_clock):
    first = await team.expect(201, "POST", SILENCES, TERMS, key="once")
    await team.wait(5)
    assert await team.expect(200, "POST", SILENCES, TERMS, key="once") == first
    await team.expect(201, "POST", SILENCES, TERMS | {"tag": "web", "duration": 1}, key="once")
    await team.wait(3_600)
    assert await team.expect(200, "GET", SILENCES) == {"silences": []}


async def test_a_watchs_silence_and_acknowledgement_follow_it_through_a_rename(team):
    watch = await team.create(every="1d")
    terms = {"watch": "backup", "duration": 60, "reason": f"see\r\n\x1b{watch['key']}"}
    reason = (await team.expect(201, "POST", SILENCES, terms))["reason"]
    assert reason.startswith("see ") and reason.isprintable() and watch["key"] not in reason
    await fail(team, watch)
    await team.expect(200, "POST", ACKNOWLEDGE)
    await team.expect(200, "PATCH", "/v1/watches/backup", {"name": "copy"})
    await team.create(every="1d")
    shown = await alerting(team, "copy")
    assert (shown["silences"][0]["watch"], bool(shown["acknowledged"])) == ("copy", True)
    assert (await alerting(team))["silences"] == []
    await team.expect(204, "DELETE", "/v1/watches/copy")
    assert await team.expect(200, "GET", SILENCES) == {"silences": []}
    assert team.server.lane.api.actors.handlings.count() == 0


async def test_an_acknowledgement_shows_who_has_the_trouble(team):
    watch, ada = await team.create(every="1d"), team.colleague(subject="ada")
    assert await ada.refusal("POST", ACKNOWLEDGE) == (409, "not_in_trouble")
    await fail(team, watch)
    await team.colleague(allow=["inspect"]).expect(403, "POST", ACKNOWLEDGE)
    await team.colleague(org="globex").expect(404, "POST", ACKNOWLEDGE)
    taken = (await ada.expect(200, "POST", ACKNOWLEDGE, {"note": "on it"}))["alerting"]
    assert taken == await alerting(team)
    assert (taken["acknowledged"]["by"], taken["acknowledged"]["note"]) == ("ada", "on it")
    for _ in range(2):
        assert (await team.expect(200, "DELETE", ACKNOWLEDGE))["alerting"]["acknowledged"] is None


async def test_a_watch_shows_what_it_waits_on_and_who_is_really_told(team):
    for name, tags in ("all", []), ("dba", ["db"]), ("web", ["web"]):
        target = {"organization": "acme", "name": name, "url": "http://127.0.0.1:9/", "tags": tags}
        await team.colleague(allow=["admin"]).expect(201, "POST", "/v1/admin/targets", target)
    host = await team.create("host", every="1d", alerts=[])
    watch = await team.create(every="1d", depends_on=["host"], tags=["db"], alerts=["typo"])
    await fail(team, host)
    await fail(team, watch)
    shown = await alerting(team)
    assert (shown["targets"], shown["waiting_on"]) == (["all", "dba"], ["host"])
    assert (await alerting(team, "host"))["targets"] == []
