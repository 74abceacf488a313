"""The JSON bodies of the notification API: one set of types for server, client and schema."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

MOST_BATCH_ITEMS = 1_000

# Patterns that are also matched outside JSON: in paths, headers and text.
UUID_FORM = "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"
RANDOM_UUID_FORM = "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"
IDEMPOTENCY_KEY_FORM = "[!-~]{1,200}"
SUBSCRIPTION_ID_FORM = "esub_[0-9]{30}"
RECEIPT_FORM = "edlv_[0-9]{30}"


def matching(pattern: str) -> Any:
    """Text that is the pattern, whole; `$` would let a final newline through."""
    return Meta(pattern=rf"^{pattern}\Z")


Source = Annotated[str, matching("[a-z0-9-]{1,64}")]
Organization = Annotated[str, Meta(min_length=1, max_length=200)]
Resource = Annotated[str, matching("[a-z]{1,12}_[0-9]{30}")]
EventType = Annotated[str, matching("[A-Za-z0-9.-]{1,128}")]
Revision = Annotated[str, matching("[0-9]{1,20}")]
IdempotencyKey = Annotated[str, matching(IDEMPOTENCY_KEY_FORM)]
EventId = Annotated[str, matching("evt_[0-9]{30}")]
SubscriptionId = Annotated[str, matching(SUBSCRIPTION_ID_FORM)]
Receipt = Annotated[str, matching(RECEIPT_FORM)]
EpochText = Annotated[str, matching("[0-9a-f]{64}")]
Count = Annotated[str, matching("[0-9]+")]
Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
Health = Literal["ready", "reconciling", "reset_required", "unavailable"]

_BATCH_SIZE = Meta(min_length=1, max_length=MOST_BATCH_ITEMS)


class Body(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    pass


class Scope(Body, frozen=True):
    """A channel: one resource of one source, owned by one organization."""

    source: Source
    owner_organization: Organization
    resource: Resource


class Publish(Body, frozen=True):
    """Word that a resource has changed."""

    scope: Scope
    event_type: EventType
    affected_resource: Resource
    revision: Revision


class Published(Body, frozen=True):
    id: EventId


class Subscribe(Body, frozen=True):
    scope: Scope


class Subscription(Body, frozen=True):
    id: SubscriptionId
    epoch: EpochText
    reconciliation_required: bool
    reset_required: bool
    scope: Scope


class Epoch(Body, frozen=True):
    epoch: EpochText


class Ack(Body, frozen=True):
    epoch: EpochText
    receipt: Receipt


class NotificationData(Body, frozen=True):
    resource: Resource
    revision: str
    publisher: str


class Notification(Body, frozen=True):
    """A CloudEvent, in its JSON form."""

    specversion: Literal["1.0"]
    id: EventId
    source: str
    type: str
    subject: Resource
    time: Time
    datacontenttype: Literal["application/json"]
    ownerissuer: str
    ownerorg: str
    actingorg: str
    data: NotificationData


class Delivery(Body, frozen=True):
    receipt: Receipt
    event: Notification


class Batch(Body, frozen=True):
    """The answer to a poll."""

    epoch: EpochText
    reconciliation_required: bool
    deliveries: list[Delivery]


class Error(Body, frozen=True):
    """A stable code, a colon, and what to do."""

    error: str


class Listener(Body, frozen=True):
    id: SubscriptionId
    subject: str
    health: Health
    receiving: bool
    last_activity: Time
    pending: Count | None
    unacknowledged: Count | None
    redelivered: Count | None


class Channel(Body, frozen=True):
    scope: Scope
    first_seen: Time
    last_published: Time | None
    listeners: list[Listener]


class Inspection(Body, frozen=True):
    organization: str
    observed_at: Time
    retention_seconds: int
    channels: list[Channel]


class BeatBatch(Body, frozen=True):
    keys: Annotated[list[str], _BATCH_SIZE]


class KeyedPublish(Publish, frozen=True):
    idempotency_key: IdempotencyKey


class EventBatch(Body, frozen=True):
    events: Annotated[list[KeyedPublish], _BATCH_SIZE]


class AckBatch(Body, frozen=True):
    epoch: EpochText
    receipts: Annotated[list[str], _BATCH_SIZE]


class Result(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one item of a batch would have got as a request of its own."""

    status: int
    id: EventId | None = None
    error: str | None = None


class Results(Struct, frozen=True):
    results: list[Result]
