"""The revocation actor: it remembers a token or grant that was ended, so that it stays ended."""

from typing import assert_never, final

from tocsin.actors.runtime.kind import Decision, Event, Kind, Tell, Value

MOST_REMEMBERED = 100_000  # then the oldest is forgotten


@final
class Revocation(Event, frozen=True, tag="revocation.made"):
    """The message, the event and the state."""

    name: str  # the id by which operators knew it
    at: int  # by the system clock


@final
class Forget(Value, frozen=True):
    pass


class Forgotten(Event, frozen=True, tag="revocation.forgotten"):
    pass


class Revocations(Kind[Revocation, Revocation | Forget]):
    """The id is that of the token's or grant's own actor."""

    name = "revocation"
    events = (Revocation, Forgotten)
    state_type = Revocation

    def decide(
        self, id: bytes, state: Revocation | None, message: Revocation | Forget, now: int
    ) -> Decision:
        match message:
            case Revocation() if self.count() < MOST_REMEMBERED:
                return (message,), None
            case Revocation():
                _, oldest = min((it.at, id) for table in self.tables for id, it in table.items())
                return (Tell(self, oldest, Forget()), message), None
            case Forget():
                return (Forgotten(),), None
            case _:
                assert_never(message)

    def evolve(self, state: Revocation | None, change: Revocation | Forgotten) -> Revocation | None:
        return change if isinstance(change, Revocation) else None
