"""/v1/admin/organizations, /subscriptions and /audit."""

import logging
from urllib.parse import quote

import pytest

from tests.support.accounts import any_scope
from tests.support.calls import User, admin_of, body, refusal
from tests.support.in_process import running_server


async def every_page(admin, path, name):
    items, after = [], ""
    while after is not None:
        page = body(await admin("GET", f"{path}limit=2&after={quote(after)}"))
        items, after = items + page[name], page["next"]
    return items


async def test_limits_are_one_organizations_own_and_last(tmp_path):
    limits = {"max_subscriptions": 1, "max_watches": 0, "max_backlog": 2}
    async with running_server(tmp_path) as server:
        body(await admin_of(server)("PUT", "/organizations/acme", limits))
    async with running_server(tmp_path) as server:
        admin = admin_of(server)
        acme, other = User(server.account()), User(server.account(org="other"))
        behind = await acme.subscription(events=3)
        assert refusal(await acme.poll(behind)) == (409, "reset_required")
        assert refusal(await acme.subscribe(any_scope()))[0] == 429
        assert refusal(await acme.request("PUT", "/v1/watches/a", {"expire": 9}))[0] == 429
        await other.subscription()
        assert await other.revisions(await other.subscription(events=3)) == [0, 1, 2]
        shown = body(await admin("GET", "/organizations/acme"))
        assert shown["usage"] == {"watches": 0, "subscriptions": 1, "tokens": 1, "targets": 0}
        assert (shown["limits"], shown["limits_in_force"]["publish_rate"]) == (limits, 0)
        assert body(await admin("PUT", "/organizations/acme", {}))["limits"] == {}
        await acme.subscription()


async def test_a_publish_rate_of_its_own(admin, acme, server, mock_clock):
    body(await admin("PUT", "/organizations/acme", {"publish_rate": 1}))
    other = User(server.account(org="other"))
    assert [(await acme.publish(any_scope())).status_code for _ in range(2)] == [201, 429]
    assert [(await other.publish(any_scope("other"))).status_code for _ in range(2)] == [201, 201]


@pytest.mark.parametrize("name", ["a b", "a/b", "/", "a/", "Äcme 🚨", "100%", "a?b"])
async def test_any_name_can_have_limits(admin, name):
    path = f"/organizations/{quote(name, safe='')}"
    assert body(await admin("PUT", path, {"max_watches": 1}))["name"] == name
    listed = await every_page(admin, "/organizations?", "organizations")
    assert [each["name"] for each in listed] == sorted([name, "default", "ops"])


async def test_bad_limits_change_nothing(admin):
    assert refusal(await admin("PUT", "/organizations/a", {"max_backlog": 0}))[0] == 400
    assert refusal(await admin("PUT", "/organizations/a", {"max_keys": 5}))[0] == 422
    assert refusal(await admin("PUT", "/organizations/a%20", {}))[0] == 400
    assert body(await admin("GET", "/audit?action=limits"))["entries"] == []


async def test_anybodys_subscription_is_listed_reset_and_deleted(server, admin, acme, nursery):
    made = [await acme.subscription(events=2) for _ in range(3)]
    foreign = await User(server.account(org="other")).subscription()
    listed = await every_page(admin, "/subscriptions?", "subscriptions")
    assert [it["id"] for it in listed] == sorted(it["id"] for it in [*made, foreign])
    own = await every_page(admin, "/subscriptions?organization=acme&", "subscriptions")
    assert [(it["subject"], it["backlog"]) for it in own] == [("orders", 2)] * 3

    reset = body(await admin("POST", f"/subscriptions/{made[0]['id']}/reset"))
    assert (reset["reset_required"], reset["backlog"]) == (True, 0)
    assert refusal(await acme.poll(made[0])) == (409, "reset_required")
    parked = await acme.park(nursery, waiting := await acme.subscription())
    assert (await admin("DELETE", f"/subscriptions/{waiting['id']}")).status_code == 204
    assert refusal(await parked.reply())[0] == 404
    assert refusal(await admin("DELETE", f"/subscriptions/{waiting['id']}"))[0] == 404
    assert refusal(await admin("POST", "/subscriptions/x/reset"))[0] == 400
    entries = body(await admin("GET", "/audit?action=subscription"))["entries"]
    assert [(it["action"], it["name"]) for it in entries] == [
        ("subscription.deleted", waiting["id"]),
        ("subscription.reset", made[0]["id"]),
    ]


async def test_the_audit_says_who_changed_what_and_keeps_no_secret(tmp_path, caplog):
    caplog.set_level(logging.INFO, "tocsin.audit")
    async with running_server(tmp_path) as server:
        admin, acme = admin_of(server), server.account()
        terms = {"subject": "a", "organization": "acme", "permissions": ["watch"]}
        token = body(await admin("POST", "/tokens", terms), 201)
        for expire in (60, 60, 90):
            watch = (await acme.request("PUT", "/v1/watches/job", {"expire": expire})).json()
        await admin("PUT", "/organizations/acme", {"max_watches": 5})
        await acme.request("DELETE", "/v1/watches/job")
        await admin("DELETE", f"/tokens/{token['id']}")
        await server.lane.api.actors.runtime.snapshot()
    async with running_server(tmp_path) as server:
        entries = await every_page(admin_of(server), "/audit?organization=acme&", "entries")
    assert [(it["by"]["subject"], it["action"], it["name"]) for it in entries[:6]] == [
        ("root", "token.revoked", token["id"]),
        ("orders", "watch.deleted", "job"),
        ("root", "limits.changed", "acme"),
        ("orders", "watch.changed", "job"),
        ("orders", "watch.created", "job"),
        ("root", "token.created", token["id"]),
    ]
    assert entries[2]["detail"] == "max_watches default -> 5"
    assert f"token.revoked '{token['id']}' of 'acme' by 'root' [tok_" in caplog.text
    for secret in (token["token"], watch["key"]):
        assert secret not in str(entries) + caplog.text
