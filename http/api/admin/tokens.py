"""Making, listing and revoking tokens."""

from tocsin.actors.access.credentials import Revoke
from tocsin.actors.access.tokens import Issue, Terms, Token, hash_token, new_token
from tocsin.actors.refusals import Invalid
from tocsin.actors.runtime.clock import SECOND
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.admin.operator import ADMIN, ID, ORGANIZATION
from tocsin.http.decoding import JsonBody, query_of
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_CREATED, JSON_OK, NO_CONTENT, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import admin as wire
from tocsin.wire.durations import to_seconds
from tocsin.wire.times import YEAR_10_000, format_optional_time, format_time, read_time

ROUTES = Routes()

_TERMS = JsonBody(wire.TokenTerms)


@ROUTES.add(
    "POST /v1/admin/tokens",
    "createToken",
    ADMIN,
    body=_TERMS,
    replies={
        201: doc.json(wire.NewToken, "Only its hash is kept, so it cannot be shown again."),
        429: doc.error("The server has as many tokens as it can have."),
    },
)
async def create(api: Api, request: Request, operator: Principal) -> Response:
    """Make a token."""
    body, runtime = _TERMS.of(request), api.actors.runtime
    now, text = runtime.clock.wall(), new_token()
    issue = Issue(operator.author, terms_of(body, _expiry(body.expires, now)), now)
    token = await runtime.ask(api.actors.tokens, hash_token(text.encode()), issue)
    return JSON_CREATED, encode_json(wire.NewToken(token.id, text))


def terms_of(body: wire.TokenTerms, expires_at: int | None) -> Terms:
    permissions, sources = wire.in_order(body.permissions), tuple(sorted({*(body.sources or ())}))
    return Terms(body.subject, body.organization, permissions, sources, expires_at)


def _expiry(expires: str | float | None, now: int) -> int | None:
    if expires is None:
        return None
    try:
        at = now + round(to_seconds(expires) * SECOND)
    except (ValueError, OverflowError):
        at = expiry_time(expires, otherwise=", or a duration such as 90d")
    else:
        # Taken for seconds, a Unix time would let the token live for over fifty years.
        if at > 2 * now and not str(expires).strip()[-1].isalpha():
            raise Invalid("expiry_invalid", "expires looks like a Unix time; write a date, or 90d")
    if not now < at < YEAR_10_000:
        raise Invalid("expiry_invalid", "expires must be in the future, and before the year 10000")
    return at


def expiry_time(expires: str | float, otherwise: str = "") -> int:
    try:
        return read_time("expires", str(expires))
    except ValueError as error:
        raise Invalid("expiry_invalid", f"{error}{otherwise}") from None


@ROUTES.add(
    "GET /v1/admin/tokens",
    "listTokens",
    ADMIN,
    parameters=[ORGANIZATION],
    replies={200: doc.json(wire.Tokens, "The oldest first.")},
)
async def list_tokens(api: Api, request: Request, operator: Principal) -> Response:
    """List the tokens, without their secrets."""
    wanted = query_of(request).get("organization")
    tokens = [token for _, token in await api.actors.runtime.read(api.actors.tokens.all)]
    tokens.sort(key=lambda token: (token.created_at, token.id))
    shown = [_view(token) for token in tokens if wanted in (None, token.terms.organization)]
    return JSON_OK, encode_json(wire.Tokens(shown))


def _view(token: Token) -> wire.Token:
    terms = token.terms
    return wire.Token(
        token.id,
        terms.subject,
        terms.organization,
        terms.permissions,
        terms.sources,
        format_time(token.created_at),
        format_optional_time(terms.expires_at),
        format_optional_time(token.used_at),
    )


@ROUTES.add(
    "DELETE /v1/admin/tokens/<id>",
    "revokeToken",
    ADMIN,
    parameters=[ID],
    replies={204: doc.Reply("Revoked."), 404: doc.error("No token has this id.")},
)
async def revoke(api: Api, request: Request, operator: Principal) -> Response:
    """Revoke a token.

    It stops working at once, in polls that are waiting too.
    """
    runtime, tokens = api.actors.runtime, api.actors.tokens
    hash = await runtime.read(lambda: tokens.hash_of(request.values[0].decode()))
    await runtime.ask(tokens, hash, Revoke(operator.author))
    return NO_CONTENT
