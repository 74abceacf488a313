"""The JSON by which the dashboard signs in at an OIDC provider."""

from typing import Annotated

from msgspec import Meta

from tocsin.wire.notifications import Body

_Text = Annotated[str, Meta(min_length=1, max_length=16_384)]


class SignInOffer(Body, frozen=True):
    """`provider` is its host, or null if the only way in is a token."""

    provider: str | None


class Authorization(Body, frozen=True):
    """`url` still needs `redirect_uri`, `state` and the PKCE challenge.

    With `names_issuer`, the provider's answer must have an `iss`.
    """

    url: str
    issuer: str
    names_issuer: bool


class AuthorizationCode(Body, frozen=True):
    code: _Text
    code_verifier: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._~-]{43,128}\Z")]
    redirect_uri: _Text


class RefreshToken(Body, frozen=True):
    refresh_token: _Text


class ProviderTokens(Body, frozen=True):
    """`expires_in` is in seconds. After a renewal with no `refresh_token`, the old one stands."""

    access_token: str
    expires_in: float
    refresh_token: str | None
