"""The calendar actor: the time that is sure to have come, whatever the system clock says.

It gains on the clock only while the server runs, and deleting goes by it. So a start with the
clock a year ahead deletes nothing before somebody has had time to notice.
"""

from collections.abc import Callable

from tocsin.actors.runtime.clock import DAY
from tocsin.actors.runtime.kind import Decision, Event, Kind, Value

ID = b"calendar"
# A new directory's first clock is no likelier to be right than its second.
_TRUSTED_AFTER = DAY


class Settle(Value, frozen=True):
    """The reply is the calendar's time."""

    running_since_last: int
    wall_overruled: bool


class Settled(Event, frozen=True, tag="calendar.settled"):
    """Both the event and the state."""

    at: int
    steady_since: int  # it has not had to go back beyond this
    wall_overruled: bool  # the system clock was far behind; if it stays so, a restart adopts it


class Calendar(Kind[Settled]):
    name = "calendar"
    events = (Settled,)
    state_type = Settled
    # Told of a time that a start should not fall far behind.
    on_load: Callable[[int], None] | None = None

    def decide(self, id: bytes, state: Settled | None, message: Settle, now: int) -> Decision:
        at = now if state is None else min(now, state.at + 2 * message.running_since_last)
        since = at if state is None else min(at, state.steady_since)
        settled = Settled(at, since, message.wall_overruled)
        return (() if settled == state else (settled,)), at

    def evolve(self, state: Settled | None, change: Settled) -> Settled:
        return change

    def index(self, id: bytes, old: Settled | None, new: Settled | None) -> None:
        if old is None and new is not None and self.on_load and _trusted(new):
            self.on_load(new.at)


def _trusted(state: Settled) -> bool:
    return state.at - state.steady_since >= _TRUSTED_AFTER and not state.wall_overruled
