from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.in_process import running_server
from tests.support.provider import DISCOVERY, running_provider

CODE = {"code": "one-time", "code_verifier": "v" * 43, "redirect_uri": "https://example.org/ui/"}
TOKEN = "/realm/token"


@asynccontextmanager
async def signing_in(folder, **settings):
    async with running_provider() as provider:
        provider.documents[DISCOVERY] |= {
            "authorization_endpoint": f"{provider.issuer}/auth?policy=staff",
            "token_endpoint": f"{provider.issuer}/token",
        }
        oidc = provider.settings(client_id="dashboard", **settings)
        async with running_server(folder, oidc=oidc) as server:
            yield provider, server.http


async def test_without_a_client_id_there_is_no_provider_to_offer(tmp_path):
    async with running_server(tmp_path) as server:
        assert (await server.http.get("/v1/sign-in")).json() == {"provider": None}
        assert (await server.http.post("/v1/sign-in/code", json=CODE)).status_code == 404


@pytest.mark.parametrize(
    ("settings", "asked"),
    [
        ({}, {"scope": "openid offline_access", "prompt": "consent"}),
        ({"scope": "openid"}, {"scope": "openid"}),
        (
            {"parameters": (("prompt", ""), ("audience", "a&b"))},
            {"scope": "openid offline_access", "audience": "a&b"},
        ),
    ],
)
async def test_the_request_keeps_the_endpoints_own_query(tmp_path, settings, asked):
    async with signing_in(tmp_path, **settings) as (_, http):
        url = (await http.get("/v1/sign-in/authorization")).json()["url"]
    usual = {"client_id": "dashboard", "response_type": "code", "response_mode": "fragment"}
    assert dict(parse_qsl(urlsplit(url).query)) == {"policy": "staff", **usual, **asked}


@pytest.mark.parametrize("url", [None, "javascript://127.0.0.1/%0Aa", "ftp://127.0.0.1/auth"])
async def test_the_browser_is_sent_only_to_a_web_page(tmp_path, url):
    async with signing_in(tmp_path) as (provider, http):
        provider.documents[DISCOVERY]["authorization_endpoint"] = url
        reply = await http.get("/v1/sign-in/authorization")
    assert reply.status_code == 503 and "authorization_endpoint" in reply.text


async def test_a_refusal_is_told_from_an_outage_and_nothing_is_logged(tmp_path, caplog):
    caplog.set_level("DEBUG")
    async with signing_in(tmp_path) as (provider, http):
        provider.documents[TOKEN] = {"access_token": "a-jwt", "expires_in": "90", "id_token": "i"}
        reply = await http.post("/v1/sign-in/code", json=CODE)
        assert reply.json() == {"access_token": "a-jwt", "expires_in": 90, "refresh_token": None}
        assert reply.headers["cache-control"] == "no-store"
        provider.documents[TOKEN] = {"error": "invalid_grant"}
        for provider.status, status in ((400, 400), (401, 400), (429, 503), (502, 503)):
            reply = await http.post("/v1/sign-in/renewal", json={"refresh_token": "a-refresh"})
            assert reply.status_code == status
    assert not [it for it in ("one-time", "a-jwt", "a-refresh") if it in caplog.text]
