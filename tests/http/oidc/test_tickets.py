"""A ticket made with a JWT ends with that, and with the key that signed it."""

from tests.support.accounts import any_scope
from tests.support.calls import refusal, skip
from tests.support.provider import signing_key
from tests.support.streams import streaming, ticket_for
from tocsin.http.access.oidc.keys import REFRESH_SECONDS, RETRY_SECONDS


async def test_it_ends_when_the_jwt_expires(site, provider, mock_clock):
    token = provider.token(exp=provider.claims()["exp"] + 600)
    ticket = await ticket_for(site.user(token), any_scope(), expires="1d")
    async with streaming(site.server.http, ticket=ticket) as stream:
        await stream.after(1)
        await skip(mock_clock, 3 * 3_600)
        assert await stream.end() == "ended: ticket_expired"


async def test_it_outlives_a_restart_but_not_its_key(serve, provider, mock_clock):
    async with serve() as site:
        token = provider.token(exp=provider.claims()["exp"] + 3_600)
        query = {"ticket": await ticket_for(site.user(token), any_scope(), expires="1h")}
    provider.down = True
    async with serve() as site:
        http = site.server.http
        assert "ended: issuer_unavailable" in (await http.get("/v1/stream", params=query)).text
        provider.down = False
        await skip(mock_clock, RETRY_SECONDS)
        async with streaming(http, **query) as stream:
            assert await stream.after(1) == ["new"]
            provider.publish(signing_key("second"))
            await skip(mock_clock, REFRESH_SECONDS)
            await skip(mock_clock, 1)
            assert await stream.end() == "ended: token_invalid"
        assert refusal(await http.get("/v1/stream", params=query)) == (401, "token_invalid")
