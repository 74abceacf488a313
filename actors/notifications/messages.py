"""What can be asked of a subscription."""

import os
from collections.abc import Sequence
from typing import Protocol, final

from tocsin.actors.notifications.names import AnyScope, Owner
from tocsin.actors.notifications.subscription_state import Subscription
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.kind import Effect, Shift, Sweep, Tick, Value
from tocsin.wire.notifications import Scope


class Subscriber(Protocol):
    @property
    def owner(self) -> Owner: ...

    def check_source(self, source: str) -> None:
        """Raise a Refusal if its token is limited to other sources."""

    def check_reading(self, scope: AnyScope, now: int) -> None:
        """Raise a Refusal unless it may read the scope at this moment."""


class NewEpoch(Value, frozen=True):
    """Made by the sender, so that deciding needs no randomness."""

    epoch: str
    secret: bytes
    outage: Unavailable | None  # set if the log cannot say where it ends, and so where to start

    @staticmethod
    def random(outage: Unavailable | None = None) -> "NewEpoch":
        return NewEpoch(os.urandom(32).hex(), os.urandom(16), outage)


@final
class Subscribe(Value, frozen=True):
    """Sent to an unused id. The reply is the id and state: an earlier one's, on a retry."""

    owner: Owner
    key: bytes
    scope: Scope
    start: NewEpoch
    ttl: int | None = None  # a retry without one leaves the earlier one's as it is


@final
class Describe(Value, frozen=True):
    """The reply to this, to Reset and to Reconcile is the state."""

    by: Subscriber


@final
class Reset(Value, frozen=True):
    by: Subscriber
    epoch: str
    start: NewEpoch


@final
class Reconcile(Value, frozen=True):
    by: Subscriber
    epoch: str


@final
class Unsubscribe(Value, frozen=True):
    """It needs no grant, but a token that is limited to some sources stays within them."""

    by: Subscriber


@final
class Acknowledge(Value, frozen=True):
    """The reply says for each receipt's digits whether they are of this epoch."""

    by: Subscriber
    epoch: str
    receipts: list[bytes]


Nack = tuple[bytes, int]  # a receipt's digits, and the delay before its event comes again


@final
class GiveBack(Value, frozen=True):
    """The reply is how often the event has been handed out; 0 if it has been acknowledged."""

    by: Subscriber
    epoch: str
    nack: Nack


@final
class Poll(Value, frozen=True):
    """The reply is a Handout."""

    by: Subscriber
    most: int
    lease: int
    until: int
    epoch: str | None = None  # set while it waits


class Handout(Value, frozen=True):
    state: Subscription
    positions: list[int]
    events: list[tuple[int, bytes]]  # when accepted, and the JSON


class Polling(Value, frozen=True):
    """One subscription's part of a PollMany."""

    id: bytes
    epoch: str
    acks: Sequence[bytes] = ()
    nacks: Sequence[Nack] = ()


@final
class PollMany(Value, frozen=True):
    """Sent to the first of its subscriptions. Each one's acks are stored before the reply leaves.

    The reply has a Handout or a Refusal for each that has either, by id. It is None if the poll
    was dismissed while it waited, and then a storage fault meanwhile may have undone its acks.
    """

    by: Subscriber
    parts: Sequence[Polling]
    most: int  # from all of them together
    lease: int
    until: int
    waiting: bool = False


@final
class Apply(Value, frozen=True):
    """From the subscription that decided a PollMany: what follows from it for this one."""

    effects: Sequence[Effect]


@final
class ForceReset(Value, frozen=True):
    """The operator requires a reset of anybody's subscription. The reply is its new state."""


@final
class ForceDelete(Value, frozen=True):
    """The operator deletes anybody's subscription. The reply is its last state."""


@final
class Lose(Value, frozen=True):
    """Events that the subscription is owed are, or may be, gone."""

    cause: str


_Delivering = Poll | PollMany | Apply | Acknowledge | GiveBack
_FromItsOwner = Subscribe | Describe | Reset | Reconcile | Unsubscribe
Message = _Delivering | _FromItsOwner | ForceReset | ForceDelete | Lose | Tick | Sweep | Shift
