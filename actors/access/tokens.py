"""The token actor. Only a token's hash is ever stored."""

import hashlib
import secrets
from typing import assert_never, final

from msgspec.structs import replace

from tocsin.actors.access.audit import Author
from tocsin.actors.access.credentials import Credentials, Revoke
from tocsin.actors.refusals import Conflict
from tocsin.actors.runtime.kind import NOTHING, Decision, Event, Value
from tocsin.wire.times import format_time


def new_token() -> str:
    return f"tocsin_{secrets.token_urlsafe(32)}"


def hash_token(text: bytes) -> bytes:
    """A token is 256 random bits, which a fast hash protects as well as a slow one."""
    return hashlib.sha256(text).digest()


class Terms(Value, frozen=True):
    """Who holds a token, and what it allows."""

    subject: str
    organization: str
    permissions: tuple[str, ...]
    sources: tuple[str, ...] = ()  # none means all
    expires_at: int | None = None

    def __str__(self) -> str:
        text = f"{self.subject} may {','.join(self.permissions) or 'access'}"
        if self.sources:
            text += f" in {','.join(self.sources)}"
        return text if self.expires_at is None else f"{text} until {format_time(self.expires_at)}"


class Token(Value, frozen=True):
    id: str
    terms: Terms
    created_at: int
    used_at: int | None = None  # the start of the hour


@final
class Issue(Value, frozen=True):
    """Make the token, or give it these terms if it exists. The reply is the token."""

    by: Author
    terms: Terms
    at: int


@final
class Used(Event, frozen=True, tag="token.used"):
    """Both the message and the event."""

    hour: int


class Issued(Event, frozen=True, tag="token.issued"):
    token: Token


class Revoked(Event, frozen=True, tag="token.revoked"):
    pass


class Tokens(Credentials[Token, Issue | Revoke | Used]):
    """The id is the token's hash."""

    name = "token"
    events = (Issued, Used, Revoked)
    state_type = Token

    def hash_of(self, id: str) -> bytes:
        for hash, token in self.all():
            if token.id == id:
                return hash
        raise self.not_found()

    def decide(
        self, id: bytes, state: Token | None, message: Issue | Revoke | Used, now: int
    ) -> Decision:
        match message:
            case Issue():
                return self._issue(id, state, message)
            case Used(hour):
                return NOTHING if state is None or state.used_at == hour else ((message,), None)
            case Revoke(by):
                if state is None:
                    raise self.not_found()
                terms = state.terms
                noted = self._audit.note(
                    by, "token.revoked", terms.organization, state.id, str(terms)
                )
                return (Revoked(), *self._ended(id, state, state.id), *noted), None
            case _:
                assert_never(message)

    def _issue(self, hash: bytes, old: Token | None, issue: Issue) -> Decision:
        terms = issue.terms
        if old is None:
            if self._revocations.get(hash):
                raise Conflict("token_revoked", "this token was revoked for good; make a new one")
            self._check_room()
            new = Token(f"tok_{hash_token(hash)[:8].hex()}", terms, issue.at)
            action, detail = "token.created", str(terms)
        elif old.terms != terms:
            new = replace(old, terms=terms)
            action, detail = "token.changed", f"{old.terms} -> {terms}"
            if old.terms.organization != terms.organization:
                detail += f"; it was of {old.terms.organization}"
        else:
            return (), old
        noted = self._audit.note(issue.by, action, terms.organization, new.id, detail)
        return (Issued(new), *self._followed(hash, old, new), *noted), new

    def evolve(self, state: Token | None, change: Issued | Used | Revoked) -> Token | None:
        if isinstance(change, Issued):
            return change.token
        return replace(state, used_at=change.hour) if state and isinstance(change, Used) else None
