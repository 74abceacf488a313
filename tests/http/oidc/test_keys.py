"""Fetching the provider's keys: rotation, outages and floods."""

import ssl

import pytest
import trio
import trustme
from joserfc.jwk import OctKey

from tests.support.accounts import any_scope
from tests.support.calls import Parked, User, skip
from tests.support.provider import DISCOVERY, KEYS, running_provider, signing_key
from tocsin.http.access.oidc import keys
from tocsin.http.access.oidc.discovery import FetchError, fetch_keys, provider_client

INVALID, UNAVAILABLE = (401, "token_invalid"), (503, "issuer_unavailable")


async def fetch(provider):
    async with provider_client(provider.settings()) as http:
        return [key.kid for key in await fetch_keys(http, provider.settings())]


async def test_the_first_requests_wait_for_the_keys(serve, provider, mock_clock, nursery):
    provider.answering = trio.Event()
    async with serve() as site:
        express = Parked()
        nursery.start_soon(express.run, site.user(provider.token()).publish(any_scope()))
        plain = await site.begin(provider.token())
        assert not express.answered.is_set() and not plain.answered.is_set()
        provider.answering.set()
        assert ((await express.reply()).status_code, await plain.reply()) == (201, 200)
    assert provider.fetches == 1


@pytest.mark.parametrize("header", [{}, {"kid": None}])
async def test_a_new_key_works_at_its_first_use(site, provider, mock_clock, header):
    provider.publish(provider.key, new := signing_key("second"))
    assert await site.after_a_fetch(provider.token(new, header=header)) == 200


async def test_made_up_keys_cost_one_fetch_and_do_not_shut_out_a_real_one(
    site, provider, mock_clock
):
    made_up = [provider.token(header={"kid": str(n)}) for n in range(5)]
    waiting = [await site.begin(token) for token in made_up]
    assert provider.fetches == 1
    await skip(mock_clock, keys.PAUSE_SECONDS)
    assert [await each.reply() for each in waiting] == [INVALID] * 5
    assert (await site.outcome(made_up[0]), provider.fetches) == (INVALID, 2)
    provider.publish(new := signing_key("second"))
    assert await site.after_a_fetch(provider.token(new)) == 200


async def test_only_so_many_wait(site, provider, mock_clock, monkeypatch):
    monkeypatch.setattr(keys, "MOST_WAITING", 1)
    first = await site.begin(provider.token(header={"kid": "a"}))
    assert await site.outcome(provider.token(header={"kid": "b"})) == UNAVAILABLE
    await skip(mock_clock, keys.PAUSE_SECONDS)
    assert await first.reply() == INVALID


async def test_a_withdrawn_key_ends_the_tokens_that_it_signed(site, provider, mock_clock):
    token = provider.token()
    assert await site.outcome(token) == 200
    provider.publish(signing_key("second"))
    await skip(mock_clock, keys.REFRESH_SECONDS)
    assert await site.outcome(token) == INVALID


async def test_it_starts_without_the_provider_and_recovers(serve, provider, mock_clock, caplog):
    provider.down = True
    async with serve() as site:
        assert (await User(site.server.account()).publish(any_scope())).status_code == 201
        assert await site.after_a_fetch(provider.token()) == UNAVAILABLE
        assert (provider.fetches, caplog.text.count("cannot fetch the keys")) == (2, 1)
        provider.down = False
        await skip(mock_clock, keys.RETRY_SECONDS)
        assert await site.outcome(provider.token()) == 200


async def test_known_keys_outlast_an_outage(site, provider, mock_clock):
    provider.status = 500
    await skip(mock_clock, keys.REFRESH_SECONDS)
    assert (provider.fetches, await site.outcome(provider.token())) == (2, 200)
    scraped = await site.user(provider.token(permissions="access metrics")).request(
        "GET", "/metrics"
    )
    assert (
        "tocsin_oidc_reachable 0.0\n" in scraped.text and "tocsin_oidc_keys 1.0\n" in scraped.text
    )


async def test_a_provider_that_hangs_costs_a_bounded_wait(serve, provider, mock_clock):
    provider.answering = trio.Event()
    async with serve() as site:
        waiting = await site.begin(provider.token())
        await skip(mock_clock, keys.WAIT_SECONDS)
        assert await waiting.reply() == UNAVAILABLE
        await skip(mock_clock, 5)
        provider.answering.set()
        assert await site.after_a_fetch(provider.token()) == 200


@pytest.mark.filterwarnings("ignore:Key size")
async def test_unusable_keys_are_passed_over(provider):
    good = provider.key.as_dict(private=False)
    provider.publish(
        OctKey.generate_key().as_dict(private=True),
        signing_key("weak", "RSA", 1024),
        {**good, "kid": "for encryption", "use": "enc"},
        {**good, "kid": "off the curve", "x": good["y"]},
        {**good, "crv": "P-0"},
        {"kty": "RSA", "n": 5},
        {"kty": "AKP"},
        {},
        good,
    )
    assert await fetch(provider) == ["first"]


async def test_a_fault_of_the_provider_is_named(provider):
    usual = dict(provider.documents)
    for path, document, cause in [
        (DISCOVERY, {**usual[DISCOVERY], "issuer": "https://127.0.0.1/b"}, "calls itself"),
        (DISCOVERY, {**usual[DISCOVERY], "jwks_uri": "file:///keys"}, "not an https"),
        (DISCOVERY, b"<html>", "not the expected JSON"),
        (KEYS, {"keys": "none"}, "not the expected JSON"),
        (KEYS, {"keys": [{}] * 101}, "over 100 keys"),
        (KEYS, b" " * (2**20 + 1), "over 1048576 bytes"),
    ]:
        provider.documents = {**usual, path: document}
        with pytest.raises(FetchError, match=cause):
            await fetch(provider)
    provider.status = 302
    with pytest.raises(FetchError, match="answered 302"):
        await fetch(provider)


async def test_the_providers_certificate_is_checked(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    async with running_provider(tls) as provider:
        with pytest.raises(FetchError, match="CERTIFICATE_VERIFY_FAILED"):
            await fetch(provider)
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert await fetch(provider) == ["first"]
