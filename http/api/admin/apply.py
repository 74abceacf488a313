"""Applying a whole configuration, as one turn."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, assert_never

import trio

from tocsin.actors.access.audit import Author
from tocsin.actors.access.grants import Give, new_grant_id
from tocsin.actors.access.together import placed, tell_together
from tocsin.actors.access.tokens import Issue
from tocsin.actors.alerts.targets import put_target
from tocsin.actors.assembly import Actors
from tocsin.actors.refusals import Invalid, Refusal
from tocsin.actors.runtime.kind import Addressed
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.admin.applied_watches import removals, watch_message
from tocsin.http.api.admin.grants import grant_of
from tocsin.http.api.admin.operator import ADMIN
from tocsin.http.api.admin.organizations import limits_message
from tocsin.http.api.admin.tokens import expiry_time, terms_of
from tocsin.http.api.watches.ordering import parents_first
from tocsin.http.api.watches.silences import put_named
from tocsin.http.decoding import JsonBody, query_of
from tocsin.http.exchange import BATCH_BYTES, Api, Request
from tocsin.http.replies import JSON_OK, Response, TooLarge, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import configuration as wire
from tocsin.wire.admin import Difference, GrantTerms

ROUTES = Routes()

_CONFIGURATION = JsonBody(wire.Configuration)
_Entry = (
    wire.HashedToken
    | GrantTerms
    | wire.AppliedLimits
    | wire.AppliedTarget
    | wire.AppliedWatch
    | wire.AppliedSilence
)


@ROUTES.add(
    "POST /v1/admin/apply",
    "applyConfiguration",
    ADMIN,
    parameters=[
        doc.query("dry_run", bool, "Only say what would change."),
        doc.query(
            "prune", bool, "Delete the other watches of each organization that has one here."
        ),
        doc.query("prune_all", bool, "The same, even if none of those that exist would be left."),
    ],
    body=_CONFIGURATION,
    body_limit=BATCH_BYTES,
    replies={
        200: doc.json(wire.Changes, "What changed, as the audit trail has it."),
        409: doc.error("An entry does not fit what exists, such as a token that was revoked."),
        429: doc.error("An entry would pass a limit."),
    },
)
async def apply(api: Api, request: Request, operator: Principal) -> Response:
    """Set tokens, grants, limits, targets, watches and silences together.

    All of it takes effect, or none. A refusal ends with the place of the entry.
    """
    actors, query, configuration = api.actors, query_of(request), _CONFIGURATION.of(request)
    dry_run, prune, prune_all = (_flag(query, name) for name in ("dry_run", "prune", "prune_all"))
    entries = list(_entries(configuration))
    if len(entries) > wire.MOST_ENTRIES:
        raise TooLarge("too_many_entries", f"apply {wire.MOST_ENTRIES} entries at most at a time")
    steps, seen = [], set()
    for place, entry in entries:
        await trio.lowlevel.checkpoint()
        try:
            if (identity := _identity(entry)) in seen:
                raise Invalid("entry_repeated", "an earlier entry sets the same thing; keep one")
            seen.add(identity)
            steps.append((place, await _message(actors, operator.author, entry)))
        except Refusal as refusal:
            raise placed(refusal, place) from None
    if prune or prune_all:
        steps += removals(actors, operator.author, configuration.watches, prune_all)
    notes = await tell_together(actors.runtime, actors.audit, steps, rehearse=dry_run)
    changes = [Difference(it.action, it.organization, it.name, it.detail) for it in notes]
    return JSON_OK, encode_json(wire.Changes(changes))


def _flag(query: dict[str, str], name: str) -> bool:
    """An empty value may be a script's unset variable, so it turns on only what is harmless."""
    value = query.get(name, "false").lower()
    if value in ("true", "1") or (value == "" and name == "dry_run"):
        return True
    if value in ("false", "0"):
        return False
    raise Invalid("parameter_invalid", f"{name} must be true or false")


def _entries(configuration: wire.Configuration) -> Iterator[tuple[str, Any]]:
    """In the order of the fields, so that limits and targets are there before the watches."""
    for section in configuration.__struct_fields__:
        entries = getattr(configuration, section)
        for number in _watch_order(entries) if section == "watches" else range(len(entries)):
            yield f"$.{section}[{number}]", entries[number]


def _watch_order(watches: Sequence[wire.AppliedWatch]) -> list[int]:
    names = [(it.organization, it.name) for it in watches]
    parents = [[(it.organization, name) for name in it.depends_on or ()] for it in watches]
    return parents_first(names, parents)


def _identity(entry: _Entry) -> Hashable:
    if isinstance(entry, wire.HashedToken):
        return _hash(entry)
    if isinstance(entry, GrantTerms):
        return grant_of(entry)
    return type(entry), entry.organization, getattr(entry, "name", None)


def _hash(entry: wire.HashedToken) -> bytes:
    return bytes.fromhex(entry.hash.removeprefix("sha256:"))


async def _message(actors: Actors, by: Author, entry: _Entry) -> Addressed:
    clock = actors.runtime.clock
    match entry:
        case wire.HashedToken(expires=expires):
            # It may be past, so that a file stays valid once a token has run out.
            terms = terms_of(entry, None if expires is None else expiry_time(expires))
            return actors.tokens, _hash(entry), Issue(by, terms, clock.wall())
        case GrantTerms():
            return actors.grants, new_grant_id(), Give(by, grant_of(entry))
        case wire.AppliedLimits():
            return limits_message(actors, by, entry.organization, entry)
        case wire.AppliedTarget(organization=organization, name=name):
            return await put_target(actors.targets, organization, name, entry, by)
        case wire.AppliedSilence():
            return put_named(actors, entry.organization, entry.name, entry, by)
        case wire.AppliedWatch():
            return watch_message(actors, by, entry)
        case _:
            assert_never(entry)
