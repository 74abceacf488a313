"""The JSON of alerts: what a webhook receives, and the routes for targets."""

from typing import Literal

from tocsin.wire.admin import Name
from tocsin.wire.notifications import Body, Time
from tocsin.wire.watches import Tag, TargetName, Trouble, WatchId, WatchName

WEBHOOK_TYPE_PREFIX = "tocsin.alert."

Outcome = Literal[Trouble, "recovered"]
Occasion = Literal[
    "trouble",
    "recovery",
    "reminder",
    "digest",
    "summary",
    "test",
    "server_trouble",
    "server_recovery",
]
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


class TargetUrl(Body, frozen=True):
    """An http(s) URL gets webhooks, signed with `secret` or a new one. Any other is Apprise's."""

    url: str
    secret: str | None = None


class NewTarget(TargetUrl, frozen=True, kw_only=True):
    """`replace` lets a target of this name that has another URL take this one."""

    organization: Name
    name: TargetName
    replace: bool = False


class ListedTarget(Body, frozen=True):
    id: str
    organization: str
    name: str
    kind: str
    created_at: Time


class ListedTargets(Body, frozen=True):
    targets: list[ListedTarget]


class SavedTarget(ListedTarget, frozen=True):
    """`secret` verifies a webhook's signatures. `warnings` name likely mistakes."""

    secret: str | None
    warnings: list[str]


class TestResult(Body, frozen=True):
    delivered: bool
    error: str | None
