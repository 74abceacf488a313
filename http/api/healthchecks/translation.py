"""A check's settings as a watch's rules: the one translation, for the API and for the import."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from tocsin.wire.output import one_line
from tocsin.wire.watches import WatchRules

# What Healthchecks makes of a check of which it is told nothing. A started run has `grace` to end.
NEW_CHECK = WatchRules(
    every=86_400,
    grace=3_600,
    retire=3_600,
    from_finish=True,
    wait_for_first_signal=True,
    resume_on_signal=True,
)
NO_SCHEDULE = {"every": None, "cron": None, "oncalendar": None}

UNNAMED = "unnamed"
_LONGEST_NAME = 190  # which leaves room for a mark


class CheckSettings(Struct, frozen=True, kw_only=True):
    """What is left out stays as it is. Unknown fields are ignored, as Healthchecks does."""

    name: str | None = None
    slug: str | None = None
    tags: str | None = None
    desc: str | None = None
    timeout: float | None = None
    grace: float | None = None
    schedule: str | None = None
    tz: str | None = None
    manual_resume: bool | None = None
    methods: Literal["", "POST"] | None = None
    channels: str | None = None
    start_kw: str | None = None
    success_kw: str | None = None
    failure_kw: str | None = None
    subject: str | None = None  # the old name of success_kw
    subject_fail: str | None = None  # and of failure_kw
    filter_http_body: bool | None = None
    filter_default_fail: bool | None = None


def changes(check: CheckSettings, present: WatchRules) -> dict[str, Any]:
    """The rules that these settings change, by name. Its name and channels are the caller's."""
    found = _schedule(check, present)
    if check.grace is not None:
        found["grace"] = check.grace
        if present.retire == present.grace:  # a `retire` that was set apart stays
            found["retire"] = check.grace
    if check.slug is not None:
        found["slug"] = check.slug or None
    if check.tags is not None:
        found["tags"] = tuple(dict.fromkeys(check.tags.split()))
    if check.desc is not None:
        found["description"] = check.desc or None
    if check.manual_resume is not None:
        found["resume_on_signal"] = not check.manual_resume
    if check.methods is not None:
        found["post_only"] = check.methods == "POST"
    return found | _filters(check, present)


def _schedule(check: CheckSettings, present: WatchRules) -> dict[str, Any]:
    """A schedule outranks a timeout, and a zone means nothing without one."""
    zone = {"timezone": check.tz} if check.tz else {}
    if schedule := (check.schedule or "").strip():
        is_cron = "\n" not in schedule and (len(schedule.split()) == 5 or schedule[0] == "@")
        kind = "cron" if is_cron else "oncalendar"
        return NO_SCHEDULE | zone | {kind: schedule, "on_demand": False}
    if check.timeout is None:
        return zone if present.cron or present.oncalendar else {}
    if present.every or present.cron or present.oncalendar:
        return NO_SCHEDULE | {"every": check.timeout, "timezone": None}
    # A watch without a schedule shows one of these rules as its timeout.
    return {"expire" if present.expire else "retire": check.timeout}


def _filters(check: CheckSettings, present: WatchRules) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for rule, text in (
        ("start_keywords", check.start_kw),
        ("success_keywords", check.subject),
        ("success_keywords", check.success_kw),
        ("failure_keywords", check.subject_fail),
        ("failure_keywords", check.failure_kw),
    ):
        if text is not None:
            found[rule] = tuple(filter(None, map(str.strip, text.split(","))))
    if check.filter_default_fail not in (None, present.unmatched == "fail"):
        found["unmatched"] = "fail" if check.filter_default_fail else "ignore"
    if not found and check.filter_http_body is None:
        return found
    # Unlike a watch's, a check's keywords do not switch themselves on.
    was_on = bool(present.use_keywords)
    is_on = was_on if check.filter_http_body is None else check.filter_http_body
    if is_on and not was_on:
        found.setdefault("unmatched", present.unmatched or "ignore")
    after = msgspec.structs.replace(present, **found)
    keywords = after.start_keywords or after.success_keywords or after.failure_keywords
    if is_on or keywords or after.unmatched == "fail":
        return found | {"use_keywords": is_on}
    # With nothing to switch off, keywords that the watch is given later must work as usual.
    return found | {"use_keywords": None, "unmatched": None}


def new_rules(changed: dict[str, Any]) -> WatchRules:
    """A new check with these changes, or a ValidationError if one is outside its limits."""
    return msgspec.convert(msgspec.structs.asdict(NEW_CHECK) | changed, WatchRules)


def unique_key(key: str) -> str:
    """How Healthchecks names a check to those who may not know its UUID."""
    return hashlib.sha1(key.replace("-", "")[:16].encode(), usedforsecurity=False).hexdigest()


def plain_name(title: str) -> str:
    """As near as a watch's name can come. It may be empty."""
    name = one_line(title).replace("/", "-")[:_LONGEST_NAME].strip()
    return "" if name in (".", "..") else name


def marked_name(title: str, key: str) -> str:
    """For a name that is empty or taken. The mark is stable, and does not reveal the key."""
    return f"{plain_name(title) or UNNAMED} {_mark(key)}"


def title_of(name: str, key: str) -> str:
    """The check's name: a watch's, without the mark."""
    title, _, last = name.rpartition(" ")
    if len(last) != 8 or last != _mark(key):
        return name
    return "" if title == UNNAMED else title


def _mark(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:8]


def slug_of(title: str) -> str:
    """Versions 1 and 2 of the API make the slug from the name."""
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", letters)).strip("-_")[:100]


def channel_names(channels: str) -> Sequence[str] | None:
    """The ids or names in a check's `channels`; None for all of them."""
    if channels.strip() == "*":
        return None
    return [each.strip() for each in channels.split(",")] if channels.strip() else []
