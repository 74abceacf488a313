"""A page of an organization's watches, read a slice at a time while requests go on."""

import base64
from collections.abc import Sequence
from functools import partial
from typing import Annotated, get_args

import msgspec

from tocsin.actors.refusals import Invalid
from tocsin.actors.watches.directory import Directory, Filter
from tocsin.actors.watches.state import address
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.watches.bulk import slices
from tocsin.http.api.watches.inputs import READER, sees_secrets
from tocsin.http.api.watches.views import watch_view
from tocsin.http.decoding import single_values, whole_number
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_OK, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import watches as wire
from tocsin.wire.notifications import matching

ROUTES = Routes()

_VIEWS_PER_SLICE = 20
_STATES_BY_WORD: dict[str, tuple[wire.State, ...]] = {
    **{state: (state,) for state in wire.STATES},
    "trouble": wire.TROUBLE,
}
# An order is a sequence of parts, each of some states and sorted by name.
_PARTS: dict[str, list[frozenset[wire.State]]] = {
    "name": [frozenset(wire.STATES)],
    "trouble": [frozenset(wire.TROUBLE), frozenset(wire.STATES).difference(wire.TROUBLE)],
}
_States = Annotated[str, matching(f"(({'|'.join(_STATES_BY_WORD)})([, ]+|$)|[, ])*")]
_PARAMETERS = (
    doc.query("state", _States, "Separated by commas; `trouble` stands for its four states."),
    doc.query("tag", str, "Only watches with this tag."),
    doc.query("search", str, "Only names that contain this text, in any case."),
    doc.query("order", wire.Order, "By `name`, the default, or those in `trouble` first."),
    doc.query("limit", doc.number(1, wire.MOST_PAGE_ITEMS), "A page's size; 100 by default."),
    doc.query("after", str, "The `next` of the page before."),
)

Place = tuple[int, str]  # a part, and a name in it


@ROUTES.add(
    "GET /v1/watches",
    "listWatches",
    READER,
    parameters=_PARAMETERS,
    replies={200: doc.json(wire.WatchPage, "`next` is null on the last page.")},
)
async def list_watches(api: Api, request: Request, member: Member) -> Response:
    """List watches."""
    values = single_values(request.query, [each.name for each in _PARAMETERS])
    wanted = Filter(
        _states(values.get("state", "")), values.get("tag") or None, values.get("search", "")
    )
    parts = _PARTS.get(values.get("order", "name"))
    if parts is None:
        raise Invalid("parameter_invalid", f"order must be {' or '.join(get_args(wire.Order))}")
    limit = whole_number("limit", values.get("limit", "100"), 1, wire.MOST_PAGE_ITEMS)
    after = _read_place(values["after"]) if values.get("after") else None

    runtime, watches = api.actors.runtime, api.actors.watches
    organization = member.owner.organization
    directory = watches.directory(organization)
    places = await _find(directory, wanted, parts, after, limit + 1)

    def look(some: Sequence[Place]) -> list[wire.Watch]:
        found = (watches.get(address(organization, name)) for _, name in some)
        return [
            watch_view(watches.up_to_date(watch), runtime.clock, with_key=sees_secrets(member))
            for watch in found
            if watch is not None
        ]

    views = []
    for some in slices(places[:limit], _VIEWS_PER_SLICE):
        views += await runtime.read(partial(look, some))
    counts = await runtime.read(partial(directory.counts, wanted.tag))
    following = _write_place(places[limit - 1]) if len(places) > limit else None
    return JSON_OK, encode_json(wire.WatchPage(views, following, counts))


async def _find(
    directory: Directory,
    wanted: Filter,
    parts: list[frozenset[wire.State]],
    after: Place | None,
    most: int,
) -> list[Place]:
    first, name = after or (0, None)
    places: list[Place] = []
    for part, states in enumerate(parts):
        if part >= first:
            narrowed = wanted._replace(states=states.intersection(wanted.states))
            names = await directory.find(
                narrowed, name if part == first else None, most - len(places)
            )
            places += [(part, found) for found in names]
    return places


def _states(text: str) -> tuple[wire.State, ...]:
    words = text.replace(",", " ").split()
    if not _STATES_BY_WORD.keys() >= set(words):
        raise Invalid("parameter_invalid", f"state must be among {', '.join(_STATES_BY_WORD)}")
    return tuple(state for word in words for state in _STATES_BY_WORD[word]) or wire.STATES


def _write_place(place: Place) -> str:
    return base64.urlsafe_b64encode(encode_json(place)).decode().rstrip("=")


def _read_place(text: str) -> Place:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(f"{text}=="), type=Place)
    except (ValueError, msgspec.DecodeError):
        raise Invalid("parameter_invalid", "after must be the next of an earlier page") from None
