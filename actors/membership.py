"""Where a member's copy stands in its cluster's log. Each member writes its own: see `Replica`."""

from typing import Never, final

from tocsin.actors.runtime.kind import Event, Kind, Value
from tocsin.persistence.cluster.history import History

ID = b"cluster"


class Membership(Value, frozen=True):
    history: History
    led: bool


@final
class Joined(Event, frozen=True, tag="cluster.term"):
    history: History
    led: bool


@final
class Reached(Event, frozen=True, tag="cluster.reached"):
    commits: int


class Memberships(Kind[Membership, Never]):
    name = "cluster"
    events = (Joined, Reached)
    state_type = Membership

    def evolve(self, state: Membership | None, change: Joined | Reached) -> Membership | None:
        if type(change) is Joined:
            return Membership(change.history, change.led)
        if state is None or type(change) is not Reached:  # a repair has dropped the term's frame
            return state
        last = state.history.last
        return Membership(
            state.history.reaching(last.plus(change.commits - last.commits)), state.led
        )
