"""The coverage actor: from where on the idempotency records tell of all that the stream held."""

from typing import assert_never, final

from tocsin.actors.runtime.kind import NOTHING, Decision, Event, Kind, Value

ID = b"coverage"
_SEQUENCES = 2**44  # more than any stream gets to


class Covered(Event, frozen=True, tag="coverage.covered"):
    """Both the event and the state.

    A stream that is replaced or rolled back uses its sequences again. So records have positions,
    which never repeat: a message's position is `origin` plus its sequence.
    """

    origin: int
    after: int  # every publication past this position has its record


@final
class Restarted(Value, frozen=True):
    """A stream is about to be read from its start."""


@final
class Missed(Value, frozen=True):
    """The message with this sequence was not taken in, nor perhaps some before it."""

    sequence: int


@final
class Forgotten(Value, frozen=True):
    """The record with this position is gone."""

    position: int


Message = Restarted | Missed | Forgotten
_WHOLE = Covered(0, 0)


class Coverage(Kind[Covered, Message]):
    name = "coverage"
    events = (Covered,)
    state_type = Covered

    def current(self) -> Covered:
        return self.get(ID) or _WHOLE

    def decide(self, id: bytes, state: Covered | None, message: Message, now: int) -> Decision:
        state = state or _WHOLE
        origin = state.origin
        match message:
            case Restarted():
                origin = after = origin + _SEQUENCES
            case Missed(sequence):
                after = origin + sequence
            case Forgotten(position):
                after = position
            case _:
                assert_never(message)
        return ((Covered(origin, after),), None) if after > state.after else NOTHING

    def evolve(self, state: Covered | None, change: Covered) -> Covered:
        return change
