"""The grant actor."""

import secrets
from typing import assert_never, final

from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.access.credentials import Credentials, Revoke
from tocsin.actors.access.revocations import Revocations
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import Decision, Event, Tell, Value, discard


def new_grant_id() -> bytes:
    return f"grant_{secrets.token_hex(8)}".encode()


class Grant(Value, frozen=True):
    """Opens one of the owner's sources, or one resource of it, to another organization."""

    owner: str
    to: str
    source: str
    resource: str | None
    allow: tuple[str, ...]

    def __str__(self) -> str:
        opened = self.source if self.resource is None else f"{self.source}/{self.resource}"
        return f"{self.to} may {','.join(self.allow) or 'access'} in {opened}"


@final
class Give(Value, frozen=True):
    """Sent to an unused id. The reply is that id, or the id of an equal grant that exists."""

    by: Author
    grant: Grant


class Given(Event, frozen=True, tag="grant.given"):
    grant: Grant


class Removed(Event, frozen=True, tag="grant.removed"):
    pass


class Grants(Credentials[Grant, Give | Revoke]):
    """The id is the one that operators see."""

    name = "grant"
    events = (Given, Removed)
    state_type = Grant

    def __init__(self, clock: Clock, audit: Audit, revocations: Revocations) -> None:
        super().__init__(clock, audit, revocations)
        self._alike: dict[Grant, set[bytes]] = {}

    def decide(self, id: bytes, state: Grant | None, message: Give | Revoke, now: int) -> Decision:
        match message:
            case Give(by, grant):
                # Two alike would leave the door open after one of them has been removed.
                if alike := self._alike.get(grant):
                    return (), min(alike)
                self._check_room()
                noted = self._note(by, "grant.created", id, grant)
                return (Given(grant), *self._followed(id, None, grant), *noted), id
            case Revoke(by):
                if state is None:
                    raise self.not_found()
                noted = self._note(by, "grant.revoked", id, state)
                return (Removed(), *self._ended(id, state, id.decode()), *noted), None
            case _:
                assert_never(message)

    def _note(self, by: Author, action: str, id: bytes, grant: Grant) -> tuple[Tell, ...]:
        return self._audit.note(by, action, grant.owner, id.decode(), str(grant))

    def evolve(self, state: Grant | None, change: Given | Removed) -> Grant | None:
        return change.grant if isinstance(change, Given) else None

    def index(self, id: bytes, old: Grant | None, new: Grant | None) -> None:
        if old is not None:
            discard(self._alike, old, id)
        if new is not None:
            self._alike.setdefault(new, set()).add(id)
