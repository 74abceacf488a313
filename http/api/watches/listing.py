"""Pages of an organization's watches and tags, read a slice at a time while requests go on."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Annotated, NamedTuple, get_args

import msgspec

from tocsin.actors.refusals import Invalid
from tocsin.actors.watches.actor import Watches
from tocsin.actors.watches.directory import Directory, Filter
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.batches import slices
from tocsin.http.api.watches.inputs import READER, sees_secrets
from tocsin.http.api.watches.views import watch_view
from tocsin.http.decoding import query_of, whole_number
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
_MOST_WORDS = 20
_WELL = frozenset(wire.STATES).difference(wire.TROUBLE)
# An order is a sequence of parts, each of some states. All are sorted by name, but for _NEWEST.
_NEWEST = frozenset(wire.TROUBLE)
_PARTS: dict[str, list[frozenset[wire.State]]] = {
    "name": [frozenset(wire.STATES)],
    "trouble": [frozenset(wire.TROUBLE), _WELL],
    "newest_trouble": [_NEWEST, _WELL],
}
_LIMIT = doc.query("limit", doc.number(1, wire.MOST_PAGE_ITEMS), "A page's size; 100 by default.")
_AFTER = doc.query("after", str, "The `next` of the page before.")
_States = Annotated[str, matching(f"(({'|'.join(_STATES_BY_WORD)})([, ]+|$)|[, ])*")]
_PARAMETERS = (
    doc.query("state", _States, "Separated by commas; `trouble` stands for its four states."),
    doc.query("tag", str, "Only watches with this tag."),
    doc.query("search", str, "Only names that contain each of these words, in any case."),
    doc.query("target", str, "Only watches whose `alerts` has this name."),
    doc.query("order", wire.Order, "By `name`, the default, or with trouble first."),
    _LIMIT,
    _AFTER,
)


class Place(NamedTuple):
    part: int
    name: str
    since_ms: int = 0  # where the newest trouble comes first
    by_id: bool = False  # the id stands for a name that this reader may not see


@ROUTES.add(
    "GET /v1/watches",
    "listWatches",
    READER,
    parameters=_PARAMETERS,
    replies={200: doc.json(wire.WatchPage, "`next` is null on the last page.")},
)
async def list_watches(api: Api, request: Request, member: Member) -> Response:
    """List watches."""
    values = query_of(request)
    runtime, watches = api.actors.runtime, api.actors.watches
    organization, with_secrets = member.owner.organization, sees_secrets(member)
    search = values.get("search", "")
    if len(search.split()) > _MOST_WORDS:
        raise Invalid("parameter_invalid", f"search takes {_MOST_WORDS} words at most")
    shown = None if with_secrets else partial(watches.without_keys, organization)
    wanted = Filter(_states(values.get("state", "")), values.get("tag") or None, search, shown)
    if target := values.get("target"):
        wanted = wanted._replace(keeps=partial(_names_target, watches, organization, target))
    parts = _PARTS.get(values.get("order", "name"))
    if parts is None:
        raise Invalid("parameter_invalid", f"order must be among {', '.join(get_args(wire.Order))}")
    limit = _limit(values)
    after = _read_place(values["after"], watches, organization) if values.get("after") else None

    directory = watches.directory(organization)
    places = await _find(directory, wanted, parts, after, limit + 1)
    following = None
    if len(places) > limit:
        following = _write_place(places[limit - 1], watches, organization)

    def look(some: Sequence[Place]) -> list[wire.Watch]:
        found = map(watches.up_to_date, watches.all_named(organization, [it.name for it in some]))
        return [
            watch_view(api.actors, it, with_secrets=with_secrets, with_output=False) for it in found
        ]

    views = []
    for some in slices(places[:limit], _VIEWS_PER_SLICE):
        views += await runtime.read(partial(look, some))
    counts = await directory.counts_of(wanted)
    await runtime.barrier()  # counting may take several slices, so it is no single `read`
    return JSON_OK, encode_json(wire.WatchPage(views, following, counts))


@ROUTES.add(
    "GET /v1/tags",
    "listTags",
    READER,
    parameters=[doc.query("prefix", str, "Only tags that begin so, in any case."), _LIMIT, _AFTER],
    replies={200: doc.json(wire.TagPage, "In order. `next` is null on the last page.")},
)
async def list_tags(api: Api, request: Request, member: Member) -> Response:
    """List the tags of an organization's watches."""
    values = query_of(request)
    watches, organization, limit = api.actors.watches, member.owner.organization, _limit(values)

    def look() -> wire.TagPage:
        directory = watches.directory(organization)
        tags = directory.tags(values.get("after") or None, values.get("prefix", ""))
        if not sees_secrets(member):
            tags = (tag for tag in tags if watches.without_keys(organization, tag) == tag)
        found = []
        for tag in islice(tags, limit + 1):
            counts = directory.counts(tag)
            troubled = sum(counts[state] for state in wire.TROUBLE)
            found.append(wire.TagCount(tag, sum(counts.values()), troubled))
        return wire.TagPage(found[:limit], found[limit - 1].tag if len(found) > limit else None)

    return JSON_OK, encode_json(await api.actors.runtime.read(look))


async def _find(
    directory: Directory,
    wanted: Filter,
    parts: list[frozenset[wire.State]],
    after: Place | None,
    most: int,
) -> list[Place]:
    places: list[Place] = []
    for part, states in enumerate(parts):
        if (after and part < after.part) or len(places) == most:
            continue
        narrowed = wanted._replace(states=states.intersection(wanted.states))
        last, room = after if after and after.part == part else None, most - len(places)
        if states is _NEWEST:
            passed = (last.since_ms, last.name) if last else None
            newest = await directory.find_newest_trouble(narrowed, passed, room)
            places += [Place(part, name, since_ms) for since_ms, name in newest]
        else:
            names = await directory.find(narrowed, last.name if last else None, room)
            places += [Place(part, name) for name in names]
    return places


def _names_target(watches: Watches, organization: str, target: str, name: str) -> bool:
    watch = watches.named(organization, name)
    return watch is not None and target in (watch.rules.alerts or ())


def _limit(values: dict[str, str]) -> int:
    return whole_number("limit", values.get("limit", "100"), 1, wire.MOST_PAGE_ITEMS)


def _states(text: str) -> tuple[wire.State, ...]:
    words = text.replace(",", " ").split()
    if not _STATES_BY_WORD.keys() >= set(words):
        raise Invalid("parameter_invalid", f"state must be among {', '.join(_STATES_BY_WORD)}")
    return tuple(state for word in words for state in _STATES_BY_WORD[word]) or wire.STATES


def _write_place(place: Place, watches: Watches, organization: str) -> str:
    if (masked := watches.without_keys(organization, place.name)) != place.name:
        watch = watches.named(organization, place.name)
        place = place._replace(name=watch.id if watch else masked, by_id=watch is not None)
    return base64.urlsafe_b64encode(encode_json(place)).decode().rstrip("=")


def _read_place(text: str, watches: Watches, organization: str) -> Place:
    with suppress(ValueError, msgspec.DecodeError):
        place = msgspec.json.decode(base64.urlsafe_b64decode(f"{text}=="), type=Place)
        if not place.by_id:
            return place
        if (watch := watches.with_id(place.name)) and watch.organization == organization:
            return place._replace(name=watch.name)
    raise Invalid("parameter_invalid", "after must be the next of an earlier page")
