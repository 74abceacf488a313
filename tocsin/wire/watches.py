"""The JSON bodies of the watch API: one set of types for server, client and schema."""

from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct

from tocsin.wire.notifications import (
    MOST_BATCH_ITEMS,
    RANDOM_UUID_FORM,
    Body,
    Scope,
    Time,
    matching,
)

WATCH_SOURCE = "tocsin"
ALL_WATCHES = "watches_" + "0" * 30
EVENT_TYPE_PREFIX = "tocsin.watch."
MOST_OUTPUT_BYTES = 10_000
MOST_PAGE_ITEMS = 500
MOST_LABELS = 20

Trouble = Literal["failed", "expired", "overdue", "missed"]
State = Literal["paused", Trouble, "running", "idle", "new"]
EventName = Literal["started", "finished", Trouble, "recovered"]
Cause = Literal["created", "changed", "paused", "resumed", "started", "beat", "finished", Trouble]
Order = Literal["name", "trouble"]

TROUBLE: tuple[Trouble, ...] = get_args(Trouble)
STATES: tuple[State, ...] = get_args(State)

_UNPRINTABLE = r"\x00-\x1f\x7f-\x9f\u2028\u2029"

NAME_FORM = (
    "a name of 1 to 200 characters, other than . and .., without /, a control character"
    " or a space at either end"
)

# A name is one path segment, so it has no slash and is not one that clients resolve away.
WatchName = Annotated[
    str,
    matching(rf"(?! |\.\.?(?![\s\S]))[^/{_UNPRINTABLE}]{{1,200}}(?<! )"),
    Meta(description=NAME_FORM),
]
Tag = Annotated[
    str,
    matching(rf"[^ {_UNPRINTABLE}]{{1,100}}"),
    Meta(description="a tag of 1 to 100 characters, without a space or control character"),
]
TargetName = Annotated[
    str,
    matching(rf"[^{_UNPRINTABLE}]{{1,100}}"),
    Meta(description="a target's name of 1 to 100 characters, without a control character"),
]
WatchId = Annotated[str, matching("watch_[0-9]{30}")]
Key = Annotated[
    str,
    matching(RANDOM_UUID_FORM),
    Meta(description="a version 4 UUID in lower case"),
]
Duration = Annotated[
    float | str, Meta(description="Seconds, or text such as 90s, 5m, 1h30m or 35d")
]

_FEW = Meta(max_length=MOST_LABELS)


class _Reply(Struct, frozen=True, gc=False):
    """Unknown fields are let through, so that a client can read a later server's replies."""


class _HidesKey:
    """Keeps the key out of logs and tracebacks."""

    __slots__ = ()

    def __repr__(self) -> str:
        text, key = super().__repr__(), getattr(self, "key", None)
        return text.replace(key, "<key>") if key else text


class WatchRules(_HidesKey, Body, frozen=True, omit_defaults=True):
    """What a watch expects of its job. A rule that is left out goes back to its default."""

    expire: Duration | None = None
    retire: Duration | None = None
    every: Duration | None = None
    cron: Annotated[str, Meta(max_length=200)] | None = None
    timezone: Annotated[str, Meta(max_length=64)] | None = None
    grace: Duration | None = None
    on_demand: bool = False
    remind: Duration | None = None
    key: Key | None = None
    tags: Annotated[tuple[Tag, ...], _FEW] = ()
    alerts: Annotated[tuple[TargetName, ...], _FEW] | None = None


class NamedWatchRules(WatchRules, frozen=True, kw_only=True):
    name: WatchName


class WatchBatch(Body, frozen=True):
    watches: Annotated[list[NamedWatchRules], Meta(min_length=1, max_length=MOST_BATCH_ITEMS)]


class WatchResult(_HidesKey, _Reply, frozen=True, omit_defaults=True):
    """What one watch of a batch would have got as a request of its own."""

    status: int
    id: WatchId | None = None
    key: Key | None = None
    error: str | None = None


class WatchResults(_Reply, frozen=True):
    results: list[WatchResult]


class Run(_Reply, frozen=True):
    """A run that has ended. One that sent no start has no duration."""

    started_at: Time | None
    ended_at: Time
    duration: float | None
    outcome: Literal["success", "failure"]
    exit_code: int | None
    output: str | None


class RunInProgress(_Reply, frozen=True):
    """A run that has begun and not ended. Those that overlap without an id count as one."""

    id: str | None
    started_at: Time
    last_signal: Time
    state: Literal["running", "expired", "overdue"]


class Change(_Reply, frozen=True):
    """Something that happened to a watch, the state that followed, and the event it raised."""

    time: Time
    cause: Cause
    state: State
    event: EventName | None
    revision: str


class History(_Reply, frozen=True):
    """Newest first."""

    runs: list[Run]
    changes: list[Change]


class Watch(_HidesKey, _Reply, frozen=True):
    """A watch as it stands. Durations are seconds; `runs` are the last ended, without output."""

    id: WatchId
    name: WatchName
    key: Key | None
    state: State
    since: Time
    revision: str
    scope: Scope
    expire: float | None
    retire: float | None
    every: float | None
    cron: str | None
    timezone: str | None
    grace: float
    on_demand: bool
    remind: float | None
    tags: tuple[Tag, ...]
    alerts: tuple[TargetName, ...] | None
    created_at: Time
    last_signal: Time | None
    run_started_at: Time | None
    next_slot: Time | None
    next_deadline: Time | None
    paused_until: Time | None
    status_url: str
    badge_url: str
    runs: list[Run]
    open_runs: tuple[RunInProgress, ...] = ()


class WatchPage(_Reply, frozen=True):
    """`counts` has every state, and follows the tag filter alone."""

    watches: list[Watch]
    next: str | None
    counts: dict[State, int]


class Pause(Body, frozen=True, omit_defaults=True):
    """Until a time, for a duration, or with neither until resumed."""

    until: Time | None = None
    duration: Duration | None = None


class PauseTagged(Pause, frozen=True, kw_only=True):
    tag: Tag


class ResumeTagged(Body, frozen=True):
    tag: Tag


class Matched(_Reply, frozen=True):
    """How many watches have the tag."""

    matched: int
