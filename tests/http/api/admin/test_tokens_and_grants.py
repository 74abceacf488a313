"""/v1/admin/tokens and /v1/admin/grants."""

import pytest
import trio
import trio.testing

from tests.support.accounts import Account, any_scope
from tests.support.calls import User, admin_of, body, refusal, skip
from tests.support.in_process import FillingDisk, running_server
from tocsin.actors.access import credentials

TOKEN = {"subject": "orders", "organization": "shop", "permissions": ["publish"]}
GRANT = {"owner": "acme", "to": "shop", "source": "shop", "permissions": ["publish"]}


async def created(server, admin, **terms):
    made = body(await admin("POST", "/tokens", TOKEN | terms), 201)
    assert list(made) == ["id", "token"]
    return made["id"], User(Account(server.http, made["token"], "shop"))


async def listed(admin):
    return body(await admin("GET", "/tokens?organization=shop"))["tokens"]


async def test_a_token_works_at_once_and_ends_at_once(server, admin, mock_clock):
    permissions = ["watch", "eventcanon.access", "eventcanon.publish", "publish"]
    id, user = await created(server, admin, permissions=permissions, sources=["shop"])
    body(await user.publish(any_scope("shop")), 201)
    assert await listed(admin) == [
        {
            **TOKEN,
            "id": id,
            "permissions": ["publish", "watch"],
            "sources": ["shop"],
            "created_at": "2030-01-01T00:00:00.000Z",
            "expires_at": None,
            "last_used_at": "2030-01-01T00:00:00.000Z",
        }
    ]
    assert (await admin("DELETE", f"/tokens/{id}")).status_code == 204
    assert refusal(await user.publish(any_scope("shop"))) == (401, "token_invalid")
    assert refusal(await admin("DELETE", f"/tokens/{id}")) == (404, "token_not_found")
    assert await listed(admin) == []


@pytest.mark.parametrize(
    "expires", [5400, "90m", "2030-01-01T02:30:00+01:00", "2030-01-01T01:30:00+0000"]
)
async def test_expiry_is_a_duration_or_a_time(server, admin, mock_clock, expires):
    await created(server, admin, expires=expires)
    assert (await listed(admin))[0]["expires_at"] == "2030-01-01T01:30:00.000Z"


async def test_bad_terms_make_nothing(admin, mock_clock):
    for change, status in [
        ({"permissions": ["root"]}, 400),
        ({"permissions": []}, 400),
        ({"permissions": "publish"}, 422),
        ({"organization": "shop "}, 400),
        ({"subject": "a\nb"}, 400),
        ({"subject": "x" * 201}, 400),
        ({"sources": ["Shop"]}, 400),
        ({"source": "shop"}, 422),
        *(({"expires": it}, 400) for it in (0, -1, 1e308, "soon", "2029-01-01T00:00:00Z", "")),
        *(({"expires": unix_time}, 400) for unix_time in (1_900_000_000, "1900000000")),
    ]:
        assert refusal(await admin("POST", "/tokens", TOKEN | change))[0] == status, change
    assert await listed(admin) == []
    assert refusal(await admin("POST", "/grants", GRANT | {"permissions": ["admin"]}))[0] == 400


async def test_last_use_is_kept_to_the_hour_at_one_write_an_hour(tmp_path, mock_clock):
    async with running_server(tmp_path) as server:
        admin = admin_of(server)
        _, user = await created(server, admin, permissions=["inspect"])
        assert (await listed(admin))[0]["last_used_at"] is None
        await user.channels()
        await skip(mock_clock, 3 * 3600 + 600)
        await user.channels()
        token = server.lane.api.actors.tokens
        before = dict(token.all())
        await skip(mock_clock, 600)
        await user.channels()
        assert all(state is before[hash] for hash, state in token.all())
    async with running_server(tmp_path) as server:
        assert (await listed(admin_of(server)))[0]["last_used_at"] == "2030-01-01T03:00:00.000Z"


async def test_a_grant_given_twice_is_one(admin):
    first = body(await admin("POST", "/grants", GRANT), 201)
    assert body(await admin("POST", "/grants", GRANT), 200) == first
    assert body(await admin("GET", "/grants?organization=shop")) == {"grants": [first]}
    assert body(await admin("GET", "/grants?organization=other")) == {"grants": []}
    assert (await admin("DELETE", f"/grants/{first['id']}")).status_code == 204
    assert refusal(await admin("DELETE", f"/grants/{first['id']}")) == (404, "grant_not_found")


async def test_nobody_is_let_in_by_a_grant_that_is_not_durable(tmp_path):
    disk = FillingDisk(tmp_path)
    async with running_server(tmp_path, disk=disk) as server:
        admin, gate = admin_of(server), server.lane.api.gate
        id, user = await created(server, admin)
        seen = []

        def failing_write(*_):
            seen.append((server.lane.api.actors.grants.count(), gate.grantors_of("shop")))
            raise OSError("no room")

        await trio.testing.wait_all_tasks_blocked()
        server.lane.api.actors.runtime.store._file.write_synced = failing_write
        disk.full = True
        assert refusal(await admin("POST", "/grants", GRANT)) == (503, "storage_unavailable")
        assert seen == [(1, set())]
        assert refusal(await user.publish(any_scope("acme"))) == (403, "scope_forbidden")
        assert refusal(await admin("DELETE", f"/tokens/{id}"))[0] == 503
        assert len(await listed(admin)) == 1


async def test_tokens_and_grants_have_a_limit(admin, monkeypatch):
    monkeypatch.setattr(credentials, "MOST_CREDENTIALS", 1)
    assert refusal(await admin("POST", "/tokens", TOKEN)) == (429, "token_limit")
    body(await admin("POST", "/grants", GRANT), 201)
    assert refusal(await admin("POST", "/grants", GRANT | {"to": "b"})) == (429, "grant_limit")
