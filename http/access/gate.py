"""The checks that every protected operation begins with, in their order."""

import math
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import trio

from tocsin.actors.access.audit import Author
from tocsin.actors.access.grants import Grant
from tocsin.actors.access.tokens import Token, Used, hash_token
from tocsin.actors.assembly import Actors
from tocsin.actors.notifications.names import RESERVED_SOURCE, AnyScope, Owner
from tocsin.actors.refusals import Forbidden, Invalid, Refusal, Unauthenticated, Unavailable
from tocsin.actors.runtime.clock import HOUR, MINUTE, SECOND, Clock
from tocsin.actors.runtime.system import Awaited

ORGANIZATION_HEADER = b"x-eventcanon-organization"
# Fixed, unlike the issuer that events name: changing a setting must not orphan subscriptions.
LOCAL_ISSUER = "local"
DIRECTORY_ISSUER = "(directory)"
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
    token_id: str | None = None
    credential: bytes = b""  # what it stands on: its token's hash, or the key that signed its JWT
    ended: Callable[[], Refusal] | None = None  # what its requests get from now on

    @property
    def author(self) -> Author:
        return Author(self.issuer, self.subject, self.token_id)

    @cached_property
    def sender(self) -> Hashable:
        """Whose share its requests take. Two organizations may well name a subject alike."""
        return self.issuer, self.subject, frozenset(self.permissions)

    def check_valid(self, clock: Clock) -> None:
        if self.ended:
            raise self.ended()
        if self.expires_at is not math.inf and clock.wall() >= self.expires_at:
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
        if self.principal.sources:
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
        self.principal.check_valid(self.gate.clock)
        self.check_scope(scope, "subscribe")


class Vouched(dict[bytes, bytes]):
    """The headers of a request from the data directory's owner, who needs no token."""

    def __init__(self, user: str, headers: Headers) -> None:
        super().__init__(headers)
        self.principal = Principal(DIRECTORY_ISSUER, user, {"": frozenset({"admin"})})


class JwtVerifier(Protocol):
    def __call__(self, text: bytes) -> Principal:
        """May raise Postponed, and so then may every check that takes headers."""

    def recall(self, owner: Owner, credential: bytes, permission: str) -> Principal:
        """Stands for the holder of a JWT that had the permission, as long as its key stands."""


class Gate:
    """It goes by the tokens and grants that are durable, and so keeps lookups of its own."""

    def __init__(self, actors: Actors, verify_jwt: JwtVerifier | None = None) -> None:
        self.clock = actors.runtime.clock
        self.grants_removed = 0
        self._actors, self._verify_jwt = actors, verify_jwt
        self._by_hash: dict[bytes, Principal] = {}
        self._grants: dict[str, dict[tuple[str, str, str | None], list[Grant]]] = {}
        self._members: dict[tuple[bytes | None, bytes | None], Member] = {}
        actors.tokens.followers.append(self.token_changed)
        actors.grants.followers.append(self._grant_changed)

    def load(self) -> None:
        """Start from the actors' states, at a moment when all of them are durable."""
        self._by_hash = {hash: _principal(hash, it) for hash, it in self._actors.tokens.all()}
        self._grants, self._members = {}, {}
        for id, grant in self._actors.grants.all():
            self._grant_changed(id, None, grant)

    def token_changed(self, hash: bytes, old: Token | None, new: Token | None) -> None:
        if old is not None:
            # Parked polls still hold the principal.
            self._by_hash.pop(hash).ended = _unknown_token if new is None else _changed_token
            self._members.clear()
            self._actors.runtime.wake_parked()
        if new is not None:
            self._by_hash.setdefault(hash, _principal(hash, new))

    def _grant_changed(self, _id: bytes, old: Grant | None, new: Grant | None) -> None:
        if new is not None:
            granted = self._grants.setdefault(new.to, {})
            granted.setdefault((new.owner, new.source, new.resource), []).append(new)
        elif old is not None:
            granted, opened = self._grants[old.to], (old.owner, old.source, old.resource)
            granted[opened].remove(old)
            if not granted[opened]:
                del granted[opened]
            if not granted:
                del self._grants[old.to]
            self.grants_removed += 1
            self._actors.runtime.wake_parked()

    async def notice_each_hours_use(self) -> None:
        """Use is noted only when a token is looked up, which spares the hot routes a clock."""
        while True:
            await trio.sleep(min(HOUR - self.clock.wall() % HOUR, MINUTE) / SECOND)
            self._members.clear()

    def _note_use(self, hash: bytes) -> None:
        tokens, hour = self._actors.tokens, self.clock.wall() // HOUR * HOUR
        if (token := tokens.get(hash)) and token.used_at != hour:
            with suppress(Unavailable):
                self._actors.runtime.send(tokens, hash, Used(hour), Awaited())

    def grants_for(self, organization: str, scope: AnyScope) -> list[Grant]:
        granted = self._grants.get(organization, {})
        source = scope.owner_organization, scope.source
        return granted.get((*source, None), []) + granted.get((*source, scope.resource), [])

    def grantors_of(self, organization: str) -> set[str]:
        return {owner for owner, _, _ in self._grants.get(organization, ())}

    def identify(self, headers: Headers) -> Principal:
        if type(headers) is Vouched:
            return headers.principal
        scheme, _, text = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not (text := text.strip()):
            raise Unauthenticated("token_missing", "send the header Authorization: Bearer TOKEN")
        principal = self._by_hash.get(hash := hash_token(text))
        if principal is None:
            if self._verify_jwt is None or text.count(b".") != 2:
                raise _unknown_token()
            principal = self._verify_jwt(text)
        principal.check_valid(self.clock)
        self._note_use(hash)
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
            member.principal.check_valid(self.clock)
        if permission not in member.permissions and member.permissions.isdisjoint(or_else):
            raise _missing(permission)
        return member

    def admit_again(self, owner: Owner, credential: bytes, permission: str) -> Member:
        """An earlier caller, if its token would still be admitted."""
        principal = self._by_hash.get(credential)
        if principal is None:
            if self._verify_jwt is None or owner.issuer == LOCAL_ISSUER:
                raise _unknown_token()
            principal = self._verify_jwt.recall(owner, credential, permission)
        member = self._member(principal, owner.organization.encode())
        if permission not in member.permissions:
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


def _principal(hash: bytes, token: Token) -> Principal:
    terms = token.terms
    return Principal(
        LOCAL_ISSUER,
        terms.subject,
        {terms.organization: frozenset(terms.permissions)},
        frozenset(terms.sources),
        math.inf if terms.expires_at is None else terms.expires_at,
        token.id,
        hash,
    )


def _missing(permission: str) -> Forbidden:
    return Forbidden("permission_missing", f"use a token that allows {permission}")


def expired_token() -> Unauthenticated:
    return Unauthenticated("token_expired", "the token has expired; get a new one")


def _changed_token() -> Unavailable:
    return Unavailable("token_changed", "what the token allows has just changed; try again")


def _unknown_token() -> Unauthenticated:
    return Unauthenticated("token_invalid", "the token is unknown or revoked; get a new one")
