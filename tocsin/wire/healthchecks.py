"""The replies of Healthchecks' management API."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

CheckStatus = Literal["new", "up", "grace", "down", "paused", "started"]
PingType = Literal["start", "success", "fail", "log", "ign"]


class Check(Struct, gc=False):
    """Without the permission `watch` it has `unique_key` in place of `uuid` and what follows."""

    name: str
    slug: str
    tags: str
    desc: str
    grace: int
    n_pings: int
    status: CheckStatus
    started: bool
    last_ping: str | None
    next_ping: str | None
    manual_resume: bool
    methods: Literal["", "POST"]
    subject: str
    subject_fail: str
    start_kw: str
    success_kw: str
    failure_kw: str
    filter_subject: bool
    filter_body: bool
    filter_http_body: bool
    filter_default_fail: bool
    badge_url: str
    last_duration: int | UnsetType = UNSET
    timeout: int | UnsetType = UNSET
    schedule: str | UnsetType = UNSET
    tz: str | UnsetType = UNSET
    unique_key: str | UnsetType = UNSET
    uuid: str | UnsetType = UNSET
    ping_url: str | UnsetType = UNSET
    update_url: str | UnsetType = UNSET
    pause_url: str | UnsetType = UNSET
    resume_url: str | UnsetType = UNSET
    channels: str | UnsetType = UNSET


class CheckList(Struct):
    checks: list[Check]


class CheckPing(Struct):
    type: PingType
    date: str
    n: int
    scheme: str
    remote_addr: str
    method: str
    ua: str
    rid: str | None
    body_url: str | None
    duration: float | UnsetType = UNSET


class CheckPings(Struct):
    pings: list[CheckPing]


class CheckFlip(Struct):
    timestamp: str
    up: Literal[0, 1]


class CheckFlips(Struct):
    flips: list[CheckFlip]


class CheckChannel(Struct):
    """An alert target."""

    id: str
    name: str
    kind: str


class CheckChannels(Struct):
    channels: list[CheckChannel]


class BadgeUrls(Struct):
    """Those that end in 3 tell `late` from `up`."""

    svg: str
    svg3: str
    json: str
    json3: str
    shields: str
    shields3: str


class Badges(Struct):
    """By tag; `*` is for all the watches."""

    badges: dict[str, BadgeUrls]


class BadgeCounts(Struct):
    status: Literal["up", "late", "down"]
    total: int
    grace: int
    down: int


class Shield(Struct, rename="camel"):
    """For the endpoint badges of Shields.io."""

    schema_version: int
    label: str
    message: str
    color: str


class Problem(Struct):
    error: str
