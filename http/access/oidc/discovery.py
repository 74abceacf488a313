"""Asks a provider for its public keys."""

import warnings
from contextlib import suppress
from typing import Any, TypeVar

import httpx
import msgspec
import trio
from joserfc.errors import JoseError, SecurityWarning
from joserfc.jwk import JWKRegistry, Key

from tocsin.http.access.oidc.settings import OidcSettings
from tocsin.wire.authorities import trusting_context
from tocsin.wire.loopback import is_loopback
from tocsin.wire.proxies import proxy_for

_Document = TypeVar("_Document")

_FETCH_SECONDS = 10
_DOCUMENT_BYTES = 1024 * 1024
_MOST_KEYS = 100
_ASYMMETRIC = ("RSA", "EC", "OKP")


class FetchError(Exception):
    """It reads as one line for the operator."""


class _Configuration(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


def provider_client(settings: OidcSettings) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        verify=trusting_context(),
        proxy=proxy_for(settings.issuer),
        trust_env=False,
        timeout=None,
        headers={"accept": "application/json", "accept-encoding": "identity"},
    )


async def fetch_keys(http: httpx.AsyncClient, settings: OidcSettings) -> list[Key]:
    with trio.move_on_after(_FETCH_SECONDS):
        found = await _get(
            http, f"{settings.name}/.well-known/openid-configuration", _Configuration
        )
        if not settings.is_issuer(found.issuer):
            raise FetchError(f"it calls itself {found.issuer[:200]}; give that as --oidc-issuer")
        if not _is_protected(found.jwks_uri, settings):
            raise FetchError("its jwks_uri is not an https:// URL")
        published = (await _get(http, found.jwks_uri, _KeySet)).keys
        if len(published) > _MOST_KEYS:
            raise FetchError(f"it has over {_MOST_KEYS} keys")
        return [key for each in published if (key := _signing_key(each))]
    raise FetchError(f"no answer in {_FETCH_SECONDS} s")


def _is_protected(url: str, settings: OidcSettings) -> bool:
    with suppress(ValueError):
        return url.startswith("https://") or (settings.on_loopback and is_loopback(url))
    return False


async def _get(http: httpx.AsyncClient, url: str, type: type[_Document]) -> _Document:
    body, shown = bytearray(), url.partition("?")[0][:200]
    try:
        async with http.stream("GET", url) as response:
            if response.status_code != 200:
                raise FetchError(f"{shown} answered {response.status_code}")
            async for piece in response.aiter_raw():
                body += piece
                if len(body) > _DOCUMENT_BYTES:
                    raise FetchError(f"{shown} is over {_DOCUMENT_BYTES} bytes")
        return msgspec.json.decode(body, type=type)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, OverflowError) as error:
        raise FetchError(f"{shown}: {_first_words(error)}") from None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise FetchError(f"{shown} is not the expected JSON: {error}") from None


def _first_words(error: BaseException) -> str:
    """On Trio, a refused certificate arrives wrapped in errors that say nothing."""
    cause = error.__cause__ or error.__context__
    return str(error) or (_first_words(cause) if cause else type(error).__name__)


def _signing_key(published: dict[str, Any]) -> Key | None:
    """None for a key that is symmetric, weak, malformed or for encryption; the rest still count."""
    if published.get("kty") not in _ASYMMETRIC or published.get("use", "sig") != "sig":
        return None
    with (
        suppress(JoseError, SecurityWarning, ValueError, TypeError, KeyError),
        warnings.catch_warnings(action="error", category=SecurityWarning),
    ):
        return JWKRegistry.import_key(published)
    return None
