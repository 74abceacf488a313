"""Asks a provider for its endpoints and public keys."""

import ssl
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

FETCH_SECONDS = 10
_DOCUMENT_BYTES = 1024 * 1024
_MOST_KEYS = 100
_ASYMMETRIC = ("RSA", "EC", "OKP")


class FetchError(Exception):
    """It reads as one line for the operator."""


class Configuration(msgspec.Struct):
    issuer: str
    jwks_uri: str
    authorization_endpoint: str | None = None
    token_endpoint: str | None = None
    revocation_endpoint: str | None = None
    response_modes_supported: tuple[str, ...] | None = None
    authorization_response_iss_parameter_supported: bool | None = None


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


def provider_client(settings: OidcSettings, tls: ssl.SSLContext | None = None) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        verify=tls or trusting_context(),
        proxy=proxy_for(settings.issuer),
        trust_env=False,
        timeout=None,
        headers={"accept": "application/json", "accept-encoding": "identity"},
    )


async def fetch_configuration(http: httpx.AsyncClient, settings: OidcSettings) -> Configuration:
    url = f"{settings.name}/.well-known/openid-configuration"
    found = await fetch_document(http, url, Configuration)
    if not settings.is_issuer(found.issuer):
        raise FetchError(f"it calls itself {found.issuer[:200]}; give that as --oidc-issuer")
    return found


async def fetch_keys(http: httpx.AsyncClient, settings: OidcSettings) -> list[Key]:
    with trio.move_on_after(FETCH_SECONDS):
        url = protected(await fetch_configuration(http, settings), "jwks_uri", settings)
        published = (await fetch_document(http, url, _KeySet)).keys
        if len(published) > _MOST_KEYS:
            raise FetchError(f"it has over {_MOST_KEYS} keys")
        return [key for each in published if (key := _signing_key(each))]
    raise FetchError(f"no answer in {FETCH_SECONDS} s")


def protected(found: Configuration, endpoint: str, settings: OidcSettings) -> str:
    """The endpoint's URL, if nobody on the way can read or change what goes there."""
    url: str = getattr(found, endpoint) or ""
    with suppress(ValueError):
        is_local = settings.on_loopback and url.startswith("http://") and is_loopback(url)
        if is_local or url.startswith("https://"):
            return url
    raise FetchError(f"its {endpoint} is not an https:// URL")


async def fetch_document(
    http: httpx.AsyncClient, url: str, type: type[_Document], form: dict[str, str] | None = None
) -> _Document:
    """With a `form`, it is a POST, and OAuth's refusals are documents too."""
    body, shown = bytearray(), url.partition("?")[0][:200]
    try:
        async with http.stream("POST" if form else "GET", url, data=form) as response:
            if response.status_code not in ((200, 400, 401, 403) if form else (200,)):
                raise FetchError(f"{shown} answered {response.status_code}")
            async for piece in response.aiter_raw():
                body += piece
                if len(body) > _DOCUMENT_BYTES:
                    raise FetchError(f"{shown} is over {_DOCUMENT_BYTES} bytes")
        return msgspec.json.decode(body, type=type, strict=False)  # some quote their numbers
    except (httpx.HTTPError, httpx.InvalidURL, OSError, OverflowError) as error:
        raise FetchError(f"{shown}: {_first_words(error)}") from None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise FetchError(f"{shown} is not the expected JSON: {error}") from None


def _first_words(error: BaseException) -> str:
    """The first message along the chain of causes. Trio wraps a TLS error in empty ones."""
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
