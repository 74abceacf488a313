"""What tokens and grants have in common: they are listed, bounded, audited and revoked alike."""

from collections.abc import Callable
from functools import partial
from typing import final

from tocsin.actors.access.audit import Audit, Author
from tocsin.actors.access.revocations import Revocation, Revocations
from tocsin.actors.refusals import NotFound, TooMany
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.kind import AfterCommit, Effect, Kind, Message, State, Tell, Value

MOST_CREDENTIALS = 100_000  # tokens, and as many grants


@final
class Revoke(Value, frozen=True):
    by: Author


class Credentials(Kind[State, Message]):
    """Their times are the system clock's, which is the one that people set expiry by."""

    def __init__(self, clock: Clock, audit: Audit, revocations: Revocations) -> None:
        super().__init__()
        # Each is told an actor's id, old state and new state, once the change is durable.
        self.followers: list[Callable[[bytes, State | None, State | None], None]] = []
        self._clock, self._audit, self._revocations = clock, audit, revocations

    def all(self) -> list[tuple[bytes, State]]:
        return [actor for table in self.tables for actor in table.items()]

    def not_found(self) -> NotFound:
        name = self.name
        return NotFound(f"{name}_not_found", f"no {name} has that id; see `tocsin {name} list`")

    def _check_room(self) -> None:
        if self.count() >= MOST_CREDENTIALS:
            raise TooMany(
                f"{self.name}_limit", f"the limit is {MOST_CREDENTIALS} {self.name}s; remove some"
            )

    def replicated(self, id: bytes, old: State | None, new: State | None) -> None:
        for follow in self.followers:
            follow(id, old, new)

    def _followed(self, id: bytes, old: State | None, new: State | None) -> list[Effect]:
        return [AfterCommit(partial(follow, id, old, new)) for follow in self.followers]

    def _ended(self, id: bytes, old: State, name: str) -> list[Effect]:
        remembered = Tell(self._revocations, id, Revocation(name, self._clock.wall()))
        return [remembered, *self._followed(id, old, None)]
