"""The JSON bodies of the watch API: one set of types for server, client and schema."""

from typing import Annotated, Literal, get_args

from msgspec import UNSET, Meta, Struct, UnsetType, field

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
MOST_KEYWORDS = 100
MOST_TOLERATED = 100
MOST_DESCRIPTION_CHARACTERS = 10_000

Trouble = Literal["failed", "expired", "overdue", "missed"]
State = Literal["paused", Trouble, "running", "idle", "new"]
EventName = Literal["started", "finished", Trouble, "recovered"]
Cause = Literal["created", "changed", "paused", "resumed", "started", "beat", "finished", Trouble]
Order = Literal["name", "trouble", "newest_trouble"]
Unmatched = Literal["ignore", "fail", "accept"]
PingKind = Literal["start", "success", "failure", "log", "ignored"]
Standing = Literal["up", "down", "paused", "new"]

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

Slug = Annotated[
    str,
    matching("[a-z0-9_-]{1,100}"),
    Meta(description="a slug of 1 to 100 lower-case letters, digits, - and _"),
]
Description = Annotated[str, Meta(max_length=MOST_DESCRIPTION_CHARACTERS)]
Expression = Annotated[str, Meta(max_length=200)]
Zone = Annotated[str, Meta(max_length=64)]
Tolerance = Annotated[int, Meta(ge=0, le=MOST_TOLERATED)]
Keywords = Annotated[
    tuple[Annotated[str, Meta(min_length=1, max_length=200)], ...], Meta(max_length=MOST_KEYWORDS)
]
Tags = Annotated[tuple[Tag, ...], Meta(max_length=MOST_LABELS)]
TargetNames = Annotated[tuple[TargetName, ...], Meta(max_length=MOST_LABELS)]
WatchNames = Annotated[tuple[WatchName, ...], Meta(max_length=MOST_LABELS)]
ETag = Annotated[str, Meta(min_length=1, max_length=200)]


class _Reply(Struct, frozen=True, gc=False):
    """Unknown fields are let through, so that a client can read a later server's replies."""


class HidesKey:
    """Keeps the key out of logs and tracebacks."""

    __slots__ = ()

    def __repr__(self) -> str:
        text, key = super().__repr__(), getattr(self, "key", None)
        return text.replace(key, "<key>") if key else text


class Initial(Body, frozen=True, omit_defaults=True):
    """How a job stood in the monitor that it comes from. A watch that exists ignores this."""

    last_signal: Time | None = None
    run_started_at: Time | None = None
    down: bool = False
    paused: bool = False
    until_signal: bool = False  # of that pause
    pings: Annotated[int, Meta(ge=0, le=2**53)] = 0  # their numbers go on from here


class WatchRules(HidesKey, Body, frozen=True, omit_defaults=True):
    """What a watch expects of its job. A rule that is left out goes back to its default."""

    expire: Duration | None = None
    retire: Duration | None = None
    every: Duration | None = None
    cron: Expression | None = None
    timezone: Zone | None = None
    grace: Duration | None = None
    on_demand: bool = False
    remind: Duration | None = None
    key: Key | None = None
    tags: Tags = ()
    alerts: TargetNames | None = None
    description: Description | None = None
    slug: Slug | None = None
    oncalendar: Expression | None = None
    from_finish: bool = False
    wait_for_first_signal: bool = False
    resume_on_signal: bool = False
    tolerate: Tolerance = 0
    min_duration: Duration | None = None
    depends_on: WatchNames = ()
    post_only: bool = False
    start_keywords: Keywords = ()
    success_keywords: Keywords = ()
    failure_keywords: Keywords = ()
    unmatched: Unmatched | None = None
    use_keywords: bool | None = None
    initial: Initial | None = None


class WatchPatch(HidesKey, Body, frozen=True):
    """Only what is named changes, and null gives the default: for `key`, a new random one."""

    name: WatchName | UnsetType = UNSET
    expire: Duration | UnsetType | None = UNSET
    retire: Duration | UnsetType | None = UNSET
    every: Duration | UnsetType | None = UNSET
    cron: Expression | UnsetType | None = UNSET
    timezone: Zone | UnsetType | None = UNSET
    grace: Duration | UnsetType | None = UNSET
    on_demand: bool | UnsetType | None = UNSET
    remind: Duration | UnsetType | None = UNSET
    key: Key | UnsetType | None = UNSET
    tags: Tags | UnsetType | None = UNSET
    alerts: TargetNames | UnsetType | None = UNSET
    description: Description | UnsetType | None = UNSET
    slug: Slug | UnsetType | None = UNSET
    oncalendar: Expression | UnsetType | None = UNSET
    from_finish: bool | UnsetType | None = UNSET
    wait_for_first_signal: bool | UnsetType | None = UNSET
    resume_on_signal: bool | UnsetType | None = UNSET
    tolerate: Tolerance | UnsetType | None = UNSET
    min_duration: Duration | UnsetType | None = UNSET
    depends_on: WatchNames | UnsetType | None = UNSET
    post_only: bool | UnsetType | None = UNSET
    start_keywords: Keywords | UnsetType | None = UNSET
    success_keywords: Keywords | UnsetType | None = UNSET
    failure_keywords: Keywords | UnsetType | None = UNSET
    unmatched: Unmatched | UnsetType | None = UNSET
    use_keywords: bool | UnsetType | None = UNSET


class NamedWatchRules(WatchRules, frozen=True, kw_only=True):
    name: WatchName
    if_match: ETag | None = None
    if_none_match: Literal["*"] | None = None


class WatchBatch(Body, frozen=True):
    watches: Annotated[list[NamedWatchRules], Meta(min_length=1, max_length=MOST_BATCH_ITEMS)]


class NamedPatch(Body, frozen=True, omit_defaults=True):
    name: WatchName
    changes: WatchPatch
    if_match: ETag | None = None


class PatchBatch(Body, frozen=True):
    watches: Annotated[list[NamedPatch], Meta(min_length=1, max_length=MOST_BATCH_ITEMS)]


class WatchResult(HidesKey, _Reply, frozen=True, omit_defaults=True):
    """What one watch of a batch would have got as a request of its own."""

    status: int
    id: WatchId | None = None
    key: Key | None = None
    error: str | None = None
    etag: str | None = None


class WatchResults(_Reply, frozen=True):
    results: list[WatchResult]


class Origin(_Reply, frozen=True):
    """Where a signal came from."""

    address: str
    method: str
    user_agent: str
    scheme: str


class Run(_Reply, frozen=True):
    """A run that has ended. One that sent no start has no duration."""

    started_at: Time | None
    ended_at: Time
    duration: float | None
    outcome: Literal["success", "failure"]
    exit_code: int | None
    output: str | None
    output_cut: bool = False  # only its end was kept
    too_short: bool = False  # it reported a success, but sooner than `min_duration`
    number: int = 0  # of the ping that ended it
    origin: Origin | None = None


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


class Ping(_Reply, frozen=True):
    """A signal other than a beat, and what it counted as."""

    number: int
    time: Time
    kind: PingKind
    origin: Origin | None
    run: str | None
    output: str | None
    output_cut: bool


class Flip(_Reply, frozen=True):
    """From this time on the watch stood so."""

    time: Time
    to: Standing


class Uptime(_Reply, frozen=True, rename={"week": "7d", "month": "30d", "quarter": "90d"}):
    """The share of the time without trouble, from 0 to 1. Time paused or new is left out."""

    week: float | None = None
    month: float | None = None
    quarter: float | None = None


class History(_Reply, frozen=True):
    """Newest first."""

    runs: list[Run]
    changes: list[Change]
    pings: tuple[Ping, ...] = ()
    flips: tuple[Flip, ...] = ()


class Act(_Reply, frozen=True):
    """An entry of the audit trail. `tag` is set for a silence of one of the watch's tags."""

    number: int
    time: Time
    by: str
    action: str
    detail: str
    tag: str | None


class Acts(_Reply, frozen=True):
    """Newest first."""

    entries: list[Act]


class Silence(_Reply, frozen=True):
    """`opens_at` and `closes_at` are of the window that is open, or else of the next."""

    id: str
    tag: str | None
    watch: str | None
    start: Time = field(name="from")
    until: Time | None
    cron: str | None
    timezone: str | None
    duration: float | None
    reason: str
    author: str
    created_at: Time
    active: bool
    opens_at: Time | None
    closes_at: Time | None


class Acknowledgement(_Reply, frozen=True):
    by: str
    at: Time
    note: str | None


class Alerting(_Reply, frozen=True):
    """The targets that are told, and what alerts wait for. `withheld`: some are waiting now."""

    targets: tuple[TargetName, ...] = ()
    acknowledged: Acknowledgement | None = None
    silences: tuple[Silence, ...] = ()
    waiting_on: tuple[str, ...] = ()
    withheld: bool = False


class Watch(HidesKey, _Reply, frozen=True):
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
    description: str | None = None
    slug: str | None = None
    oncalendar: str | None = None
    from_finish: bool = False
    wait_for_first_signal: bool = False
    resume_on_signal: bool = False
    tolerate: int = 0
    min_duration: float | None = None
    depends_on: tuple[str, ...] = ()
    post_only: bool = False
    start_keywords: tuple[str, ...] = ()
    success_keywords: tuple[str, ...] = ()
    failure_keywords: tuple[str, ...] = ()
    unmatched: Unmatched | None = None
    use_keywords: bool | None = None
    etag: str = ""
    schedule: str | None = None  # in words
    paused_until_signal: bool = False
    tolerated: int = 0  # how much of `tolerate` is used up
    pings: int = 0
    last_success: Time | None = None
    last_failure: Run | None = None
    origin: Origin | None = None
    uptime: Uptime = Uptime()
    alerting: Alerting = Alerting()


class WatchPage(_Reply, frozen=True):
    """`counts` has every state, and follows `tag` and `search`."""

    watches: list[Watch]
    next: str | None
    counts: dict[State, int]


class TagCount(_Reply, frozen=True):
    tag: str
    watches: int
    in_trouble: int


class TagPage(_Reply, frozen=True):
    tags: list[TagCount]
    next: str | None


class Schedule(_Reply, frozen=True):
    """`next` has the coming three slots, each with the offset of the schedule's zone."""

    words: str
    timezone: str | None
    next: list[str]


class Pause(Body, frozen=True, omit_defaults=True):
    """Until a time, for a duration, or with neither until resumed."""

    until: Time | None = None
    duration: Duration | None = None
    until_signal: bool = False  # a signal ends it too


class PauseTagged(Pause, frozen=True, kw_only=True):
    tag: Tag


class ResumeTagged(Body, frozen=True):
    tag: Tag


class Matched(_Reply, frozen=True):
    """How many watches have the tag."""

    matched: int


def format_uptime(share: float) -> str:
    """Rounded down, so that 100% means no trouble at all."""
    return f"{int(round(share * 10_000, 6)) / 100:g}%"
