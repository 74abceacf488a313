"""A ping key reaches every watch, so it is kept as close as their keys."""

from tests.http.api.healthchecks.conftest import PING_KEY, Project
from tocsin.actors.alerts.news import AlertWriter

LATER_KEY = "a-name-that-became-the-key"


async def test_no_key_reaches_a_reader_an_alert_or_the_audit_trail(team, project):
    key = (await team.create("other", expire=60))["key"]
    rules = {"description": f"PING_KEY={PING_KEY}", "failure_keywords": [key, PING_KEY]}
    watch = await team.create(expire=60, unmatched="accept", **rules)
    await team.http.post(f"/ping/{watch['key']}/fail", headers={"User-Agent": f"job {PING_KEY}"})
    await team.expect(200, "POST", "/v1/watches/backup/acknowledge", {"note": PING_KEY})
    silence = {"watch": "backup", "duration": "1h", "reason": PING_KEY}
    await team.expect(201, "POST", "/v1/silences", silence)

    reader, actors = team.colleague(allow=["inspect"]), team.server.lane.api.actors
    writer = AlertWriter(actors.runtime.clock, actors.watches.without_keys, lambda _: (), None)
    seen = repr(
        [
            await reader.page(),
            await reader.expect(200, "GET", "/v1/silences"),
            await Project(team.server, allow=["inspect"]).call("GET", "checks/"),
            await team.expect(200, "GET", "/v1/watches/backup/audit"),
            writer.of_standing(actors.watches.with_id(watch["id"]), reminder=False),
        ]
    )
    assert "PING_KEY=<secret>" in seen and PING_KEY not in seen and key not in seen
    assert (await team.watch())["description"] == rules["description"]


async def test_names_may_hold_no_key(team, project):
    key = (await team.create(expire=60))["key"]
    for changes in {"name": f"job {PING_KEY}"}, {"tags": [PING_KEY]}, {"alerts": [key]}:
        assert await team.refusal("PATCH", "/v1/watches/backup", changes) == (400, "key_in_name")


async def test_an_older_name_is_masked_only_in_the_keys_own_organization(team):
    stranger = team.colleague(org="other")
    for each in team, stranger:
        await each.create(LATER_KEY, expire=60, tags=[LATER_KEY])
    await team.expect(200, "PUT", "/v1/ping-key", {"key": LATER_KEY})
    for org in "acme", "other":
        reader = team.colleague(org=org, allow=["inspect"])
        for path in "/v1/watches", "/v1/tags", "/v1/report", "/metrics/watches":
            reply = await reader.request("GET", path)
            assert (reply.status_code, LATER_KEY in reply.text) == (200, org == "other"), path
