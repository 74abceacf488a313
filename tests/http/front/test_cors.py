"""--cors-origin."""

import click
import pytest
from click.testing import CliRunner

from tests.http.front.wire import KEY
from tests.support.accounts import any_scope
from tests.support.calls import User
from tests.support.in_process import running_server
from tests.support.streams import streaming, ticket_for
from tocsin.cli.serve.addresses import cors_option

APP, ALLOW = "https://app.example.org", "access-control-allow-origin"


@pytest.mark.parametrize(
    ("origins", "origin", "allowed"),
    [
        (["http://localhost:3000", APP], APP, APP),
        (["*"], APP, "*"),
        ([], APP, None),
        ([APP], f"{APP}.evil.test", None),
    ],
)
async def test_replies_and_preflights(tmp_path, express, origins, origin, allowed):
    async with running_server(tmp_path, express=express, cors_origins=origins) as server:
        user, headers = User(server.account()), {"Origin": origin}
        ticket = await ticket_for(user, any_scope())
        async with streaming(server.http, headers=headers, ticket=ticket) as stream:
            replies = [
                stream.reply,
                await server.http.get("/v1/stream?ticket=old", headers=headers),
                await server.http.post(f"/{KEY}", content=b"", headers=headers),
                await user.publish(any_scope(), headers=headers),
                await user.request("GET", "/v1/watches", headers=headers),
                await user.request("GET", "/v1/no/such/route", headers=headers),
            ]
        asking = headers | {"Access-Control-Request-Headers": "authorization,last-event-id"}
        for path, method in ("/v1/stream", "GET"), ("/v1/watches/a", "PUT"), (f"/{KEY}", "DELETE"):
            replies.append(preflight := await server.http.options(path, headers=asking))
            assert preflight.status_code == (204 if allowed else 405)
            if allowed:
                assert method in preflight.headers["access-control-allow-methods"]
                assert "last-event-id" in preflight.headers["access-control-allow-headers"]
        for reply in replies:
            assert reply.headers.get(ALLOW) == allowed, reply.url
            assert reply.headers.get("vary") == ("origin" if origins else None)
        if allowed:
            readable = replies[0].headers["access-control-expose-headers"].split(", ")
            assert {"etag", "retry-after", "tocsin-reset-cause", "tocsin-watched"} <= set(readable)
        for method in "GET", "OPTIONS":
            for path in "/v1/admin/tokens", "/metrics":
                assert (
                    ALLOW not in (await server.http.request(method, path, headers=asking)).headers
                )


@click.command()
@cors_option
def show(cors_origins):
    click.echo(" ".join(cors_origins))


def test_origins_are_read_as_a_browser_sends_them():
    given = ["HTTPS://App.Example.org:443/", "http://[::1]:3000", "https://bücher.example", "*"]
    expected = f"{APP} http://[::1]:3000 https://xn--bcher-kva.example *\n"
    assert CliRunner().invoke(show, [f"--cors-origin={each}" for each in given]).output == expected
    assert CliRunner().invoke(show, env={"TOCSIN_CORS_ORIGIN": ", ".join(given)}).output == expected


@pytest.mark.parametrize(
    "text", ["app.example.org", "localhost:3000", f"{APP}/page", "https://*.example.org", "null"]
)
def test_anything_else_is_refused(text):
    result = CliRunner().invoke(show, ["--cors-origin", text])
    assert result.exit_code == 2 and "is not an origin" in result.output
