"""Where a member's copy stands in its cluster's log. Each member writes its own: see `Replica`."""

from typing import Never, final

from tocsin.actors.runtime.kind import Event, Kind, Value
from tocsin.persistence.cluster.lineage import Lineage

ID = b"cluster"


class Membership(Value, frozen=True):
    lineage: Lineage
    led: bool


@final
class Joined(Event, frozen=True, tag="cluster.term"):
    lineage: Lineage
    led: bool


@final
class Advanced(Event, frozen=True, tag="cluster.reached"):
    commits: int


class Memberships(Kind[Membership, Never]):
    name = "cluster"
    events = (Joined, Advanced)
    state_type = Membership

    def evolve(self, state: Membership | None, change: Joined | Advanced) -> Membership | None:
        if type(change) is Joined:
            return Membership(change.lineage, change.led)
        if state is None or type(change) is not Advanced:  # a repair has dropped the term's frame
            return state
        last = state.lineage.last
        return Membership(
            state.lineage.reaching(last.plus(change.commits - last.commits)), state.led
        )
