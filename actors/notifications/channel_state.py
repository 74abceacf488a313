"""What a channel is, and each way in which that changes."""

from typing import Any

from msgspec.structs import replace

from tocsin.actors.notifications.names import StoredScope
from tocsin.actors.notifications.shared_queue import SharedQueue
from tocsin.actors.runtime.clock import SECOND
from tocsin.actors.runtime.kind import Change, Event, Value

# A review reads every subscription of the channel, so one serves all the acks of this long.
REVIEW_DELAY = SECOND

Held = tuple[int, bytes]  # when accepted, and the JSON


class Channel(Value, frozen=True):
    """Holds one copy of each event that some subscription is still owed."""

    scope: StoredScope
    first_seen: int
    last_published: int | None
    listeners: int
    queue: SharedQueue
    # Unacknowledged events from before the queue: one of them must not hold all that follow.
    stragglers: dict[int, Held]
    # Before this position and this time, no subscription can pass its cap or the retention.
    review_at: int = 0
    review_due: int = 0

    @property
    def last_used(self) -> int:
        return self.first_seen if self.last_published is None else self.last_published

    @property
    def held(self) -> int:
        return self.queue.end - self.queue.first + len(self.stragglers)

    def events(self, positions: list[int]) -> list[Held]:
        items, base, first = self.queue.items, self.queue.base, self.queue.first
        return [items[p - base] if p >= first else self.stragglers[p] for p in positions]


class Opened(Event, frozen=True, tag="channel.opened"):
    at: int
    scope: StoredScope


class Appended(Event, frozen=True, tag="channel.appended"):
    at: int
    event: bytes


class Unheard(Event, frozen=True, tag="channel.unheard"):
    """An event was published that nobody is owed."""

    at: int


class ListenersChanged(Event, frozen=True, tag="channel.listeners"):
    by: int


class Closed(Event, frozen=True, tag="channel.closed"):
    pass


class Reviewed(Change, frozen=True):
    """Not stored: after a restart the first review comes to the same result."""

    first: int
    stragglers: dict[int, Held]
    review_at: int
    review_due: int


class ReviewAdvanced(Change, frozen=True):
    due: int


EVENTS = (Opened, Appended, Unheard, ListenersChanged, Closed)


def evolve(state: Channel | None, change: Any) -> Channel | None:
    if state is not None and type(change) is Appended:
        queue = state.queue
        waiting = queue.end > queue.first or state.stragglers
        return Channel(
            state.scope,
            state.first_seen,
            change.at,
            state.listeners,
            queue.appended((change.at, change.event)),
            state.stragglers,
            state.review_at,
            state.review_due if waiting else change.at + REVIEW_DELAY,
        )
    match change:
        case Opened(at, scope):
            return Channel(scope, at, None, 0, SharedQueue.of([]), {})
        case _ if state is None:
            return None
        case Unheard(at):
            return replace(state, last_published=at)
        case ListenersChanged(by):
            return replace(state, listeners=state.listeners + by)
        case ReviewAdvanced(due):
            return replace(state, review_due=due)
        case Reviewed(first, stragglers, at, due):
            queue = state.queue.starting_at(first)
            return replace(state, queue=queue, stragglers=stragglers, review_at=at, review_due=due)
    return None
