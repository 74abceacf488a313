"""Who is falling behind, over HTTP and in metrics."""

import pytest

from tests.server.test_metrics import samples, scrape
from tests.support.accounts import any_scope
from tests.support.calls import User, body, grant_to_partner, refusal, skip
from tests.support.in_process import running_server
from tocsin.actors.limits import Limits


async def listeners(user, **options):
    return body(await user.request("GET", "/v1/listeners", params=options))


async def test_those_furthest_behind_come_first(tmp_path, mock_clock):
    async with running_server(tmp_path, limits=Limits(max_backlog=4)) as server:
        acme = User(server.account())
        old = await acme.subscription(any_scope(source="bank"), events=2)
        await acme.ack(old, (await acme.deliveries(old))[1])
        await skip(mock_clock, 20)
        idle, far, lost = [await acme.subscription(events=count) for count in (0, 3, 5)]
        await acme.send_epoch(idle, "/reconciled")
        await User(server.account(org="other")).subscription(events=4)

        found = await listeners(acme)
        shown = "id", "backlog", "max_backlog", "oldest_unacknowledged_seconds", "reset_cause"
        assert [[each[name] for name in shown] for each in found["listeners"]] == [
            [lost["id"], 0, 4, None, "backlog"],
            [far["id"], 3, 4, 0, None],
            [old["id"], 1, 4, 20, None],
            [idle["id"], 0, 4, None, None],
        ]
        health = {"reset_required": 1, "reconciling": 2, "ready": 1}
        assert found["summary"] == {
            "largest_backlog": 3,
            "max_backlog": 4,
            "oldest_unacknowledged_seconds": 20,
            "retention_seconds": 86_400,
            "health": {"forbidden": 0, "unavailable": 0, **health},
            "resets": {"backlog": 1},
        }
        page = await listeners(acme, health="reconciling", offset=1, limit=1)
        assert (page["total"], page["listeners"]) == (2, [found["listeners"][2]])
        assert (await listeners(User(server.account(sources=["bank"]))))["total"] == 1
        for query in ("health=fine", "limit=0", "offset=-1"):
            reply = await acme.request("GET", f"/v1/listeners?{query}")
            assert refusal(reply) == (400, "parameter_invalid")


async def test_a_partner_is_seen_by_the_owner_and_stays_visible_without_its_grant(
    server, acme, admin, nursery
):
    grant, partner = await grant_to_partner(admin), User(server.account("mirror", "partner"))
    scope = (await acme.subscription())["scope"]
    theirs, _ = await partner.subscription(scope), await partner.subscription(scope)
    await partner.subscription()

    async def partners(user=acme):
        reply = await user.request("GET", "/v1/partners")
        assert "mirror" not in reply.text and "esub_" not in reply.text
        shown = "organization", "scope", "granted", "listeners", "receiving"
        return [[each[name] for name in shown] for each in body(reply)["partners"]]

    parked = await partner.park(nursery, theirs)
    assert await partners() == [["partner", scope, True, 2, 1]]
    assert await partners(partner) == await partners(User(server.account(sources=["bank"]))) == []
    await admin("DELETE", f"/grants/{grant}")
    await parked.reply()
    await acme.publish(scope)
    assert await partners() == [["partner", scope, False, 2, 0]]
    found = [(each["health"], each["backlog"]) for each in (await listeners(partner))["listeners"]]
    assert found == [("forbidden", None), ("forbidden", None), ("reconciling", 0)]


@pytest.mark.parametrize("named", [False, True])
async def test_metrics_have_each_organization_that_the_token_may_know(tmp_path, mock_clock, named):
    settings = {"limits": Limits(max_backlog=4), "metrics_name_organizations": named}
    async with running_server(tmp_path, **settings) as server:
        acme, odd = server.account(), 'a"b\\ 🚨'
        await User(acme).subscription(events=1)
        for events in (3, 5):
            await User(server.account(org=odd)).subscription(events=events)
        await skip(mock_clock, 7)
        values, other = samples(await scrape(acme)), odd if named else ""
    expected = {
        ("tocsin_largest_backlog", "acme"): 1,
        ("tocsin_largest_backlog", other): 3,
        ("tocsin_fullest_backlog_ratio", other): 0.75,
        ("tocsin_oldest_unacknowledged_seconds", "acme"): 7,
        ("tocsin_listeners", "reset_required", other): 1,
        ("tocsin_listeners", "reset_required", "acme"): 0,
        ("tocsin_listener_resets_total", "backlog", other): 1,
        ("tocsin_listener_resets_total", "backlog", "acme"): 0,
    }
    assert {name: values[name] for name in expected} == expected
