"""The target actor: what must be remembered of a target beside its subscription."""

from typing import Any

from msgspec.structs import replace

from tocsin.actors.notifications.messages import NewEpoch, Subscribe, Unsubscribe
from tocsin.actors.notifications.names import OWN_ISSUER, AnyScope, Owner
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.runtime.kind import NOTHING, Decision, Effect, Event, Kind, Tell, Value
from tocsin.actors.watches.announcer import all_watches


class Progress(Value, frozen=True):
    opened_at: int
    first_epoch: str  # in any other, something may have been lost
    reminded_until: int
    incidents: dict[str, int]  # those that may be open at the service, and when last triggered


class Insider(Value, frozen=True):
    """The server itself, as a subscriber."""

    owner: Owner

    def check_source(self, source: str) -> None:
        pass

    def check_reading(self, scope: AnyScope, now: int) -> None:
        pass


class Open(Value, frozen=True):
    """Subscribe, unless that has been done."""

    organization: str
    name: str
    start: NewEpoch


class Close(Value, frozen=True):
    pass


class Opened(Event, frozen=True, tag="target.opened"):
    at: int
    epoch: str


class Reminded(Event, frozen=True, tag="target.reminded"):
    until: int


class Triggering(Event, frozen=True, tag="target.triggering"):
    """Stored before sending, so that no crash leaves an incident that nothing will resolve."""

    at: int
    incidents: list[str]


class Resolved(Event, frozen=True, tag="target.resolved"):
    incidents: list[str]


class Closed(Event, frozen=True, tag="target.closed"):
    pass


class Progresses(Kind[Progress]):
    """The id is the target's, as is its subscription's. An event as a message is just stored."""

    name = "alert target"
    events = (Opened, Reminded, Triggering, Resolved, Closed)
    state_type = Progress

    def __init__(self, subscriptions: Subscriptions) -> None:
        super().__init__()
        self._subscriptions = subscriptions

    def decide(self, id: bytes, state: Progress | None, message: Any, now: int) -> Decision:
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
                    effects.append(
                        Tell(subscriptions, id, Unsubscribe(Insider(subscription.owner)))
                    )
                effects.append(Closed())
            case _ if state is None:
                return NOTHING
            case _:
                effects.append(message)
        return effects, None

    def evolve(self, state: Progress | None, change: Any) -> Progress | None:
        match change:
            case Opened(at, epoch):
                return Progress(at, epoch, at, {})
            case _ if state is None:
                return None
            case Reminded(until):
                return replace(state, reminded_until=until)
            case Triggering(at, incidents):
                return replace(state, incidents=state.incidents | dict.fromkeys(incidents, at))
            case Resolved(incidents):
                left = {key: at for key, at in state.incidents.items() if key not in incidents}
                return replace(state, incidents=left)
        return None
