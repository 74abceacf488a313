"""The server's part in a sign-in: it carries the dashboard's requests to the provider.

So the page talks to no other origin, and the provider needs no CORS. Nothing of a sign-in is kept
here, so any member of a cluster can take any step.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import httpx
import msgspec
import trio

from tocsin.actors.refusals import Invalid, Unavailable
from tocsin.http.access.oidc.discovery import (
    FETCH_SECONDS,
    Configuration,
    FetchError,
    fetch_configuration,
    fetch_document,
    protected,
    provider_client,
)
from tocsin.http.access.oidc.settings import OidcSettings
from tocsin.wire import sign_in as wire
from tocsin.wire.authorities import trusting_context

MOST_UNDER_WAY = 32  # anybody can begin one, without a token
_CONFIGURATION_SECONDS = 300
_USUAL_MODES = ("query", "fragment")  # of a provider that lists none


class _Answer(msgspec.Struct):
    """From the token endpoint. The ID token is dropped: the access token says who signed in."""

    access_token: str = ""
    refresh_token: str | None = None
    expires_in: float = 60  # a provider need not say
    error: str = "no access token"
    error_description: str | None = None


class SignIn:
    def __init__(self, settings: OidcSettings) -> None:
        assert settings.client_id
        self.provider = urlsplit(settings.issuer).netloc
        self._settings, self._client = settings, {"client_id": settings.client_id}
        self._tls = trusting_context()  # slow to make
        self._known: Configuration | None = None
        self._known_until = 0.0
        self._under_way = 0

    async def authorization(self) -> wire.Authorization:
        async with self._provider() as (_, found):
            endpoint = protected(found, "authorization_endpoint", self._settings)
            query = {"scope": self._settings.scope}
            if "offline_access" in self._settings.scope.split():
                query["prompt"] = "consent"  # without it, OpenID Connect gives no refresh token
            if "fragment" in (found.response_modes_supported or _USUAL_MODES):
                query["response_mode"] = "fragment"  # which no proxy sees, and so none can log
            query |= dict(self._settings.parameters) | self._client | {"response_type": "code"}
            url = httpx.URL(endpoint).copy_merge_params({k: v for k, v in query.items() if v})
        names_issuer = bool(found.authorization_response_iss_parameter_supported)
        return wire.Authorization(str(url), found.issuer, names_issuer)

    async def tokens(
        self, grant: wire.AuthorizationCode | wire.RefreshToken
    ) -> wire.ProviderTokens:
        type = "refresh_token" if isinstance(grant, wire.RefreshToken) else "authorization_code"
        form = {"grant_type": type, **msgspec.structs.asdict(grant), **self._client}
        if resource := dict(self._settings.parameters).get("resource"):
            form["resource"] = resource
        async with self._provider() as (http, found):
            endpoint = protected(found, "token_endpoint", self._settings)
            answer = await fetch_document(http, endpoint, _Answer, form)
        if not answer.access_token:
            why = ": ".join(filter(None, (answer.error, answer.error_description)))
            raise Invalid("sign_in_refused", f"the provider refused ({why[:300]})")
        return wire.ProviderTokens(answer.access_token, answer.expires_in, answer.refresh_token)

    async def revoke(self, token: wire.RefreshToken) -> None:
        form = {"token": token.refresh_token, "token_type_hint": "refresh_token", **self._client}
        async with self._provider() as (http, found):
            if found.revocation_endpoint:
                endpoint = protected(found, "revocation_endpoint", self._settings)
                async with http.stream("POST", endpoint, data=form) as response:
                    if not response.is_success:
                        raise FetchError(f"its revocation_endpoint answered {response.status_code}")

    @asynccontextmanager
    async def _provider(self) -> AsyncIterator[tuple[httpx.AsyncClient, Configuration]]:
        """A client for each use, so that no cookie passes from one person to the next."""
        if self._under_way >= MOST_UNDER_WAY:
            raise _unavailable("too many sign-ins are under way")
        self._under_way += 1
        try:
            with trio.fail_after(FETCH_SECONDS):
                async with provider_client(self._settings, self._tls) as http:
                    if self._known is None or trio.current_time() >= self._known_until:
                        self._known = await fetch_configuration(http, self._settings)
                        self._known_until = trio.current_time() + _CONFIGURATION_SECONDS
                    yield http, self._known
        except trio.TooSlowError:
            raise _unavailable(f"no answer in {FETCH_SECONDS} s") from None
        except (FetchError, httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise _unavailable(str(error)) from None
        finally:
            self._under_way -= 1


def _unavailable(why: str) -> Unavailable:
    return Unavailable("issuer_unavailable", f"the sign-in provider cannot be used ({why})")
