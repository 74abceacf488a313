"""A ticket reads nothing beyond its scopes and its time, and does nothing else."""

import logging
import re

import pytest

from tests.support.accounts import Account, any_scope
from tests.support.calls import User, body, refusal, skip
from tests.support.in_process import FillingDisk, running_server
from tests.support.streams import streaming, ticket_for
from tocsin.actors.limits import Limits
from tocsin.http.api.routes import ROUTES
from tocsin.wire.output import mask_credentials

GRANT = {"owner": "acme", "to": "partner", "source": "shop", "permissions": ["subscribe"]}


async def refused(server, ticket, **query):
    return refusal(await server.http.get("/v1/stream", params={"ticket": ticket, **query}))


async def test_it_reads_its_own_scopes_and_no_others(server, acme):
    scopes, other = [any_scope() for _ in range(100)], any_scope()
    ticket = await ticket_for(acme, *scopes)
    neighbour = User(server.account(org="neighbour"))
    async with (
        streaming(server.http, ticket=await ticket_for(acme, other)) as others,
        streaming(server.http, headers=acme.account.headers, ticket=ticket) as stream,
    ):
        await stream.after(1), await others.after(1)
        borrowed = others.last_id
        await acme.publish(other, 1)
        await acme.publish(scopes[0] | {"source": "mail"}, 2)
        await neighbour.publish(scopes[0] | {"owner_organization": "neighbour"}, 3)
        await acme.publish(scopes[99], 4)
        assert await stream.after(2) == ["new", 4]
    async with streaming(server.http, borrowed, ticket=ticket) as stream:
        assert await stream.after(1) == ["other scopes"]
    assert await refused(server, ticket, scope=f"shop/{other['resource']}") == (
        400,
        "parameter_invalid",
    )


async def test_it_is_no_token_and_a_token_is_no_ticket(server, acme):
    ticket = await ticket_for(acme, any_scope())
    as_token = Account(server.http, ticket, "acme")
    for route in ROUTES:
        if route.access.needs_token or route.path == "/v1/stream":
            path = re.sub(r"<\w+>", "x", route.path)
            assert (await as_token.request(route.method, path)).status_code == 401, path
        if route.access.needs_token:
            reply = await server.http.request(route.method, path, params={"ticket": ticket})
            assert reply.status_code == 401, path
    for wrong in acme.account.token, ticket[:-1], ticket + "x", "", "é":
        assert await refused(server, wrong) == (401, "ticket_invalid")


@pytest.mark.parametrize(("expires", "seconds"), [({}, 300), ({"expires": "1h 30m"}, 5_400)])
async def test_it_ends_with_its_time_also_in_mid_stream(server, acme, mock_clock, expires, seconds):
    ticket = await ticket_for(acme, scope := any_scope(), **expires)
    async with streaming(server.http, ticket=ticket) as stream:
        await skip(mock_clock, seconds - 0.01)
        await acme.publish(scope, 1)
        await stream.after(2)
        await skip(mock_clock, 0.02)
        await acme.publish(scope, 2)
        assert (await stream.end(), stream.seen) == ("ended: ticket_expired", ["new", 1])
    assert await refused(server, ticket) == (401, "ticket_expired")
    await skip(mock_clock, 61)
    assert server.lane.api.actors.tickets.count() == 0
    async with streaming(
        server.http, ticket=await ticket_for(acme, scope), last_event_id=stream.last_id
    ) as resumed:
        assert await resumed.after(1) == [2]


async def test_it_outlasts_no_token(server, mock_clock):
    user = User(server.account(expires_at=server.lane.api.gate.clock.wall() + 10_000))
    ticket = await ticket_for(user, any_scope())
    async with streaming(server.http, ticket=ticket) as stream:
        await skip(mock_clock, 11)
        assert await stream.end() == "ended: ticket_expired"
    assert (await refused(server, ticket))[0] == 401


@pytest.mark.parametrize("by_ticket", [True, False])
@pytest.mark.parametrize("ending", ["token_invalid", "scope_forbidden"])
async def test_a_stream_ends_with_its_token_or_grant(server, acme, admin, by_ticket, ending):
    grant = body(await admin("POST", "/grants", GRANT), 201)["id"]
    partner, scope = User(server.account(org="partner")), any_scope()
    [token] = body(await admin("GET", "/tokens?organization=partner"))["tokens"]
    ticket = await ticket_for(partner, any_scope("partner"), scope)
    bearer = {"headers": partner.account.headers, "scope": f"shop/{scope['resource']}/acme"}
    async with streaming(server.http, **({"ticket": ticket} if by_ticket else bearer)) as stream:
        await acme.publish(scope, 1)
        await stream.after(2)
        path = f"/tokens/{token['id']}" if ending == "token_invalid" else f"/grants/{grant}"
        assert (await admin("DELETE", path)).status_code == 204
        await acme.publish(scope, 2)
        assert (await stream.end(), stream.seen) == (f"ended: {ending}", ["new", 1])
    assert (await refused(server, ticket))[1] == ending


async def test_only_what_the_caller_may_read_and_within_bounds(server, acme):
    own, limited = any_scope(), server.account(sources=["mail"])
    for account, request, expected in [
        (acme, {"scopes": [own, any_scope("other")]}, (403, "scope_forbidden")),
        (limited, {"scopes": [own]}, (403, "source_forbidden")),
        (server.account(allow=["publish"]), {"scopes": [own]}, (403, "permission_missing")),
        (acme, {"scopes": []}, (400, "value_invalid")),
        (acme, {"scopes": [own] * 101}, (400, "value_invalid")),
        (acme, {"scope": own}, (422, "field_invalid")),
        *[
            (acme, {"scopes": [own], "expires": expires}, (400, "value_invalid"))
            for expires in (0, -5, "25h", "soon", 1e308)
        ],
    ]:
        assert refusal(await account.request("POST", "/v1/tickets", request)) == expected, request
    assert server.lane.api.actors.tickets.count() == 0


async def test_an_organization_has_a_bounded_number(tmp_path):
    async with running_server(tmp_path, limits=Limits(max_subscriptions=2)) as server:
        acme = User(server.account())
        for count, status in (21, 429), (19, 201), (2, 429), (1, 201), (1, 429):
            request = {"scopes": [any_scope() for _ in range(count)]}
            assert (await acme.request("POST", "/v1/tickets", request)).status_code == status
        await ticket_for(User(server.account(org="other")), any_scope("other"))


async def test_it_outlives_a_restart_and_is_written_nowhere(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "tocsin")
    async with running_server(tmp_path) as server:
        acme, scope = User(server.account()), any_scope()
        ticket = await ticket_for(acme, scope)
        async with streaming(server.http, ticket=ticket) as stream:
            await stream.after(1)
        await acme.publish(scope, 1)
    async with (
        running_server(tmp_path) as server,
        streaming(server.http, stream.last_id, ticket=ticket) as resumed,
    ):
        assert await resumed.after(1) == [1]
        metrics = server.lane.api.metrics()
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert ticket[-20:].encode() not in stored + metrics + caplog.text.encode()
    assert mask_credentials(f"with {ticket}.") == "with <secret>."


async def test_an_event_source_is_told_to_come_back_where_a_program_gets_503(tmp_path):
    async with running_server(tmp_path, disk=(disk := FillingDisk(tmp_path))) as server:
        acme, scope = User(server.account()), any_scope()
        ticket, disk.full = await ticket_for(acme, scope), True
        reply = await server.http.get("/v1/stream", params={"ticket": ticket})
        assert (reply.status_code, reply.headers["content-type"]) == (200, "text/event-stream")
        assert reply.text == "retry: 1000\n: ended: storage_unavailable\n"
        reply = await acme.request("GET", f"/v1/stream?scope=shop/{scope['resource']}")
        assert refusal(reply) == (503, "storage_unavailable")
