"""The delivery actor: what is remembered of a target's alerts beside its subscription."""

from collections.abc import Callable
from typing import assert_never, final, get_args

from msgspec.structs import replace

from tocsin.actors.notifications.messages import NewEpoch, Subscribe, Unsubscribe
from tocsin.actors.notifications.names import OWN_ISSUER, AnyScope, Owner
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.runtime.kind import (
    NOTHING,
    AfterCommit,
    Decision,
    Effect,
    Event,
    Kind,
    Shift,
    Tell,
    Value,
)
from tocsin.actors.watches.announcer import all_watches


class DeliveryRecord(Value, frozen=True):
    opened_at: int
    first_epoch: str  # of its subscription; any later epoch means that alerts were lost
    reminded_until: int
    incidents: dict[str, int]  # those that may be open at the service, and when last triggered
    # Those that a service with no keys is known to have opened, and its own ids for each.
    tickets: dict[str, list[str]] = {}  # noqa: RUF012
    reported_until: int = 0


class Insider(Value, frozen=True):
    """The server itself, as a subscriber."""

    owner: Owner

    def check_source(self, source: str) -> None:
        pass

    def check_reading(self, scope: AnyScope, now: int) -> None:
        pass


@final
class Open(Value, frozen=True):
    """Subscribe, unless that has been done."""

    organization: str
    name: str
    start: NewEpoch


@final
class Close(Value, frozen=True):
    pass


class Opened(Event, frozen=True, tag="target.opened"):
    at: int
    epoch: str


class Reminded(Event, frozen=True, tag="target.reminded"):
    until: int


class Reported(Event, frozen=True, tag="target.reported"):
    until: int


class Triggering(Event, frozen=True, tag="target.triggering"):
    """Stored before sending, so that no crash leaves an incident that nothing will resolve."""

    at: int
    incidents: list[str]


class Ticketed(Event, frozen=True, tag="target.ticketed"):
    incident: str
    tickets: list[str]


class Resolved(Event, frozen=True, tag="target.resolved"):
    incidents: list[str]


class ServiceChanged(Event, frozen=True, tag="target.service_changed"):
    pass


class Shifted(Event, frozen=True, tag="target.shifted"):
    shift: Shift


class Closed(Event, frozen=True, tag="target.closed"):
    pass


# These messages are their own events.
Progress = Reminded | Reported | Triggering | Ticketed | Resolved | ServiceChanged
Message = Open | Close | Shift | Progress


class Deliveries(Kind[DeliveryRecord, Message]):
    """The id is the target's, as is its subscription's."""

    name = "alert target"
    events = (Opened, *get_args(Progress), Shifted, Closed)
    state_type = DeliveryRecord

    def __init__(self, subscriptions: Subscriptions) -> None:
        super().__init__()
        self.on_shift: Callable[[bytes], None] = lambda _: None
        self._subscriptions = subscriptions

    def decide(
        self, id: bytes, state: DeliveryRecord | None, message: Message, now: int
    ) -> Decision:
        subscriptions, subscription = self._subscriptions, self._subscriptions.get(id)
        effects: list[Effect] = []
        match message:
            case Open(organization, name, start):
                if subscription is None:
                    owner = Owner(OWN_ISSUER, f"alert:{name}", organization)
                    subscribe = Subscribe(owner, id, all_watches(organization), start)
                    effects.append(Tell(subscriptions, id, subscribe))
                if state is None:
                    effects.append(Opened(now, start.epoch))
            case Close():
                if subscription is not None:
                    unsubscribe = Unsubscribe(Insider(subscription.owner))
                    effects.append(Tell(subscriptions, id, unsubscribe))
                effects.append(Closed())
            case _ if state is None:
                return NOTHING
            case Shift():
                effects += Shifted(message), AfterCommit(lambda: self.on_shift(id))
            case (
                Reminded() | Reported() | Triggering() | Ticketed() | Resolved() | ServiceChanged()
            ):
                effects.append(message)
            case _:
                assert_never(message)
        return effects, None

    def evolve(
        self, state: DeliveryRecord | None, change: Opened | Progress | Shifted | Closed
    ) -> DeliveryRecord | None:
        if isinstance(change, Opened):
            return DeliveryRecord(change.at, change.epoch, change.at, {}, {}, change.at)
        if state is None or isinstance(change, Closed):
            return None
        match change:
            case Reminded(until):
                return replace(state, reminded_until=until)
            case Reported(until):
                return replace(state, reported_until=until)
            case Triggering(at, incidents):
                return replace(state, incidents=state.incidents | dict.fromkeys(incidents, at))
            case Ticketed(incident, tickets):
                return replace(state, tickets=state.tickets | {incident: tickets})
            case Resolved(over):
                return replace(
                    state,
                    incidents={key: at for key, at in state.incidents.items() if key not in over},
                    tickets={key: ids for key, ids in state.tickets.items() if key not in over},
                )
            case ServiceChanged():
                return replace(state, tickets={})
            case Shifted(shift):
                return replace(
                    state,
                    opened_at=shift.moved(state.opened_at),
                    reminded_until=shift.moved(state.reminded_until),
                    reported_until=shift.moved(state.reported_until),
                    incidents={key: shift.moved(at) for key, at in state.incidents.items()},
                )
            case _:
                assert_never(change)

    def latest(self, state: DeliveryRecord) -> int:
        stamps = state.opened_at, state.reminded_until, state.reported_until
        return max(*stamps, *state.incidents.values())
