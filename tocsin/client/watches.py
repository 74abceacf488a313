"""The watch API."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from types import NoneType
from typing import Literal, TypeVar, get_args
from urllib.parse import quote

import msgspec

from tocsin.client.calls.batches import send_all
from tocsin.client.calls.caller import Caller
from tocsin.client.calls.endpoint import Query
from tocsin.client.errors import IgnoreRefusal
from tocsin.client.keys import Key, checked_key, new_key
from tocsin.client.settings import Duration
from tocsin.wire.durations import to_seconds
from tocsin.wire.ping_keys import NewPingKey, PingKey
from tocsin.wire.watch_edits import SCHEDULES
from tocsin.wire.watches import (
    MOST_PAGE_ITEMS,
    NAME_FORM,
    TROUBLE,
    History,
    Matched,
    NamedPatch,
    NamedWatchRules,
    Order,
    Pause,
    PauseTagged,
    ResumeTagged,
    Schedule,
    State,
    TagCount,
    TagPage,
    Watch,
    WatchName,
    WatchPage,
    WatchPatch,
    WatchResult,
    WatchResults,
    WatchRules,
)

_Page = TypeVar("_Page", WatchPage, TagPage)
_BATCH = "/v1/batch/watches"
_MOST_READINGS = 3

Until = datetime | Duration | None
"""A time, or a duration from now, or until resumed."""


def checked_name(name: str) -> str:
    try:
        return str(msgspec.convert(name, WatchName))
    except msgspec.ValidationError:
        raise ValueError(f"{name!r} is not a watch name: give {NAME_FORM}") from None


async def set_watch(
    caller: Caller,
    name: str,
    rules: WatchRules,
    *,
    if_match: str | None = None,
    only_new: bool = False,
) -> Watch:
    """Create a watch, or replace its rules while it keeps its key, state and history."""
    conditions = _unchanged(if_match) | ({"If-None-Match": "*"} if only_new else {})
    return await caller.call("PUT", watch_path(name), Watch, rules, headers=conditions)


async def set_watches(
    caller: Caller, watches: Mapping[str, WatchRules], *, only_new: bool = False
) -> list[WatchResult]:
    """`set_watch` for any number of names, 1,000 to a request. One result each, in order."""
    named = (
        NamedWatchRules(
            name=name, if_none_match="*" if only_new else None, **msgspec.structs.asdict(rules)
        )
        for name, rules in watches.items()
    )
    return await send_all(caller, _BATCH, "watches", named, WatchResults)


async def edit_watch(
    caller: Caller, name: str, changes: WatchPatch, *, if_match: str | None = None
) -> Watch:
    """Change only what is named. With a watch's `etag`, only if nobody has changed it since."""
    return await caller.call(
        "PATCH", watch_path(name), Watch, changes, headers=_unchanged(if_match)
    )


async def edit_watches(
    caller: Caller, changes: Mapping[str, WatchPatch], *, if_match: Mapping[str, str] | None = None
) -> list[WatchResult]:
    """`edit_watch` for any number of names. One result each, in order."""
    etags = if_match or {}
    named = (NamedPatch(name, patch, etags.get(name)) for name, patch in changes.items())
    return await send_all(caller, _BATCH, "watches", named, WatchResults, "PATCH")


async def rename_watch(caller: Caller, name: str, new_name: str) -> Watch:
    """The watch keeps its id, key, state and history."""
    return await edit_watch(caller, name, WatchPatch(name=checked_name(new_name)))


async def rotate_watch_key(caller: Caller, name: str, key: Key | None = None) -> Watch:
    """Give the watch this key, or a random one. Signals to the old key stop counting."""
    # Made here, so that a retry sets the same key again.
    key = new_key() if key is None else checked_key(key)
    return await edit_watch(caller, name, WatchPatch(key=key))


async def get_watch(caller: Caller, name: str) -> Watch:
    """The watch as it stands."""
    return await caller.call("GET", watch_path(name), Watch)


async def watch_history(caller: Caller, name: str) -> History:
    """The watch's runs, changes, pings and flips, newest first."""
    return await caller.call("GET", f"{watch_path(name)}/history", History)


async def list_watches(
    caller: Caller,
    *,
    states: Iterable[State | Literal["trouble"]] = (),
    tag: str | None = None,
    search: str | None = None,
    order: Order = "name",
) -> list[Watch]:
    """Every watch that matches, from as many pages as it takes."""
    if order not in get_args(Order):
        raise ValueError(f"{order!r} is not an order: give one of {', '.join(get_args(Order))}")
    wanted = states if isinstance(states, str) else ",".join(states)
    # Pages go by name: in an order by state, a watch could slip to a page that has been read.
    query = {"state": wanted or None, "tag": tag, "search": search, "limit": MOST_PAGE_ITEMS}
    found: dict[str, Watch] = {}
    for _ in range(_MOST_READINGS):
        pages = await _pages(caller, "/v1/watches", WatchPage, query)
        found |= {watch.id: watch for page in pages for watch in page.watches}
        # A renamed one still can, and then the counts show more watches than were found.
        if wanted or len(pages) == 1 or len(found) >= sum(pages[-1].counts.values()):
            break
    return sorted(found.values(), key=partial(_place, order))


def _place(order: Order, watch: Watch) -> tuple[bool, float, str, str]:
    is_first = order != "name" and watch.state in TROUBLE
    by_time = is_first and order == "newest_trouble"
    since = datetime.fromisoformat(watch.since).timestamp() if by_time else 0
    return not is_first, -since, watch.name.casefold(), watch.name


async def list_tags(caller: Caller) -> list[TagCount]:
    """Every tag, with how many watches have it and how many of those are in trouble."""
    return [tag for page in await _pages(caller, "/v1/tags", TagPage, {}) for tag in page.tags]


async def preview_schedule(caller: Caller, rules: WatchRules) -> Schedule:
    """The schedule of these rules in words, and its next slots."""
    query = {name: getattr(rules, name) for name in (*SCHEDULES, "timezone")}
    return await caller.call("GET", "/v1/schedule", Schedule, query=query)


async def delete_watch(caller: Caller, name: str, *, if_match: str | None = None) -> bool:
    """Whether there was such a watch, as the last attempt found it."""
    with IgnoreRefusal("watch_not_found"):
        await caller.call("DELETE", watch_path(name), NoneType, headers=_unchanged(if_match))
        return True
    return False


async def pause_watch(
    caller: Caller, name: str, until: Until = None, *, until_signal: bool = False
) -> Watch:
    """Stop its events and alerts for a time. With `until_signal`, a signal ends that sooner."""
    return await caller.call(
        "POST", f"{watch_path(name)}/pause", Watch, _pause(until, until_signal)
    )


async def resume_watch(caller: Caller, name: str) -> Watch:
    """End a pause."""
    return await caller.call("POST", f"{watch_path(name)}/resume", Watch)


async def pause_tagged(
    caller: Caller, tag: str, until: Until = None, *, until_signal: bool = False
) -> int:
    """Pause the watches that have the tag. Returns how many do."""
    body = PauseTagged(tag=tag, **msgspec.structs.asdict(_pause(until, until_signal)))
    return (await caller.call("POST", "/v1/batch/pause", Matched, body)).matched


async def resume_tagged(caller: Caller, tag: str) -> int:
    """Resume the watches that have the tag. Returns how many do."""
    return (await caller.call("POST", "/v1/batch/resume", Matched, ResumeTagged(tag))).matched


async def set_ping_key(caller: Caller, key: str | None = None) -> str:
    """Put this key in force, or a new random one, and return it. The old one stops working."""
    return (await caller.call("PUT", "/v1/ping-key", PingKey, NewPingKey(key))).key


async def get_ping_key(caller: Caller) -> str | None:
    """The key with which jobs reach watches by slug, if one has been set."""
    with IgnoreRefusal("ping_key_not_set"):
        return (await caller.call("GET", "/v1/ping-key", PingKey)).key
    return None


async def _pages(caller: Caller, path: str, kind: type[_Page], query: Query) -> list[_Page]:
    pages = [await caller.call("GET", path, kind, query=query)]
    while (after := pages[-1].next) is not None:
        pages.append(await caller.call("GET", path, kind, query={**query, "after": after}))
    return pages


def _pause(until: Until, until_signal: bool) -> Pause:
    if isinstance(until, datetime):
        return Pause(until=until.astimezone(UTC).isoformat(), until_signal=until_signal)
    return Pause(duration=None if until is None else to_seconds(until), until_signal=until_signal)


def _unchanged(etag: str | None) -> dict[str, str]:
    return {} if etag is None else {"If-Match": etag}


def watch_path(name: str) -> str:
    return f"/v1/watches/{quote(checked_name(name), safe='')}"
