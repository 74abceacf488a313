"""The revocation actor: it remembers an ended token, grant or target, so that it stays ended."""

from tocsin.actors.runtime.kind import Decision, Event, Kind, Tell

MOST_REMEMBERED = 100_000  # then the oldest is forgotten


class Revocation(Event, frozen=True, tag="revocation.made"):
    """The message, the event and the state."""

    name: str  # the id by which operators knew it
    at: int  # by the system clock


class Forgotten(Event, frozen=True, tag="revocation.forgotten"):
    """Both the message and the event."""


class Revocations(Kind[Revocation, Revocation | Forgotten]):
    """The id is that of the actor that was ended."""

    name = "revocation"
    events = (Revocation, Forgotten)
    state_type = Revocation

    def decide(
        self, id: bytes, state: Revocation | None, message: Revocation | Forgotten, now: int
    ) -> Decision:
        if isinstance(message, Forgotten) or self.count() < MOST_REMEMBERED:
            return (message,), None
        _, oldest = min((it.at, id) for table in self.tables for id, it in table.items())
        return (Tell(self, oldest, Forgotten()), message), None

    def evolve(self, state: Revocation | None, change: Revocation | Forgotten) -> Revocation | None:
        return change if isinstance(change, Revocation) else None
