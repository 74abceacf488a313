"""Which JWTs are believed."""

import base64
import hmac
import json

import pytest
import trio
from joserfc import jws

from tests.support.accounts import any_scope
from tests.support.calls import User, body, refusal, skip
from tests.support.in_process import NEW_YEAR
from tests.support.provider import signing_key
from tocsin.actors.runtime.clock import Clock
from tocsin.http.access.oidc import verifier

INVALID, EXPIRED = (401, "token_invalid"), (401, "token_expired")


def segment(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def unsigned(header, claims, signature=""):
    return ".".join([*(segment(json.dumps(it).encode()) for it in (header, claims)), signature])


@pytest.mark.parametrize("express", [True, False])
async def test_a_jwt_publishes_and_receives(serve, provider, express, mock_clock):
    async with serve(express=express) as site:
        user = site.user(provider.token())
        [delivery] = await user.deliveries(await user.subscription(events=1))
        assert delivery["event"]["data"]["publisher"] == "orders"


async def test_a_token_that_is_not_for_us_now_is_told_why(site, provider, mock_clock):
    for changes, cause in [
        ({"exp": NEW_YEAR}, "expired"),
        ({"exp": None}, "exp"),
        ({"exp": str(NEW_YEAR + 60)}, "exp"),
        ({"exp": (NEW_YEAR + 60) * 1000}, "exp"),
        ({"nbf": NEW_YEAR + 61}, "nbf"),
        ({"aud": "tocsin-staging"}, "aud"),
        ({"aud": ["billing"]}, "aud"),
        ({"aud": None}, "aud"),
        ({"iss": f"{provider.issuer}2"}, "iss"),
        ({"iss": "local"}, "iss"),
        ({"iss": None}, "iss"),
        ({"sub": ""}, "sub"),
        ({"sub": None}, "sub"),
    ]:
        reply = await site.user(provider.token(**changes)).publish(any_scope())
        assert refusal(reply)[0] == 401 and f" {cause}" in reply.text, changes
    assert provider.fetches == 1


async def test_what_providers_vary_makes_no_difference(site, provider, mock_clock):
    for changes in [
        {"aud": ["account", "tocsin"]},
        {"iss": f"{provider.issuer}/"},
        {"exp": NEW_YEAR + 0.5},
        {"nbf": NEW_YEAR + 60, "iat": NEW_YEAR + 60},
        {"header": {"typ": "at+jwt", "nonce": "n", "x5c": ["A" * 2000]}},
        {"header": {"kid": None}},
    ]:
        assert await site.outcome(provider.token(**changes)) == 200, changes


@pytest.mark.filterwarnings("ignore:EdDSA is deprecated")
async def test_each_family_of_algorithms_works(serve, provider, mock_clock):
    rsa, edwards = signing_key("rsa", "RSA", 2048), signing_key("ed", "OKP", "Ed25519")
    curve = signing_key("p384", "EC", "P-384")
    provider.publish(rsa, edwards, curve)
    async with serve() as site:
        for key, alg in [(rsa, "RS256"), (rsa, "PS512"), (edwards, "EdDSA"), (curve, "ES384")]:
            assert await site.outcome(provider.token(key, alg)) == 200, alg


async def test_only_the_providers_signature_counts(site, provider, mock_clock):
    claims, genuine = provider.claims(), provider.token()
    signature = genuine.rpartition(".")[2]
    symmetric = unsigned({"alg": "HS256", "kid": "first"}, claims)
    mac = hmac.digest(provider.key.as_pem(private=False), symmetric[:-1].encode(), "sha256")
    other = signing_key("other")
    for token in [
        unsigned({"alg": "none"}, claims),
        unsigned({"alg": "none", "kid": "first"}, claims, signature),
        unsigned({"alg": "ES256", "kid": "first"}, claims),
        unsigned({"alg": "RS256", "kid": "first"}, claims, signature),
        unsigned({"alg": "ES256", "kid": "first"}, {**claims, "sub": "admin"}, signature),
        symmetric + segment(mac),
        provider.token(other, header={"kid": "first", "jwk": other.as_dict(private=False)}),
    ]:
        assert await site.outcome(token) == INVALID, token
    assert await site.outcome(genuine) == 200


async def test_a_malformed_jwt_is_a_401(site, provider, mock_clock):
    claims, usual = provider.claims(), {"alg": "ES256", "kid": "first"}
    headers = [[], 7, "alg", ["alg"], {}, {"alg": ["ES256"]}, {**usual, "kid": {}}]
    headers += [{**usual, "crit": 1}, {**usual, "crit": ["new"], "new": 1}, {**usual, "b64": False}]
    tokens = ["..", "a.b.c", "a.b", "a.b.c.d.e", unsigned(usual, [], "AA"), provider.token() + "!"]
    for token in tokens + [unsigned(header, claims, "AAAA") for header in headers]:
        assert await site.outcome(token) == INVALID, token


async def test_access_and_each_permission_are_needed(site, provider, mock_clock):
    forbidden = 403, "organization_forbidden"
    assert await site.outcome(provider.token(permissions=["eventcanon.inspect"])) == forbidden
    assert await site.outcome(provider.token(), org="globex") == forbidden
    only_access = provider.token(permissions=["eventcanon.access"])
    assert await site.outcome(only_access) == (403, "permission_missing")


async def test_a_subscription_follows_the_subject_but_not_across_issuers(
    site, provider, mock_clock
):
    first, local = site.user(provider.token()), User(site.server.account("orders"))
    theirs, ours = await first.subscription(), await local.subscription()
    renewed = site.user(provider.token(exp=NEW_YEAR + 7200, iss=f"{provider.issuer}/"))
    assert body(await renewed.call("GET", theirs)) == theirs
    for user, other in [
        (first, ours),
        (local, theirs),
        (site.user(provider.token(sub="b")), theirs),
    ]:
        assert refusal(await user.call("GET", other))[0] == 404


async def test_expiry_ends_a_remembered_token_and_its_poll(site, provider, mock_clock, nursery):
    token = provider.token(exp=NEW_YEAR + 10)
    subscription = await site.user(token).subscription()
    parked = await site.user(token).park(nursery, subscription)
    await skip(mock_clock, 10)
    body(await site.user(provider.token()).publish(subscription["scope"]), 201)
    assert refusal(await parked.reply()) == EXPIRED
    assert await site.outcome(token) == EXPIRED


async def test_a_signature_is_checked_once_while_there_is_room(
    site, provider, mock_clock, monkeypatch
):
    checks, validate = [], jws.validate_compact
    monkeypatch.setattr(
        jws, "validate_compact", lambda *a, **k: checks.append(1) or validate(*a, **k)
    )
    monkeypatch.setattr(verifier, "MOST_VERIFIED", 2)
    a, b, c = (provider.token(sub=name) for name in "abc")
    counts = []
    for token in (a, a, b, a, c, b, a):
        site.server.lane.api.gate.identify({b"authorization": f"Bearer {token}".encode()})
        counts.append(len(checks))
    assert counts == [1, 1, 2, 2, 3, 3, 4]


async def test_expiry_follows_the_system_clock_also_once_it_is_put_right(
    serve, provider, mock_clock
):
    fast_by = 0
    clock = Clock(lambda: NEW_YEAR + fast_by + trio.current_time(), trio.current_time)
    async with serve(clock=clock) as site:
        local = site.server.account(expires_at=(NEW_YEAR + 600) * 1000).token
        tokens = local, provider.token(exp=NEW_YEAR + 600, nbf=NEW_YEAR)
        for fast_by, expected in [(0, 200), (3600, (401, "token_expired")), (0, 200)]:
            await skip(mock_clock, 3)
            assert [await site.outcome(token) for token in tokens] == [expected] * 2, fast_by
