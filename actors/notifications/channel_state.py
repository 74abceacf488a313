"""What a channel is, and the records of its changes. `channels.py` has every transition."""

from typing import final

from tocsin.actors.notifications.names import StoredScope
from tocsin.actors.notifications.shared_queue import SharedQueue
from tocsin.actors.runtime.kind import Event, Value

Held = tuple[int, bytes]  # when this process took the event in, and its JSON


class Window(Value, frozen=True):
    """The events from `first` on are held for streams: see `windows.py`."""

    organization: str  # whose stream opened it, and whose limits it counts in
    secret: bytes
    since: int  # when it got this secret
    begun_by: str  # why a position from before that is no good
    first: int
    moved_by: str = ""  # why a position before `first` is no good
    left_at: int | None = None  # None while a stream is open


class Channel(Value, frozen=True):
    """Holds one copy of each event that some subscription is still owed, or its window has."""

    scope: StoredScope
    first_seen: int
    last_published: int | None
    listeners: int
    queue: SharedQueue[Held]
    # Unacknowledged events from before the queue, in order: one must not hold all that follow it.
    stragglers: dict[int, Held]
    backlog_start: int = 0  # no backlog is longer than from this position to the queue's end
    review_asked_at: int | None = None
    window: Window | None = None

    @property
    def in_use(self) -> bool:
        return self.listeners > 0 or self.window is not None

    @property
    def last_used(self) -> int:
        return self.first_seen if self.last_published is None else self.last_published

    @property
    def held(self) -> int:
        return self.queue.end - self.queue.first + len(self.stragglers)

    def events(self, positions: list[int]) -> list[Held]:
        items, base, first = self.queue.items, self.queue.base, self.queue.first
        return [items[p - base] if p >= first else self.stragglers[p] for p in positions]


@final
class Opened(Event, frozen=True, tag="channel.opened"):
    at: int
    scope: StoredScope


@final
class Appended(Event, frozen=True, tag="channel.appended"):
    at: int
    event: bytes
    delay: int = 0  # since it was published


@final
class Unheard(Event, frozen=True, tag="channel.unheard"):
    """An event was published that nobody is owed."""

    at: int


@final
class ListenersChanged(Event, frozen=True, tag="channel.listeners"):
    by: int


@final
class ReviewAsked(Event, frozen=True, tag="channel.review_asked"):
    at: int


@final
class Reviewed(Event, frozen=True, tag="channel.reviewed"):
    first: int  # where the queue starts from now on
    kept: list[int]  # positions that leave the queue, and are stragglers
    dropped: list[int]  # stragglers that nobody is owed any more
    backlog_start: int


@final
class WindowChanged(Event, frozen=True, tag="channel.window"):
    window: Window | None


@final
class Shifted(Event, frozen=True, tag="channel.shifted"):
    after: int
    by: int


@final
class Closed(Event, frozen=True, tag="channel.closed"):
    pass


ChannelEvent = (
    Opened
    | Appended
    | Unheard
    | ListenersChanged
    | ReviewAsked
    | Reviewed
    | WindowChanged
    | Shifted
    | Closed
)
