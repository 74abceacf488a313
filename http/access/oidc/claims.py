"""What a token's claims say of its holder, in the shapes that providers give them."""

import re
from collections.abc import Mapping
from typing import Any

from tocsin.actors.refusals import Unauthenticated
from tocsin.actors.runtime.clock import MINUTE, SECOND
from tocsin.http.access.gate import expired_token
from tocsin.http.access.oidc.settings import OidcSettings
from tocsin.wire.admin import PERMISSIONS

Claims = Mapping[str, Any]

_LONGEST_SUBJECT = 255  # as OpenID Connect has it
_LAST_SECOND = 2**40
# The provider's clock may be ahead of ours, and its newest tokens must work.
_EARLY_MS = MINUTE
# A role called "admin" is common, and often a tenant's to hand out. Only a rule gives ours.
_CLAIMABLE = frozenset(PERMISSIONS) - {"admin"}

# The claims in which providers say what a token is for, and what they say there or in `typ`.
_USE_CLAIMS = ("typ", "token_use", "token_type", "tokenName", "type")
_FOR_ACCESS = {"at", "access", "bearer"}
_NOT_FOR_ACCESS = {"id", "refresh", "rt", "offline", "logout", "secevent"}
_USE = re.compile(r"(?:application/)?(.*?)(?:[-_ ]?token)?(?:\+jwt)?", re.DOTALL)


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


def check_use(header: Claims, claims: Claims) -> None:
    """An ID or refresh token is signed alike, but is shown to others and lives by other rules."""
    said = [header.get("typ"), *map(claims.get, _USE_CLAIMS)]
    uses = {
        use[1] for text in said if isinstance(text, str) and (use := _USE.fullmatch(text.lower()))
    }
    # Most ID tokens name no use, but have claims that OpenID Connect gives only to them.
    like_id_token = not claims.keys().isdisjoint(("at_hash", "c_hash", "s_hash")) or (
        "nonce" in claims and claims.keys().isdisjoint(("scope", "scp"))
    )
    if uses & _NOT_FOR_ACCESS or (like_id_token and not uses & _FOR_ACCESS):
        raise invalid("the token is an ID, refresh or logout token; send an access token")


def _time(claims: Claims, name: str) -> int:
    seconds: Any = claims.get(name)
    if type(seconds) not in (int, float) or not 0 <= seconds < _LAST_SECOND:
        raise invalid(f"the token needs an {name} in Unix seconds")
    return int(seconds * SECOND)


def read_rights(
    claims: Claims, settings: OidcSettings
) -> tuple[dict[str, frozenset[str]], frozenset[str]]:
    """The permissions by organization, and the sources that they are limited to, if any."""
    permissions, sources = (
        _claimed_permissions(claims, settings),
        _claimed_sources(claims, settings),
    )
    groups = _names(_find(claims, settings.groups_claim))
    rules = [rule for rule in settings.rules if rule.matches(claims["sub"], groups)]
    # One rule only: merged, the permissions of one would reach the sources of another.
    first = next((rule for rule in rules if rule.permissions & _CLAIMABLE), None)
    if first and not any(permissions.values()):
        permissions[first.organization] = first.permissions
        if first.sources:
            sources = first.sources if sources is None else first.sources & sources
    for rule in rules:
        if "admin" in rule.permissions:
            held = permissions.get(rule.organization, frozenset())
            permissions[rule.organization] = held | {"admin"}
    if sources is not None and not sources:
        raise invalid(f"the token's {settings.sources_claim} claim leaves it no source to use")
    return permissions, sources or frozenset()


def _claimed_sources(claims: Claims, settings: OidcSettings) -> frozenset[str] | None:
    """None if there is no such claim. One that can't be read must not stand for all sources."""
    claim = _find(claims, settings.sources_claim)
    return None if claim is None else _words(claim)


def _claimed_permissions(claims: Claims, settings: OidcSettings) -> dict[str, frozenset[str]]:
    """By organization; one where the holder lacks `eventcanon.access` is left out."""
    granted = _find(claims, settings.permissions_claim)
    if isinstance(granted, dict):
        words = {org: _words(each) for org, each in granted.items() if settings.org in (None, org)}
    else:
        orgs = [settings.org] if settings.org else _names(_find(claims, settings.org_claim))
        words = dict.fromkeys(orgs, _words(granted))
    return {org: held & _CLAIMABLE for org, held in words.items() if "access" in held}


def _find(claims: Any, name: str) -> Any:
    """A dot leads into an object, unless it is part of a name, as in a URL."""
    if not isinstance(claims, dict):
        return None
    if name in claims:
        return claims[name]
    for outer, inner in claims.items():
        found = _find(inner, name[len(outer) + 1 :]) if name.startswith(f"{outer}.") else None
        if found is not None:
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
