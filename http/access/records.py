"""Tokens and grants, as they are stored."""

import hashlib
import secrets
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from tocsin.persistence.register import Register

ACCESS_FILE = "access"
PERMISSIONS = ("publish", "subscribe", "inspect", "watch", "metrics")
GRANTABLE = ("publish", "subscribe")
MOST_RECORDS = 100_000  # of each


class Token(Struct, frozen=True):
    id: str
    hash: str
    subject: str
    organization: str
    allow: tuple[str, ...]
    sources: tuple[str, ...]  # none means all
    created_at: int
    expires_at: int | None


class Grant(Struct, frozen=True):
    """Opens one of the owner's sources, or one resource of it, to another organization."""

    id: str
    owner: str
    to: str
    source: str
    resource: str | None
    allow: tuple[str, ...]


class AccessRecords(Struct):
    tokens: list[Token] = []
    grants: list[Grant] = []
    admin_issued: bool = False

    def issue(
        self,
        subject: str,
        organization: str,
        allow: Iterable[str],
        now: int,
        sources: Iterable[str] = (),
        expires_at: int | None = None,
    ) -> str:
        """Add a token, and return the only copy of its text."""
        text = f"tocsin_{secrets.token_urlsafe(32)}"
        id, hash = f"tok_{secrets.token_hex(6)}", hash_token(text.encode())
        self.tokens.append(
            Token(id, hash, subject, organization, tuple(allow), tuple(sources), now, expires_at)
        )
        return text


def hash_token(text: bytes) -> str:
    """A token is 256 random bits, which a fast hash protects as well as a slow one."""
    return hashlib.sha256(text).hexdigest()


def access_register(directory: Path) -> Register[AccessRecords]:
    return Register(directory, ACCESS_FILE, AccessRecords)
