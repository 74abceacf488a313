"""One organization in another's scopes, and the end of a grant or a token."""

import pytest

from tests.support.accounts import any_resource, any_scope
from tests.support.calls import User, body, refusal

FORBIDDEN = 403, "scope_forbidden"


@pytest.fixture
async def partner(server):
    return User(server.account("mirror", "partner"))


async def grant(admin, *permissions, resource=None):
    terms = {"owner": "acme", "to": "partner", "source": "shop", "resource": resource}
    return body(await admin("POST", "/grants", {**terms, "permissions": permissions}), 201)["id"]


async def test_a_grant_opens_only_what_it_names(admin, acme, partner):
    subscription = await acme.subscription()
    scope = subscription["scope"]
    assert refusal(await partner.publish(scope)) == FORBIDDEN
    await grant(admin, "publish", resource=scope["resource"])
    body(await partner.publish(scope), 201)
    [delivery] = await acme.deliveries(subscription)
    assert (delivery["event"]["ownerorg"], delivery["event"]["actingorg"]) == ("acme", "partner")
    assert refusal(await partner.subscribe(scope)) == FORBIDDEN
    others = {"resource": any_resource("store"), "source": "bank", "owner_organization": "third"}
    for name, value in others.items():
        assert refusal(await partner.publish({**scope, name: value})) == FORBIDDEN
    assert refusal(await acme.publish({**scope, "owner_organization": "partner"})) == FORBIDDEN


async def test_inspection_shows_granted_channels_and_ones_own_listeners(admin, acme, partner):
    own = await acme.subscription()
    await acme.subscription(any_scope(source="bank"))
    assert await partner.channels() == []
    await grant(admin, "publish")
    await grant(admin, "subscribe", resource=any_resource("store"))
    assert await partner.channels() == []
    await grant(admin, "subscribe")
    theirs = await partner.subscription(own["scope"])
    [channel] = await partner.channels()
    assert [each["id"] for each in channel["listeners"]] == [theirs["id"]]
    assert theirs["id"] not in str(await acme.channels())


async def test_a_removed_grant_stops_delivery_and_one_given_back_leaves_no_gap(
    admin, acme, partner, nursery
):
    id = await grant(admin, "subscribe")
    scope = any_scope()
    kept, dropped = await partner.subscription(scope), await partner.subscription(scope)
    parked = await partner.park(nursery, kept)
    await admin("DELETE", f"/grants/{id}")
    assert refusal(await parked.reply()) == FORBIDDEN
    await acme.publish(scope)
    assert refusal(await partner.poll(kept)) == FORBIDDEN
    assert refusal(await partner.send_epoch({**kept, "epoch": "0" * 64}, "/reset")) == FORBIDDEN
    assert (await partner.call("DELETE", dropped)).status_code == 204
    await grant(admin, "subscribe")
    assert await partner.revisions(kept) == [1]


async def test_a_revoked_token_ends_its_waiting_poll_and_no_other(admin, acme, partner, nursery):
    subscription = await acme.subscription()
    spared = await acme.park(nursery, subscription)
    ended = await partner.park(nursery, await partner.subscription())
    [token] = body(await admin("GET", "/tokens?organization=partner"))["tokens"]
    await admin("DELETE", f"/tokens/{token['id']}")
    assert refusal(await ended.reply()) == (401, "token_invalid")
    await acme.publish(subscription["scope"])
    assert len(body(await spared.reply())["deliveries"]) == 1
