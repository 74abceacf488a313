"""Tokens, organizations, permissions and ownership."""

import pytest

from tests.support.accounts import any_scope
from tests.support.calls import User, body, refusal, skip
from tests.support.in_process import NEW_YEAR
from tocsin.wire.admin import PERMISSIONS

ORGANIZATION = "X-EventCanon-Organization"
RECEIPT = "edlv_" + "0" * 30


def calls_on(subscription):
    path, epoch = f"/v1/subscriptions/{subscription['id']}", {"epoch": subscription["epoch"]}
    return [
        ("GET", path),
        ("GET", f"{path}/events?wait=0"),
        ("POST", f"{path}/acks", {**epoch, "receipt": RECEIPT}),
        ("POST", f"{path}/acks/batch", {**epoch, "receipts": [RECEIPT]}),
        ("POST", f"{path}/reconciled", epoch),
        ("POST", f"{path}/reset", epoch),
        ("DELETE", path),
    ]


async def test_every_route_checks_token_then_organization_then_permission_before_input(server):
    routes = {
        "publish": [("POST", "/v1/events"), ("POST", "/v1/batch/events")],
        "inspect": [("GET", "/v1/inspection")],
        "subscribe": [("POST", "/v1/subscriptions"), *calls_on({"id": "x", "epoch": "x"})],
    }
    for needed, calls in routes.items():
        account = server.account(allow=set(PERMISSIONS) - {needed})
        for call in calls:
            for headers, expected in [
                ({"Authorization": None, ORGANIZATION: None}, (401, "token_missing")),
                ({ORGANIZATION: None}, (400, "organization_invalid")),
                ({}, (403, "permission_missing")),
            ]:
                assert refusal(await account.request(*call, headers=headers)) == expected, call


async def test_the_forms_of_the_two_headers(server, acme):
    token = acme.account.token
    for headers, expected in [
        ({"Authorization": f"Basic {token}"}, (401, "token_missing")),
        ({"Authorization": token}, (401, "token_missing")),
        ({"Authorization": f"Bearer {token}x"}, (401, "token_invalid")),
        ({ORGANIZATION: ""}, (400, "organization_invalid")),
        ({ORGANIZATION: "x" * 201}, (400, "organization_invalid")),
        ({ORGANIZATION: b"\xe9"}, (400, "organization_invalid")),
        ({ORGANIZATION.lower(): "acme"}, (400, "organization_invalid")),  # a second one
        ({ORGANIZATION: "Acme"}, (403, "organization_forbidden")),
    ]:
        assert refusal(await acme.publish(any_scope(), headers=headers)) == expected
    body(await acme.publish(any_scope(), headers={"Authorization": f"bEARER  {token}"}), 201)


async def test_any_name_is_an_organization_apart_from_all_others(server):
    names = ["a.b", "a", "A", "*", ">", "a b", '"\\', "é", "e\u0301", "\N{BELL}" * 200]
    scope, users = any_scope(), [User(server.account(org=name)) for name in names]
    subscriptions = [
        await user.subscription({**scope, "owner_organization": user.account.org}, events=1)
        for user in users
    ]
    for name, user, subscription in zip(names, users, subscriptions, strict=True):
        [delivery] = await user.deliveries(subscription)
        assert delivery["event"]["ownerorg"] == delivery["event"]["actingorg"] == name


@pytest.mark.parametrize("stranger", [{"subject": "billing"}, {"org": "other"}])
async def test_anyone_elses_subscription_is_not_found(server, acme, stranger):
    subscription, other = await acme.subscription(events=1), User(server.account(**stranger))
    for call in calls_on({**subscription, "epoch": "0" * 64}):
        assert refusal(await other.request(*call)) == (404, "subscription_not_found")
    assert (await other.call("POST", subscription, "/reset", {})).status_code == 422
    assert await acme.revisions(subscription) == [0]


async def test_a_token_may_be_limited_to_sources(server, acme):
    limited, elsewhere = User(server.account(sources=["shop"])), any_scope(source="bank")
    allowed, hidden = await limited.subscription(events=1), await acme.subscription(elsewhere)
    assert refusal(await limited.publish(elsewhere)) == (403, "source_forbidden")
    assert refusal(await limited.subscribe(elsewhere)) == (403, "source_forbidden")
    assert refusal(await limited.poll(hidden)) == (403, "source_forbidden")
    assert refusal(await limited.call("DELETE", hidden)) == (403, "source_forbidden")
    assert [each["scope"] for each in await limited.channels()] == [allowed["scope"]]


async def test_the_source_tocsin_can_be_read_but_not_published_to(acme):
    subscription = await acme.subscription(any_scope(source="tocsin"))
    assert refusal(await acme.publish(subscription["scope"])) == (403, "source_reserved")


async def test_an_expired_token_stops_a_waiting_poll_and_leaves_no_gap(
    server, acme, nursery, mock_clock
):
    brief = User(server.account(expires_at=(NEW_YEAR + 5) * 1000))
    subscription = await brief.subscription()
    parked = await brief.park(nursery, subscription)
    await skip(mock_clock, 5)
    await acme.publish(subscription["scope"])
    assert refusal(await parked.reply()) == (401, "token_expired")
    assert refusal(await brief.publish(subscription["scope"])) == (401, "token_expired")
    assert await acme.revisions(subscription) == [1]
