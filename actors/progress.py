"""How far a leader has come with the requests that must not be carried out twice.

Each sender numbers them, and a request's number is committed no later than its changes. So when a
leader is lost, the next one can tell which unanswered requests have surely done nothing.
"""

from typing import assert_never, final

from tocsin.actors.runtime.clock import MINUTE
from tocsin.actors.runtime.kind import NOTHING, Decision, Event, Kind, Tick, Value

# Far longer than a request waits for a leader, also when two members' clocks disagree.
KEPT = 10 * MINUTE


@final
class Begin(Value, frozen=True):
    number: int
    in_this_commit: bool  # every request up to it has had its turn by the end of this commit


@final
class Reached(Event, frozen=True, tag="progress.reached"):
    """The event and the state."""

    begun: int  # no request with a higher number has changed anything
    done: int  # those up to here have had their turns
    at: int


class Forgotten(Event, frozen=True, tag="progress.forgotten"):
    pass


class Progress(Kind[Reached, Begin | Tick]):
    """The id is random, and stands for one connection between two members."""

    name = "progress"
    events = (Reached, Forgotten)
    state_type = Reached

    def decide(self, id: bytes, state: Reached | None, message: Begin | Tick, now: int) -> Decision:
        if type(message) is Begin:
            done = message.number if message.in_this_commit else state.done if state else 0
            return (Reached(message.number, done, now),), None
        if type(message) is Tick:
            return ((Forgotten(),), None) if state else NOTHING
        assert_never(message)

    def evolve(self, state: Reached | None, change: Reached | Forgotten) -> Reached | None:
        return change if type(change) is Reached else None

    def deadline(self, state: Reached) -> int:
        return state.at + KEPT
