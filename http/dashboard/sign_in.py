"""The routes by which the dashboard signs in at the OIDC provider."""

from typing import TYPE_CHECKING

from tocsin.actors.refusals import NotFound
from tocsin.http import description as doc
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, NO_CONTENT, Response, encode_json
from tocsin.http.routing import PUBLIC, Routes
from tocsin.wire import sign_in as wire

if TYPE_CHECKING:
    from tocsin.http.access.oidc.sign_in import SignIn

ROUTES = Routes()

_CODE, _REFRESH_TOKEN = JsonBody(wire.AuthorizationCode), JsonBody(wire.RefreshToken)
_FAULTS = {
    404: doc.error("The server has no `--oidc-client-id`."),
    503: doc.error("The provider cannot be reached."),
}
_TOKENS = {
    200: doc.json(wire.ProviderTokens, "The provider's tokens."),
    400: doc.error("The body is malformed, or the provider refused it."),
    **_FAULTS,
}


@ROUTES.add(
    "GET /v1/sign-in",
    "getSignIn",
    PUBLIC,
    replies={200: doc.json(wire.SignInOffer, "The provider, if there is one.")},
    own=True,
)
async def offer(api: Api, request: Request) -> Response:
    """Say whether people can sign in at a provider."""
    return JSON_OK, encode_json(wire.SignInOffer(api.sign_in.provider if api.sign_in else None))


@ROUTES.add(
    "GET /v1/sign-in/authorization",
    "getAuthorization",
    PUBLIC,
    replies={200: doc.json(wire.Authorization, "Where to send the browser."), **_FAULTS},
    own=True,
)
async def authorization(api: Api, request: Request) -> Response:
    """Find the provider's sign-in page."""
    return JSON_OK, encode_json(await _sign_in(api).authorization())


@ROUTES.add("POST /v1/sign-in/code", "redeemCode", PUBLIC, body=_CODE, replies=_TOKENS, own=True)
async def redeem(api: Api, request: Request) -> Response:
    """Trade the provider's authorization code for tokens."""
    code = _CODE.of(request)
    return JSON_OK, encode_json(await _sign_in(api).tokens(code))


@ROUTES.add(
    "POST /v1/sign-in/renewal",
    "renewSignIn",
    PUBLIC,
    body=_REFRESH_TOKEN,
    replies=_TOKENS,
    own=True,
)
async def renew(api: Api, request: Request) -> Response:
    """Trade a refresh token for new tokens."""
    token = _REFRESH_TOKEN.of(request)
    return JSON_OK, encode_json(await _sign_in(api).tokens(token))


@ROUTES.add(
    "POST /v1/sign-in/revocation",
    "revokeSignIn",
    PUBLIC,
    body=_REFRESH_TOKEN,
    replies={204: doc.Reply("Revoked, if the provider offers that."), **_FAULTS},
    own=True,
)
async def revoke(api: Api, request: Request) -> Response:
    """Have the provider revoke a refresh token."""
    token = _REFRESH_TOKEN.of(request)
    await _sign_in(api).revoke(token)
    return NO_CONTENT


def _sign_in(api: Api) -> "SignIn":
    if api.sign_in is None:
        raise NotFound("no_sign_in", "this server has no --oidc-client-id; sign in with a token")
    return api.sign_in
