"""The JSON bodies for many subscriptions or keys at once, and for those who operate them."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from tocsin.wire.notifications import (
    MOST_BATCH_ITEMS,
    Body,
    EpochText,
    Notification,
    Receipt,
    Scope,
    SubscriptionId,
    Time,
)

MOST_POLLED = 100  # subscriptions in one poll
LONGEST_DELAY_SECONDS = 3_600
LONGEST_TIMEOUT_SECONDS = 2**31 - 1
RESET_CAUSE_HEADER = "Tocsin-Reset-Cause"

_DurationText = Annotated[str, Meta(description="A duration such as 90s, 5m or 1h30m")]
Delay = Annotated[float, Meta(ge=0, le=LONGEST_DELAY_SECONDS)] | _DurationText
ListenerHealth = Literal["reset_required", "forbidden", "unavailable", "reconciling", "ready"]
KeyState = Literal["missing", "expired", "retirable", "normal"]
_Timeout = Annotated[float, Meta(ge=0, le=LONGEST_TIMEOUT_SECONDS)] | _DurationText


class Nack(Body, frozen=True):
    """Gives an event back, to come again after `delay`."""

    receipt: Receipt
    delay: Delay


class SingleNack(Nack, frozen=True):
    epoch: EpochText


class Attempts(Body, frozen=True):
    """How often the event has been handed out; 0 if it has been acknowledged."""

    attempts: int


class Polled(Body, frozen=True, omit_defaults=True):
    """A subscription to poll, and what became of its earlier deliveries."""

    id: SubscriptionId
    epoch: EpochText
    acks: tuple[Receipt, ...] = ()
    nacks: tuple[Nack, ...] = ()


class Polls(Body, frozen=True):
    subscriptions: Annotated[list[Polled], Meta(min_length=1, max_length=MOST_POLLED)]


class CountedDelivery(Struct, frozen=True, gc=False):
    receipt: Receipt
    attempt: Annotated[int, Meta(description="1 the first time that it is handed out.")]
    event: Notification


class PollResult(Struct, frozen=True, omit_defaults=True, gc=False):
    """With status 200 it has deliveries, and with any other an error."""

    id: SubscriptionId
    status: int
    reconciliation_required: bool = False
    deliveries: tuple[CountedDelivery, ...] = ()
    error: str = ""


class PollResults(Struct, frozen=True):
    """Subscriptions that have nothing to say are left out."""

    results: list[PollResult]


class Checks(Body, frozen=True, omit_defaults=True):
    keys: Annotated[list[str], Meta(min_length=1, max_length=MOST_BATCH_ITEMS)]
    expire: _Timeout | None = None
    retire: _Timeout | None = None


class CheckResult(Struct, frozen=True, omit_defaults=True, gc=False):
    """`doubtful` marks a key that may have expired only because the server was not listening."""

    state: Literal[KeyState, "invalid"]
    reset: Time | None = None
    refresh: Time | None = None
    doubtful: bool = False
    error: str | None = None


class CheckResults(Struct, frozen=True):
    results: list[CheckResult]
    listening_since: Time


class ListenerDetail(Struct, frozen=True, gc=False):
    """The counts are null while its health is `unavailable` or `forbidden`."""

    id: SubscriptionId
    subject: str
    scope: Scope
    health: ListenerHealth
    reset_cause: str | None
    receiving: bool
    last_activity: Time
    ttl: float | None
    max_backlog: int
    backlog: int | None
    unacknowledged: int | None
    redelivered: int | None
    oldest_unacknowledged_seconds: float | None


class ListenerSummary(Struct, frozen=True):
    """Of all the listeners that the token may see, and not only those on this page."""

    largest_backlog: int
    max_backlog: int
    oldest_unacknowledged_seconds: float
    retention_seconds: int
    health: dict[str, int]
    resets: Annotated[dict[str, int], Meta(description="By cause, since the server started.")]


class Listeners(Struct, frozen=True):
    """`total` counts those that match, on all pages."""

    organization: str
    observed_at: Time
    summary: ListenerSummary
    total: int
    listeners: list[ListenerDetail]


class Partner(Struct, frozen=True, gc=False):
    """Another organization's subscriptions to one channel."""

    organization: str
    scope: Scope
    granted: bool
    listeners: int
    receiving: int
    last_activity: Time


class Partners(Struct, frozen=True):
    total: int
    partners: list[Partner]
