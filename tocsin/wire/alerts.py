"""The JSON of alerts: what a webhook receives, and the routes for targets and silences."""

from typing import Annotated, Literal

from msgspec import Meta, field

from tocsin.wire.admin import Name
from tocsin.wire.notifications import Body, Time
from tocsin.wire.watches import (
    MOST_LABELS,
    Duration,
    Silence,
    State,
    Tag,
    TargetName,
    Trouble,
    WatchId,
    WatchName,
)

WEBHOOK_TYPE_PREFIX = "tocsin.alert."

Outcome = Literal[Trouble, "recovered"]
Occasion = Literal[
    "trouble",
    "recovery",
    "reminder",
    "digest",
    "summary",
    "report",
    "test",
    "server_trouble",
    "server_recovery",
]
TargetHealth = Literal["ready", "catching_up", "failing"]
_Remark = Annotated[str, Meta(max_length=500)]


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
    description: str | None = None
    schedule: str | None = None
    last_success: Time | None = None
    origin: str | None = None
    url: str | None = None


class ReportedWatch(Body, frozen=True):
    """`uptime` is from 0 to 1, and `downtime` in seconds."""

    id: WatchId
    name: str
    state: State
    since: Time
    uptime: float | None
    downtime: float


class Listed(Body, frozen=True):
    """How many there are, and the 100 that were down longest."""

    count: int
    watches: list[ReportedWatch]


class Report(Body, frozen=True):
    """Seven days. `counts` are of the states at their end."""

    since: Time
    until: Time
    counts: dict[State, int]
    uptime: float | None
    troubled: Listed
    paused: Listed
    never_seen: Listed


class WebhookData(Body, frozen=True, omit_defaults=True):
    """`counts` covers the `alerts` that are listed and the `omitted` ones."""

    organization: str
    title: str
    alerts: list[Alert]
    omitted: int
    counts: dict[Outcome, int]
    report: Report | None = None


class Webhook(Body, frozen=True):
    type: str
    timestamp: Time
    data: WebhookData


class TargetStatus(Body, frozen=True):
    """`kind` is `webhook`, or the URL's scheme. Times and errors go back to the server's start."""

    name: TargetName
    kind: str
    health: TargetHealth
    backlog: int
    last_sent_at: Time | None
    failing_since: Time | None
    last_error: str | None
    next_attempt_at: Time | None
    tags: tuple[Tag, ...] = ()
    id: str = ""
    last_test_at: Time | None = None
    last_test_error: str | None = None


class UnknownTarget(Body, frozen=True):
    """A name that watches give in `alerts`, and that no target has."""

    name: TargetName
    watches: int


class Targets(Body, frozen=True):
    targets: list[TargetStatus]
    unknown_targets: list[UnknownTarget]


class TargetUrl(Body, frozen=True):
    """An http(s) URL gets webhooks, signed with `secret` or a new one. Others go to a service.

    With `tags`, it is for the watches that have one of them. `report` asks for the weekly report:
    true is Mondays at 08:00 UTC, or give a cron schedule. Left out, these two stay as they are.
    """

    url: str
    secret: str | None = None
    tags: Annotated[tuple[Tag, ...], Meta(max_length=MOST_LABELS)] | None = None
    report: bool | Annotated[str, Meta(max_length=200)] | None = None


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
    tags: tuple[Tag, ...]
    report: str | None


class ListedTargets(Body, frozen=True):
    targets: list[ListedTarget]


class SavedTarget(ListedTarget, frozen=True):
    """`secret` verifies a webhook's signatures. `warnings` name likely mistakes."""

    secret: str | None
    warnings: list[str]


class TestResult(Body, frozen=True):
    delivered: bool
    error: str | None


class SilenceTerms(Body, frozen=True, omit_defaults=True):
    """What is silenced, when and why."""

    reason: _Remark
    tag: Tag | None = None
    watch: WatchName | None = None
    duration: Duration | None = None
    start: Time | None = field(default=None, name="from")
    until: Time | None = None
    cron: Annotated[str, Meta(max_length=200)] | None = None
    timezone: Annotated[str, Meta(max_length=64)] | None = None


class Silences(Body, frozen=True):
    silences: list[Silence]


class Acknowledge(Body, frozen=True):
    note: _Remark = ""
