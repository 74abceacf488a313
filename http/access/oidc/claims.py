"""What a token's claims say of its holder, in the shapes that providers give them."""

from collections.abc import Mapping
from typing import Any

from tocsin.actors.refusals import Unauthenticated
from tocsin.actors.runtime.clock import MINUTE, SECOND
from tocsin.http.access.gate import expired_token
from tocsin.http.access.oidc.settings import OidcSettings
from tocsin.http.access.records import PERMISSIONS

Claims = Mapping[str, Any]

_LONGEST_SUBJECT = 255  # as OpenID Connect has it
_LAST_SECOND = 2**40
# The provider's clock may be ahead of ours, and its newest tokens must work.
_EARLY_MS = MINUTE


def invalid(cause: str) -> Unauthenticated:
    return Unauthenticated("token_invalid", cause)


def check_claims(claims: Claims, settings: OidcSettings, now: int) -> int:
    """Refuse a token that is not for this server at this time; else return when it expires."""
    if not settings.is_issuer(claims.get("iss")):
        raise invalid("the token's iss is not this server's --oidc-issuer")
    audience = claims.get("aud")
    if settings.audience not in (audience if isinstance(audience, list) else [audience]):
        raise invalid("the token's aud lacks this server's --oidc-audience")
    subject = claims.get("sub")
    if not (isinstance(subject, str) and 1 <= len(subject) <= _LONGEST_SUBJECT):
        raise invalid(f"the token needs a sub of 1 to {_LONGEST_SUBJECT} characters")
    expires_at = _time(claims, "exp")
    if now >= expires_at:
        raise expired_token()
    if "nbf" in claims and now + _EARLY_MS < _time(claims, "nbf"):
        raise invalid("the token's nbf is in the future; check both clocks")
    return expires_at


def _time(claims: Claims, name: str) -> int:
    seconds: Any = claims.get(name)
    if type(seconds) not in (int, float) or not 0 <= seconds < _LAST_SECOND:
        raise invalid(f"the token needs an {name} in Unix seconds")
    return int(seconds * SECOND)


def read_permissions(claims: Claims, settings: OidcSettings) -> dict[str, frozenset[str]]:
    """By organization; one where the holder lacks `eventcanon.access` is left out."""
    granted = _find(claims, settings.permissions_claim)
    if isinstance(granted, dict):
        words = {org: _words(each) for org, each in granted.items() if settings.org in (None, org)}
    else:
        orgs = [settings.org] if settings.org else _names(_find(claims, settings.org_claim))
        words = dict.fromkeys(orgs, _words(granted))
    return {org: held.intersection(PERMISSIONS) for org, held in words.items() if "access" in held}


def _find(claims: Any, name: str) -> Any:
    """A dot leads into an object, unless it is part of a name, as in a URL."""
    if not isinstance(claims, dict):
        return None
    if name in claims:
        return claims[name]
    for outer, inner in claims.items():
        if name.startswith(f"{outer}.") and (found := _find(inner, name[len(outer) + 1 :])):
            return found
    return None


def _names(claim: Any) -> list[str]:
    """One value, a list's items or an object's keys."""
    values = claim if isinstance(claim, list | dict) else [claim]
    return [str(value) for value in values if type(value) in (str, int)]


def _words(claim: Any) -> frozenset[str]:
    """Only a lone string is split: a list's item, such as a role "no access", is one name."""
    if isinstance(claim, str):
        claim = claim.replace(",", " ").split()
    names = _names(claim) if isinstance(claim, list) else []
    return frozenset(name.removeprefix("eventcanon.") for name in names)
