"""The checkpoint actor: how far the pump has come. It commits with the events that it covers."""

from typing import final

from tocsin.actors.runtime.kind import Decision, Event, Kind, Value

ID = b"pump"


class Checkpoint(Value, frozen=True):
    stream: str  # its identity
    # How many rollbacks of this stream are known. Every message carries its sender's count, so
    # a process that could not see a rollback learns of it from one that could.
    era: int = 0
    sequence: int = 0  # 0 is "from wherever the stream starts"
    digest: bytes = b""  # of the message at `sequence`: a rolled-back stream reuses sequences


@final
class Moved(Event, frozen=True, tag="pump.moved"):
    """Both the message and the event. None is for a directory that has left the broker."""

    to: Checkpoint | None


@final
class Read(Value, frozen=True):
    """The reply is the state, after any move that is still in the mailbox."""


class Checkpoints(Kind[Checkpoint, Moved | Read]):
    name = "checkpoint"
    events = (Moved,)
    state_type = Checkpoint

    def decide(
        self, id: bytes, state: Checkpoint | None, message: Moved | Read, now: int
    ) -> Decision:
        return ((message,), None) if isinstance(message, Moved) else ((), state)

    def evolve(self, state: Checkpoint | None, change: Moved) -> Checkpoint | None:
        return change.to
