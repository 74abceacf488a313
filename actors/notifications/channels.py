"""The channel actor: it holds a scope's events, and finds who has fallen too far behind."""

import heapq
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from tocsin.actors.limits import Limits
from tocsin.actors.notifications import channel_state as changes
from tocsin.actors.notifications.channel_state import REVIEW_DELAY, Channel
from tocsin.actors.notifications.messages import Lose
from tocsin.actors.notifications.names import AnyScope, StoredScope
from tocsin.actors.notifications.shared_queue import SharedQueue
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.runtime.kind import (
    NOTHING,
    Decision,
    Effect,
    Kind,
    Sweep,
    Tell,
    Tick,
    Value,
    Wake,
    discard,
    from_plain,
    to_plain,
)
from tocsin.wire.notifications import Scope

_EVENTS_PER_PART = 512
# A review reads every reader. More than this are reviewed for their cap once a second at most.
_CROWD = 64
_LOSSES_PER_REVIEW = 256


class Append(Value, frozen=True):
    scope: Scope
    at: int
    event: bytes


class Join(Value, frozen=True):
    scope: Scope


class Leave(Value, frozen=True):
    pass


class Released(Value, frozen=True):
    """A subscription is owed less than before."""


class Channels(Kind[Channel]):
    """The id is `channel_id(scope)`."""

    name = "channel"
    events = changes.EVENTS
    evolve = staticmethod(changes.evolve)

    def __init__(self, limits: Limits, subscriptions: Kind[Subscription]) -> None:
        super().__init__()
        # Each channel's subscriptions that are owed its events; they keep this up to date.
        self.readers: dict[bytes, set[bytes]] = {}
        self.listened: dict[str, set[bytes]] = {}  # by the organization that owns them
        self.idle: dict[str, set[bytes]] = {}
        self.appended = 0  # grows by at least as much as what is held
        self._limits, self._subscriptions = limits, subscriptions

    def end(self, id: bytes) -> int:
        state = self.get(id)
        return 0 if state is None else state.queue.end

    def released(self, id: bytes, now: int) -> tuple[Effect, ...]:
        """What a subscription must do, if anything, once it is owed less."""
        state = self.get(id)
        if state is None or state.review_due <= now + REVIEW_DELAY:
            return ()
        return (Tell(self, id, Released()),)

    def decide(self, id: bytes, state: Channel | None, message: Any, now: int) -> Decision:
        if state is not None and type(message) is Append and id in self.readers:
            appended = changes.Appended(message.at, message.event)
            if state.queue.end + 1 >= state.review_at:
                if len(self.readers[id]) > _CROWD:
                    return (appended, Wake(id), *self.released(id, now)), None
                return (appended, Wake(id), Tell(self, id, Tick())), None
            return (appended, Wake(id)), None
        match message:
            case Append(scope, at):
                opening = (
                    ()
                    if state
                    else (*self._make_room(scope), changes.Opened(at, StoredScope.of(scope)))
                )
                return (*opening, changes.Unheard(at)), None
            case Join(scope):
                opening = () if state else (changes.Opened(now, StoredScope.of(scope)),)
                return (*opening, changes.ListenersChanged(+1)), None
            case _ if state is None:
                return NOTHING
            case Leave():
                room = self._make_room(state.scope) if state.listeners == 1 else ()
                return (*room, changes.ListenersChanged(-1), *self.released(id, now)), None
            case Released():
                return (changes.ReviewAdvanced(now + REVIEW_DELAY),), None
            case Sweep(before):
                unused = not state.listeners and state.last_used < before
                return ((changes.Closed(),), None) if unused else NOTHING
        return self._review(id, state, now), None

    def _review(self, id: bytes, state: Channel, now: int) -> list[Effect]:
        """Tell those past a limit that they have lost, and drop what the rest are not owed."""
        limits, end = self._limits, state.queue.end
        effects: list[Effect] = []
        unhanded, largest, due = end, 0, now + limits.event_retention
        leased: set[int] = set()
        for reader in self.readers.get(id, ()):
            if len(effects) == _LOSSES_PER_REVIEW:
                return [*effects, changes.ReviewAdvanced(now)]
            subscription = self._subscriptions.get(reader)
            if subscription is None or not (backlog := subscription.backlog(end)):
                continue
            [(oldest, _)] = state.events([next(iter(subscription.leases), subscription.handed)])
            if backlog > limits.max_backlog:
                effects.append(Tell(self._subscriptions, reader, Lose("backlog")))
            elif oldest + limits.event_retention <= now:
                effects.append(Tell(self._subscriptions, reader, Lose("retention")))
            else:
                unhanded, largest = min(unhanded, subscription.handed), max(largest, backlog)
                due = min(due, oldest + limits.event_retention)
                leased.update(subscription.leases)
        # After a restart, what had been handed out may count as not handed out again.
        first = max(unhanded, state.queue.first)
        early = [position for position in (*leased, *range(unhanded, first)) if position < first]
        stragglers = dict(zip(early, state.events(early), strict=True))
        review_at = end + limits.max_backlog - largest + 1
        return [*effects, changes.Reviewed(first, stragglers, review_at, due)]

    def _make_room(self, scope: AnyScope) -> list[Effect]:
        """Close an organization's oldest idle channels: a tenth at a time, as it takes a sort."""
        idle, most = self.idle.get(scope.owner_organization, ()), self._limits.max_idle_channels
        if len(idle) < most + most // 10 + 1:
            return []
        oldest = heapq.nsmallest(len(idle) - most, idle, key=self.last_used)
        return [Tell(self, id, Sweep(self.last_used(id) + 1)) for id in oldest]

    def last_used(self, id: bytes) -> int:
        state = self.get(id)
        return 0 if state is None else state.last_used

    def deadline(self, state: Channel) -> int | None:
        queue = state.queue
        return state.review_due if queue.end > queue.first or state.stragglers else None

    def index(self, id: bytes, old: Channel | None, new: Channel | None) -> None:
        if old is not None and new is not None and old.listeners == new.listeners:
            self.appended += new.queue.end > old.queue.end
            return
        if old is not None:
            discard(self.listened if old.listeners else self.idle, old.scope.owner_organization, id)
        if new is not None:
            group = self.listened if new.listeners else self.idle
            group.setdefault(new.scope.owner_organization, set()).add(id)
            self.appended += 0 if old else new.held

    def dump(self, table: Mapping[bytes, Channel]) -> Iterator[Any]:
        """Rows of an id, the channel without its queue (in its first row only), and events."""
        rows, weight = [], 0
        for id, state in table.items():
            queue = state.queue
            bare = replace(state, queue=SharedQueue.of([], queue.first), review_at=0, review_due=0)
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
