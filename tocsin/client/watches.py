"""The watch API."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from types import NoneType
from typing import Literal
from urllib.parse import quote

import msgspec

from tocsin.client.batches import send_all
from tocsin.client.caller import Caller
from tocsin.client.errors import Refused
from tocsin.client.settings import Duration
from tocsin.wire.durations import to_seconds
from tocsin.wire.watches import (
    MOST_PAGE_ITEMS,
    NAME_FORM,
    History,
    Matched,
    NamedWatchRules,
    Order,
    Pause,
    PauseTagged,
    ResumeTagged,
    State,
    Watch,
    WatchName,
    WatchPage,
    WatchResult,
    WatchResults,
    WatchRules,
)

Until = datetime | Duration | None
"""A time, or a duration from now, or until resumed."""


def checked_name(name: str) -> str:
    try:
        return str(msgspec.convert(name, WatchName))
    except msgspec.ValidationError:
        raise ValueError(f"{name!r} is not a watch name: give {NAME_FORM}") from None


async def set_watch(caller: Caller, name: str, rules: WatchRules) -> Watch:
    """Create a watch, or replace its rules while it keeps its key, state and history."""
    return await caller.call("PUT", _path(name), Watch, rules)


async def set_watches(caller: Caller, watches: Mapping[str, WatchRules]) -> list[WatchResult]:
    """`set_watch` for any number of names, 1,000 to a request. One result each, in order."""
    named = (
        NamedWatchRules(name=name, **msgspec.structs.asdict(rules))
        for name, rules in watches.items()
    )
    return await send_all(caller, "/v1/batch/watches", "watches", named, WatchResults)


async def get_watch(caller: Caller, name: str) -> Watch:
    """The watch as it stands."""
    return await caller.call("GET", _path(name), Watch)


async def watch_history(caller: Caller, name: str) -> History:
    """The watch's recent runs and changes, newest first."""
    return await caller.call("GET", f"{_path(name)}/history", History)


async def list_watches(
    caller: Caller,
    *,
    states: Iterable[State | Literal["trouble"]] = (),
    tag: str | None = None,
    search: str | None = None,
    order: Order = "name",
) -> list[Watch]:
    """Every watch that matches, from as many pages as it takes."""
    wanted = states if isinstance(states, str) else ",".join(states)
    filters = {"state": wanted or None, "tag": tag, "search": search, "order": order}
    # By id: a watch whose state changes between two pages can be on both.
    watches: dict[str, Watch] = {}
    after = None
    while True:
        query = {**filters, "limit": MOST_PAGE_ITEMS, "after": after}
        page = await caller.call("GET", "/v1/watches", WatchPage, query=query)
        watches.update((watch.id, watch) for watch in page.watches)
        after = page.next
        if after is None:
            return list(watches.values())


async def delete_watch(caller: Caller, name: str) -> bool:
    """Whether there was such a watch, as the last attempt found it."""
    try:
        await caller.call("DELETE", _path(name), NoneType)
    except Refused as error:
        if error.code != "watch_not_found":
            raise
        return False
    return True


async def pause_watch(caller: Caller, name: str, until: Until = None) -> Watch:
    """Raise nothing until a time, for a duration, or until resumed."""
    return await caller.call("POST", f"{_path(name)}/pause", Watch, _pause(until))


async def resume_watch(caller: Caller, name: str) -> Watch:
    """End a pause."""
    return await caller.call("POST", f"{_path(name)}/resume", Watch)


async def pause_tagged(caller: Caller, tag: str, until: Until = None) -> int:
    """Pause the watches that have the tag. Returns how many do."""
    body = PauseTagged(tag=tag, **msgspec.structs.asdict(_pause(until)))
    return (await caller.call("POST", "/v1/batch/pause", Matched, body)).matched


async def resume_tagged(caller: Caller, tag: str) -> int:
    """Resume the watches that have the tag. Returns how many do."""
    return (await caller.call("POST", "/v1/batch/resume", Matched, ResumeTagged(tag))).matched


def _pause(until: Until) -> Pause:
    if isinstance(until, datetime):
        return Pause(until=until.astimezone(UTC).isoformat())
    return Pause(duration=None if until is None else to_seconds(until))


def _path(name: str) -> str:
    return f"/v1/watches/{quote(checked_name(name), safe='')}"
