"""The checks that every protected operation begins with, in their order."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tocsin.actors.access.audit import Author
from tocsin.actors.notifications.names import RESERVED_SOURCE, AnyScope, Owner
from tocsin.actors.refusals import Forbidden, Invalid, Unauthenticated
from tocsin.actors.runtime.clock import Clock
from tocsin.http.access.records import AccessRecords, Grant, Token, hash_token

ORGANIZATION_HEADER = b"x-eventcanon-organization"
# Fixed, unlike the issuer that events name: changing a setting must not orphan subscriptions.
LOCAL_ISSUER = "local"
_MOST_CACHED = 16_384

Headers = Mapping[bytes, bytes]


@dataclass
class Principal:
    """The holder of a token."""

    issuer: str
    subject: str
    permissions: Mapping[str, frozenset[str]]  # by organization
    sources: frozenset[str] = frozenset()  # none means all
    expires_at: float = math.inf
    revoked: bool = False
    token_id: str | None = None

    @property
    def author(self) -> Author:
        return Author(self.issuer, self.subject, self.token_id)

    @cached_property
    def sender(self) -> Hashable:
        """Whose share its requests take. Two organizations may well name a subject alike."""
        return self.issuer, self.subject, frozenset(self.permissions)

    def check_valid(self, now: int) -> None:
        if self.revoked:
            raise _unknown_token()
        if now >= self.expires_at:
            raise expired_token()


@dataclass(frozen=True, slots=True)
class Member:
    """A principal, acting in the organization that it selected."""

    principal: Principal
    owner: Owner
    permissions: frozenset[str]
    gate: "Gate" = field(repr=False)

    @property
    def author(self) -> Author:
        return self.principal.author

    def may_use(self, source: str) -> bool:
        return not self.principal.sources or source in self.principal.sources

    def check_source(self, source: str) -> None:
        if not self.may_use(source):
            raise Forbidden("source_forbidden", "the token is limited to other sources")

    def check_scope(self, scope: AnyScope, permission: str) -> None:
        self.check_source(scope.source)
        if scope.source == RESERVED_SOURCE and permission == "publish":
            raise Forbidden("source_reserved", "only watches publish to tocsin; use another source")
        if scope.owner_organization != self.owner.organization and not any(
            permission in grant.allow
            for grant in self.gate.grants_for(self.owner.organization, scope)
        ):
            raise Forbidden(
                "scope_forbidden",
                "the scope's owner_organization is not exactly yours; correct it, or ask its"
                f" owner for a grant to {permission}",
            )

    def check_reading(self, scope: AnyScope, now: int) -> None:
        self.principal.check_valid(now)
        self.check_scope(scope, "subscribe")


class Gate:
    def __init__(
        self, clock: Clock, verify_jwt: Callable[[bytes], Principal] | None = None
    ) -> None:
        """`verify_jwt` may raise Postponed, and so then may every check that takes headers."""
        self._clock, self._verify_jwt = clock, verify_jwt
        self._by_hash: dict[str, Principal] = {}
        self._grants: dict[str, dict[tuple[str, str, str | None], list[Grant]]] = {}
        self._members: dict[tuple[bytes | None, bytes | None], Member] = {}

    def adopt(self, records: AccessRecords) -> None:
        known, self._by_hash = self._by_hash, {}
        for token in records.tokens:
            same = token.hash in known
            self._by_hash[token.hash] = known.pop(token.hash) if same else _principal(token)
        for principal in known.values():
            principal.revoked = True  # parked polls still hold it
        self._grants = {}
        for grant in records.grants:
            granted = self._grants.setdefault(grant.to, {})
            granted.setdefault((grant.owner, grant.source, grant.resource), []).append(grant)
        self._members.clear()

    def grants_for(self, organization: str, scope: AnyScope) -> list[Grant]:
        granted = self._grants.get(organization, {})
        source = scope.owner_organization, scope.source
        return granted.get((*source, None), []) + granted.get((*source, scope.resource), [])

    def grantors_of(self, organization: str) -> set[str]:
        return {owner for owner, _, _ in self._grants.get(organization, ())}

    def identify(self, headers: Headers) -> Principal:
        scheme, _, text = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not (text := text.strip()):
            raise Unauthenticated("token_missing", "send the header Authorization: Bearer TOKEN")
        principal = self._by_hash.get(hash_token(text))
        if principal is None:
            if self._verify_jwt is None or text.count(b".") != 2:
                raise _unknown_token()
            principal = self._verify_jwt(text)
        principal.check_valid(self._clock.now())
        return principal

    def admit_anywhere(self, headers: Headers, permission: str) -> Principal:
        """For what belongs to no organization: the permission may be held in any."""
        principal = self.identify(headers)
        if not any(permission in held for held in principal.permissions.values()):
            raise _missing(permission)
        return principal

    def admit(self, headers: Headers, permission: str, *or_else: str) -> Member:
        """The caller, if it holds one of the permissions in the organization that it names."""
        credentials = headers.get(b"authorization"), headers.get(ORGANIZATION_HEADER)
        member = self._members.get(credentials)
        if member is None:
            member = self._member(self.identify(headers), credentials[1])
            if len(self._members) >= _MOST_CACHED:
                self._members.clear()
            self._members[credentials] = member
        elif member.principal.expires_at is not math.inf:
            member.principal.check_valid(self._clock.now())
        if permission not in member.permissions and member.permissions.isdisjoint(or_else):
            raise _missing(permission)
        return member

    def _member(self, principal: Principal, header: bytes | None) -> Member:
        try:
            organization = (header or b"").decode()
        except UnicodeDecodeError:
            organization = ""
        if not 1 <= len(organization) <= 200 or "\n" in organization:
            raise Invalid(
                "organization_invalid",
                "send one X-EventCanon-Organization header, of 1 to 200 characters in UTF-8",
            )
        permissions = principal.permissions.get(organization)
        if permissions is None:
            raise Forbidden(
                "organization_forbidden",
                "the token is not for the organization that X-EventCanon-Organization names,"
                " or lacks eventcanon.access there",
            )
        owner = Owner(principal.issuer, principal.subject, organization)
        return Member(principal, owner, permissions, self)


def _principal(token: Token) -> Principal:
    return Principal(
        LOCAL_ISSUER,
        token.subject,
        {token.organization: frozenset(token.allow)},
        frozenset(token.sources),
        math.inf if token.expires_at is None else token.expires_at,
    )


def _missing(permission: str) -> Forbidden:
    return Forbidden("permission_missing", f"use a token that allows {permission}")


def expired_token() -> Unauthenticated:
    return Unauthenticated("token_expired", "the token has expired; get a new one")


def _unknown_token() -> Unauthenticated:
    return Unauthenticated("token_invalid", "the token is unknown or revoked; get a new one")
