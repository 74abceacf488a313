"""The JSON of alerts: what a webhook receives, and what `GET /v1/alerts` answers."""

from typing import Literal

from tocsin.wire.notifications import Body, Time
from tocsin.wire.watches import Tag, TargetName, Trouble, WatchId, WatchName

WEBHOOK_TYPE_PREFIX = "tocsin.alert."

Outcome = Literal[Trouble, "recovered"]
Occasion = Literal["trouble", "recovery", "reminder", "digest", "summary", "test"]
TargetHealth = Literal["ready", "catching_up", "failing"]


class Alert(Body, frozen=True):
    """One watch's news. `trouble_since` goes back no further than its history does."""

    id: WatchId
    name: WatchName
    tags: tuple[Tag, ...]
    state: Outcome
    since: Time
    reason: str
    revision: str
    trouble_since: Time | None = None
    reminder: bool = False
    exit_code: int | None = None
    output: str | None = None
    unknown_targets: tuple[TargetName, ...] = ()


class WebhookData(Body, frozen=True):
    """`counts` covers the `alerts` that are listed and the `omitted` ones."""

    organization: str
    title: str
    alerts: list[Alert]
    omitted: int
    counts: dict[Outcome, int]


class Webhook(Body, frozen=True):
    type: str
    timestamp: Time
    data: WebhookData


class TargetStatus(Body, frozen=True):
    """`kind` is `webhook`, or the URL's scheme. The last four go back to the server's start."""

    name: TargetName
    kind: str
    health: TargetHealth
    backlog: int
    last_sent_at: Time | None
    failing_since: Time | None
    last_error: str | None
    next_attempt_at: Time | None


class UnknownTarget(Body, frozen=True):
    """A name that watches give in `alerts`, and that no target has."""

    name: TargetName
    watches: int


class Targets(Body, frozen=True):
    targets: list[TargetStatus]
    unknown_targets: list[UnknownTarget]
