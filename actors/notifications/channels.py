"""The channel actor: it holds a scope's events, and finds who has fallen too far behind.

| Message  | From                   | Transition                                              |
|----------|------------------------|---------------------------------------------------------|
| Append   | a publish, or a watch  | Holds the event if it has readers, and wakes their polls |
| Join     | a new subscription     | One listener more. Like Append, it opens the channel     |
| Leave    | a deleted subscription | One listener less                                        |
| Released | an ack, reset or loss  | Asks for a review, which comes a second later            |
| Tick     | a timer, or a limit    | The review: readers past a limit lose, and what the rest |
|          |                        | are not owed is dropped                                  |
| Sweep    | the housekeeper        | Closes a channel that has no listeners and no news       |
| Shift    | the runtime            | Corrects its times                                       |

The messages in `windows.py` open and change the window, which a review also trims and closes.

Every change is stored, and none holds anything that depends on a setting.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, assert_never, final, get_args

from msgspec.structs import replace

from tocsin.actors.limits import Limits
from tocsin.actors.notifications import windows
from tocsin.actors.notifications.channel_state import (
    Appended,
    Channel,
    ChannelEvent,
    Closed,
    ListenersChanged,
    Opened,
    ReviewAsked,
    Reviewed,
    Shifted,
    Unheard,
    Window,
    WindowChanged,
)
from tocsin.actors.notifications.messages import Lose
from tocsin.actors.notifications.names import AnyScope, StoredScope
from tocsin.actors.notifications.shared_queue import SharedQueue
from tocsin.actors.notifications.windows import Attend, Interrupt, OpenWindow, Shed
from tocsin.actors.refusals import TooMany
from tocsin.actors.runtime.clock import HOUR, MINUTE, SECOND, Clock
from tocsin.actors.runtime.kind import (
    NOTHING,
    AfterCommit,
    Decision,
    Effect,
    Kind,
    Shift,
    Sweep,
    Tell,
    Tick,
    Value,
    Wake,
    discard,
    from_plain,
    to_plain,
)

if TYPE_CHECKING:
    from tocsin.actors.notifications.subscriptions import Subscriptions

# A review reads every reader of the channel, so one serves all the acks of this long.
_REVIEW_DELAY = SECOND
# With more readers than this, a backlog that may pass its limit waits for that delay too.
_CROWD = 64
_LOSSES_PER_REVIEW = 256
_EVENTS_PER_PART = 512


@final
class Append(Value, frozen=True):
    scope: AnyScope
    at: int
    event: bytes
    delay: int = 0  # since it was published


@final
class Join(Value, frozen=True):
    scope: StoredScope


@final
class Leave(Value, frozen=True):
    pass


@final
class Released(Value, frozen=True):
    """A subscription is owed less than before."""


_ForWindow = OpenWindow | Attend | Interrupt | Shed
Message = Append | Join | Leave | Released | Tick | Sweep | Shift | _ForWindow


class Channels(Kind[Channel, Message]):
    """The id is `channel_id(scope)`."""

    name = "channel"
    events = get_args(ChannelEvent)
    queries = (OpenWindow,)

    def __init__(self, limits: Limits, clock: Clock, subscriptions: "Subscriptions") -> None:
        super().__init__()
        # All three are by the organization that owns the channels.
        self.listened: dict[str, set[bytes]] = {}
        self.idle: dict[str, set[bytes]] = {}
        self.held: dict[str, int] = {}  # events in memory
        self.windows: dict[str, set[bytes]] = {}  # by the window's organization
        self.attended: set[bytes] = set()  # whose windows say that a stream is open
        # Told a channel's id once there is something durable for its streams.
        self.on_news: Callable[[bytes], None] = lambda _: None
        self._limits, self._clock, self._subscriptions = limits, clock, subscriptions

    def decide(self, id: bytes, state: Channel | None, message: Message, now: int) -> Decision:
        if type(message) is Append:
            readers, limits = self._subscriptions.readers.get(id), self._limits
            if state is None or (readers is None and state.window is None):
                return self._unheard(state, message), None
            effects: tuple[Effect, ...] = (
                Appended(message.at, message.event, message.delay),
                Wake(id),
            )
            if state.window is not None:
                effects += self._tell_streams(id, state, state.window, now)
            if readers and (
                limits.by_organization
                or state.queue.end - state.backlog_start >= limits.max_backlog
            ):
                return (*effects, *self._check_backlogs(id, state, now)), None
            return effects, None
        if type(message) is Join:
            opening = () if state else (Opened(now, message.scope),)
            return (*opening, ListenersChanged(+1)), None
        if type(message) is OpenWindow:
            return self._open_window(state, message, now), None
        if state is None:
            return NOTHING
        match message:
            case Attend() | Interrupt() | Shed():
                return self._change_window(id, state, message, now), None
            case Released():
                return _ask_for_review(state, now), None
            case Tick():
                return self._review(id, state, now), None
            case Leave():
                room = self._make_room(state.scope) if state.listeners == 1 else ()
                return (*room, ListenersChanged(-1), *_ask_for_review(state, now)), None
            case Sweep(before):
                unused = not state.in_use and state.last_used < before
                return ((Closed(),), None) if unused else NOTHING
            case Shift(after, by):
                return (Shifted(after, by),), None
            case _:
                assert_never(message)

    def _unheard(self, state: Channel | None, new: Append) -> tuple[Effect, ...]:
        at = new.at - new.delay
        if state is not None:
            return (Unheard(at),)
        scope = StoredScope.of(new.scope)
        return *self._make_room(scope), Opened(at, scope), Unheard(at)

    def _tell_streams(
        self, id: bytes, state: Channel, window: Window, now: int
    ) -> tuple[Effect, ...]:
        """A full window waits for its review, so that the streams that are open get a burst."""
        news = AfterCommit(partial(self.on_news, id))
        full = state.queue.end - window.first >= self._limits.of(window.organization).max_backlog
        return (news, ReviewAsked(now)) if full and state.review_asked_at is None else (news,)

    def _open_window(self, state: Channel | None, new: OpenWindow, now: int) -> list[Effect]:
        if state is not None and (window := state.window) is not None:
            return [] if window.left_at is None else [WindowChanged(replace(window, left_at=None))]
        most = self._limits.of(new.organization).max_subscriptions
        if len(self.windows.get(new.organization, ())) >= most:
            raise TooMany(
                "stream_limit",
                f"the organization streams its limit of {most} scopes; each counts until two"
                " minutes after its last stream",
            )
        first = state.queue.end if state else 0
        opened = WindowChanged(Window(new.organization, new.secret, now, windows.EXPIRED, first))
        return [opened] if state else [*self._make_room(new.scope), Opened(now, new.scope), opened]

    def _change_window(
        self, id: bytes, state: Channel, message: Attend | Interrupt | Shed, now: int
    ) -> list[Effect]:
        old = state.window
        if old is None or (new := windows.changed(state, old, message, now)) == old:
            return []
        review = _ask_for_review(state, now) if new.first > old.first else ()
        return [WindowChanged(new), *review, AfterCommit(partial(self.on_news, id))]

    def _check_backlogs(self, id: bytes, state: Channel, now: int) -> tuple[Effect, ...]:
        """A review, if one event more may take some reader past its limit."""
        readers, longest = self._subscriptions.readers[id], state.queue.end - state.backlog_start
        limit = min([self._limits.of(organization).max_backlog for organization in readers])
        if longest == limit and sum(map(len, readers.values())) <= _CROWD:
            return (Tell(self, id, Tick()),)
        # It stays above the lowest limit if a reader with a higher one is far behind.
        return (ReviewAsked(now),) if longest >= limit and state.review_asked_at is None else ()

    def _review(self, id: bytes, state: Channel, now: int) -> list[Effect]:
        limits, subscriptions, queue = self._limits, self._subscriptions, state.queue
        losses: list[Effect] = []
        unhanded, longest = queue.end, 0
        owed: set[int] = set()
        for reader, subscription in subscriptions.readers_of(id):
            if len(losses) == _LOSSES_PER_REVIEW:
                return losses  # the review stays due
            if not (backlog := subscription.backlog(queue.end)):
                continue
            [(oldest, _)] = state.events([next(iter(subscription.leases), subscription.handed)])
            if backlog > limits.of(subscription.owner.organization).max_backlog:
                losses.append(Tell(subscriptions, reader, Lose("backlog")))
            elif self._expiry(oldest) <= now:
                losses.append(Tell(subscriptions, reader, Lose("retention")))
            else:
                unhanded, longest = min(unhanded, subscription.handed), max(longest, backlog)
                owed.update(subscription.leases)
        # After a restart, what had been handed out may count as not handed out again.
        window = state.window and windows.reviewed(state, state.window, limits, now)
        first = max(min(unhanded, window.first) if window else unhanded, queue.first)
        owed.update(range(unhanded, first))
        kept = sorted(position for position in owed if queue.first <= position < first)
        dropped = [position for position in state.stragglers if position not in owed]
        reviewed = Reviewed(first, kept, dropped, queue.end - longest)
        same = reviewed == Reviewed(queue.first, [], [], state.backlog_start)
        effects = losses if window == state.window else [*losses, WindowChanged(window)]
        if effects or not same or state.review_asked_at is not None:
            effects.append(reviewed)
        return effects

    def _make_room(self, scope: StoredScope) -> list[Effect]:
        """Close an organization's oldest idle channels: a tenth at a time, as it takes a sort."""
        idle, most = self.idle.get(scope.owner_organization, ()), self._limits.max_idle_channels
        if len(idle) < most + most // 10 + 1:
            return []
        oldest = heapq.nsmallest(len(idle) - most, idle, key=self.last_used)
        return [Tell(self, id, Sweep(self.last_used(id) + 1)) for id in oldest]

    def evolve(self, state: Channel | None, change: ChannelEvent) -> Channel | None:
        if type(change) is Opened:
            return Channel(change.scope, change.at, None, 0, SharedQueue.of([]), {})
        if state is None:
            return None
        if type(change) is Appended:
            return Channel(
                state.scope,
                state.first_seen,
                change.at - change.delay,
                state.listeners,
                state.queue.appended((change.at, change.event)),
                state.stragglers,
                state.backlog_start,
                state.review_asked_at,
                state.window,
            )
        match change:
            case Unheard(at):
                return replace(state, last_published=at)
            case ListenersChanged(by):
                return replace(state, listeners=state.listeners + by)
            case ReviewAsked(at):
                return replace(state, review_asked_at=at)
            case Reviewed():
                return _reviewed(state, change)
            case WindowChanged(window):
                return replace(state, window=window and _within(state, window))
            case Shifted(after, by):
                return _shifted(state, Shift(after, by))
            case Closed():
                return None
            case _:
                assert_never(change)

    def deadline(self, state: Channel) -> int | None:
        due = self._review_due(state)
        if state.window is None or (for_window := windows.review_due(state, state.window)) is None:
            return due
        return for_window if due is None else min(due, for_window)

    def _review_due(self, state: Channel) -> int | None:
        """The review that was asked for, or when the oldest event outlives the retention."""
        queue, asked_at = state.queue, state.review_asked_at
        if state.stragglers:
            oldest = next(iter(state.stragglers.values()))
        elif queue.first < queue.end:
            oldest = queue.items[queue.first - queue.base]
        else:
            return None if asked_at is None else asked_at + _REVIEW_DELAY
        expiry = self._expiry(oldest[0])
        if asked_at is None or expiry < asked_at + _REVIEW_DELAY:
            return expiry
        return asked_at + _REVIEW_DELAY

    def _expiry(self, taken_in_at: int) -> int:
        """When an event outlives the retention.

        If that was during a stop, no reader could take it, or the clock is wrong and will be put
        right. Either way a loss can still be avoided, so the event gets some time from the start.
        """
        retention, started = self._limits.event_retention, self._clock.started
        expiry = taken_in_at + retention
        return expiry if expiry > started - MINUTE else started + min(retention, HOUR)

    def latest(self, state: Channel) -> int:
        queue = state.queue
        newest = chain(state.stragglers.values(), queue.between(queue.first, queue.end)[-1:])
        window = (state.window.since, state.window.left_at or 0) if state.window else ()
        asked_at = state.review_asked_at or 0
        return max(state.first_seen, state.last_used, asked_at, *window, *(at for at, _ in newest))

    def released(self, id: bytes) -> tuple[Effect, ...]:
        """What a subscription must do once it is owed less. Most acks need tell nothing."""
        state = self.get(id)
        if state is None or state.review_asked_at is not None:
            return ()
        return (Tell(self, id, Released()),)

    def end(self, id: bytes) -> int:
        state = self.get(id)
        return 0 if state is None else state.queue.end

    def last_used(self, id: bytes) -> int:
        state = self.get(id)
        return 0 if state is None else state.last_used

    def size(self) -> int:
        return self.count() + sum(self.held.values())

    def index(self, id: bytes, old: Channel | None, new: Channel | None) -> None:
        if old is not None and new is not None and new.queue.end == old.queue.end + 1:
            owner = new.scope.owner_organization  # an Append, kept short
            self.held[owner] = self.held.get(owner, 0) + 1
            return
        if (either := new or old) is None:
            return
        owner, held = either.scope.owner_organization, self.held
        if total := held.pop(owner, 0) + (new.held if new else 0) - (old.held if old else 0):
            held[owner] = total
        if old and new and old.listeners == new.listeners and old.window is new.window:
            return
        if old:
            discard(self.listened if old.in_use else self.idle, owner, id)
            if old.window:
                discard(self.windows, old.window.organization, id)
                self.attended.discard(id)
        if new:
            (self.listened if new.in_use else self.idle).setdefault(owner, set()).add(id)
            if new.window:
                self.windows.setdefault(new.window.organization, set()).add(id)
                if new.window.left_at is None:
                    self.attended.add(id)

    def with_windows(self) -> list[tuple[bytes, Channel]]:
        return [(id, it) for ids in self.windows.values() for id in ids if (it := self.get(id))]

    def dump(self, table: Mapping[bytes, Channel]) -> Iterator[Any]:
        """Rows of an id, the channel without its queue (in its first row only), and events."""
        rows, weight = [], 0
        for id, state in table.items():
            queue = state.queue
            bare = replace(state, queue=SharedQueue.of([], queue.first))
            for first, end in queue.slices(_EVENTS_PER_PART):
                head = to_plain(bare) if first == queue.first else None
                rows.append((id, head, queue.between(first, end)))
                weight += 4 + end - first
                if weight >= _EVENTS_PER_PART:
                    yield rows
                    rows, weight = [], 0
        if rows:
            yield rows

    def load(self, table: dict[bytes, Channel], part: Any) -> None:
        for id, head, events in part:
            state = table[id] if head is None else from_plain(head, Channel)
            table[id] = replace(state, queue=state.queue.extended(list(map(tuple, events))))


def _ask_for_review(state: Channel, now: int) -> tuple[Effect, ...]:
    return (ReviewAsked(now),) if state.held and state.review_asked_at is None else ()


def _reviewed(state: Channel, review: Reviewed) -> Channel:
    # A repair replays a log that lacks some commits, so positions may lie outside the queue.
    queue, dropped = state.queue, set(review.dropped)
    first = min(max(review.first, queue.first), queue.end)
    kept = [position for position in review.kept if queue.first <= position < first]
    stragglers = {each: held for each, held in state.stragglers.items() if each not in dropped}
    return replace(
        state,
        queue=queue.starting_at(first),
        stragglers=stragglers | dict(zip(kept, state.events(kept), strict=True)),
        backlog_start=review.backlog_start,
        review_asked_at=None,
    )


def _within(state: Channel, window: Window) -> Window:
    """As for a review: in a repair, the position may lie outside the queue."""
    return replace(window, first=min(max(window.first, state.queue.first), state.queue.end))


def _shifted(state: Channel, shift: Shift) -> Channel:
    queue, moved, window = state.queue, shift.moved, state.window
    if window:
        left_at = window.left_at and moved(window.left_at)
        window = replace(window, since=moved(window.since), left_at=left_at)
    queued = [(moved(at), event) for at, event in queue.between(queue.first, queue.end)]
    return replace(
        state,
        first_seen=moved(state.first_seen),
        last_published=state.last_published and moved(state.last_published),
        queue=SharedQueue.of(queued, queue.first),
        stragglers={each: (moved(at), event) for each, (at, event) in state.stragglers.items()},
        review_asked_at=state.review_asked_at and moved(state.review_asked_at),
        window=window,
    )
