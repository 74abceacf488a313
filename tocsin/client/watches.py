"""The watch API."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import quote

import msgspec

from tocsin.client.batches import send_all
from tocsin.client.errors import Refused
from tocsin.client.session import Session, decode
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

Until = datetime | float | None
"""A time, or a number of seconds from now, or until resumed."""


def checked_name(name: str) -> str:
    try:
        return str(msgspec.convert(name, WatchName))
    except msgspec.ValidationError:
        raise ValueError(f"{name!r} is not a watch name: give {NAME_FORM}") from None


async def set_watch(session: Session, name: str, rules: WatchRules) -> Watch:
    """Create a watch, or replace its rules while it keeps its key, state and history."""
    return decode(await session.call("PUT", _path(name), rules), Watch)


async def set_watches(session: Session, watches: Mapping[str, WatchRules]) -> list[WatchResult]:
    """`set_watch` for any number of names, 1,000 to a request. One result each, in order."""
    named = (
        NamedWatchRules(name=name, **msgspec.structs.asdict(rules))
        for name, rules in watches.items()
    )
    return await send_all(session, "/v1/batch/watches", "watches", named, WatchResults)


async def get_watch(session: Session, name: str) -> Watch:
    """The watch as it stands."""
    return decode(await session.call("GET", _path(name)), Watch)


async def watch_history(session: Session, name: str) -> History:
    """The watch's recent runs and changes, newest first."""
    return decode(await session.call("GET", f"{_path(name)}/history"), History)


async def list_watches(
    session: Session,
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
        page = decode(await session.call("GET", "/v1/watches", query=query), WatchPage)
        watches.update((watch.id, watch) for watch in page.watches)
        after = page.next
        if after is None:
            return list(watches.values())


async def delete_watch(session: Session, name: str) -> bool:
    """Whether there was such a watch, as the last attempt found it."""
    try:
        await session.call("DELETE", _path(name))
    except Refused as error:
        if error.code != "watch_not_found":
            raise
        return False
    return True


async def pause_watch(session: Session, name: str, until: Until = None) -> Watch:
    """Raise nothing until a time, for a number of seconds, or until resumed."""
    return decode(await session.call("POST", f"{_path(name)}/pause", _pause(until)), Watch)


async def resume_watch(session: Session, name: str) -> Watch:
    """End a pause."""
    return decode(await session.call("POST", f"{_path(name)}/resume"), Watch)


async def pause_tagged(session: Session, tag: str, until: Until = None) -> int:
    """Pause the watches that have the tag. Returns how many do."""
    body = PauseTagged(tag=tag, **msgspec.structs.asdict(_pause(until)))
    return decode(await session.call("POST", "/v1/batch/pause", body), Matched).matched


async def resume_tagged(session: Session, tag: str) -> int:
    """Resume the watches that have the tag. Returns how many do."""
    response = await session.call("POST", "/v1/batch/resume", ResumeTagged(tag))
    return decode(response, Matched).matched


def _pause(until: Until) -> Pause:
    if isinstance(until, datetime):
        return Pause(until=until.astimezone(UTC).isoformat())
    return Pause(duration=until)


def _path(name: str) -> str:
    return f"/v1/watches/{quote(checked_name(name), safe='')}"
