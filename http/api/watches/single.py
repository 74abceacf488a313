"""Operations on one watch."""

from functools import partial
from itertools import islice
from typing import Any, Literal

from tocsin.actors.watches.messages import Describe, Message, Pause, Remove, Resume
from tocsin.actors.watches.state import Watch, address
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.watches.inputs import (
    READER,
    WRITER,
    condition_of,
    patch_message,
    pause_end,
    put_message,
    sees_secrets,
    watch_name,
)
from tocsin.http.api.watches.views import history_view, watch_view
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON, JSON_OK, NO_CONTENT, Head, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import watches as wire
from tocsin.wire.times import format_time

ROUTES = Routes()

_MOST_ACTS = 50
_RULES = JsonBody(wire.WatchRules)
_PATCH = JsonBody(wire.WatchPatch)
_PAUSE = JsonBody(wire.Pause, required=False)
_NAME = doc.Parameter("name", "path", wire.WatchName, "Unique in the organization.")
_MISSING = doc.error("The organization has no such watch.")
_OUTDATED = doc.error("A condition does not hold.")
_CONDITIONS = (
    doc.Parameter(
        "If-Match",
        "header",
        str,
        "Only if the watch has this `ETag`; any, for `*`.",
        required=False,
    ),
    doc.Parameter(
        "If-None-Match", "header", Literal["*"], "Only if the watch does not exist.", required=False
    ),
)


@ROUTES.add(
    "PUT /v1/watches/<name>",
    "putWatch",
    WRITER,
    parameters=[_NAME, *_CONDITIONS],
    body=_RULES,
    replies={
        200: doc.json(wire.Watch, "It existed, and keeps its key, state and history."),
        201: doc.json(wire.Watch, "It is new."),
        409: doc.error("Another watch has the key, or this one has another."),
        412: _OUTDATED,
        429: doc.error("The organization is at its limit of watches, or of their memory."),
    },
)
async def put(api: Api, request: Request, member: Member) -> Response:
    """Create a watch, or replace its rules.

    Give at least one of `expire`, `retire` and a schedule, which is one of `every`, `cron` and
    `oncalendar`; `timezone` only with the last two; `on_demand` only without a schedule. A duration
    is from 0.1 seconds to 3,650 days.
    """
    organization, name, body = member.owner.organization, watch_name(request), _RULES.of(request)
    now = api.actors.runtime.clock.wall()
    message = put_message(organization, name, body, now, member.author, condition_of(request))
    created, watch = await _ask(api, request, member, message)
    return _shown(api, watch, member, 201 if created else 200)


@ROUTES.add(
    "PATCH /v1/watches/<name>",
    "patchWatch",
    WRITER,
    parameters=[_NAME, *_CONDITIONS],
    body=_PATCH,
    replies={
        200: doc.json(wire.Watch, "It keeps its id, state and history."),
        404: _MISSING,
        409: doc.error("Another watch has the new name or key."),
        412: _OUTDATED,
        429: doc.error("The watch would grow, and the watches have used up their memory."),
    },
)
async def patch(api: Api, request: Request, member: Member) -> Response:
    """Change some of a watch's rules, rename it, or rotate its key.

    Only the fields that are named change. Null gives a rule its default, and the watch a new
    random `key`.
    """
    message = patch_message(_PATCH.of(request), member.author, condition_of(request))
    return _shown(api, await _ask(api, request, member, message), member)


@ROUTES.add(
    "GET /v1/watches/<name>",
    "getWatch",
    READER,
    parameters=[_NAME],
    replies={
        200: doc.json(wire.Watch, "`key` is null without the permission `watch`."),
        404: _MISSING,
    },
)
async def describe(api: Api, request: Request, member: Member) -> Response:
    """Read a watch, by its name or its id."""
    return _shown(api, await _read(api, request, member), member)


@ROUTES.add(
    "GET /v1/watches/<name>/history",
    "getWatchHistory",
    READER,
    parameters=[_NAME],
    replies={
        200: doc.json(wire.History, "Output and origins are null without the permission `watch`."),
        404: _MISSING,
    },
)
async def history(api: Api, request: Request, member: Member) -> Response:
    """Read a watch's runs, changes, pings and flips."""
    watch = await _read(api, request, member)
    return JSON_OK, encode_json(
        history_view(watch, api.actors.runtime.clock, with_secrets=sees_secrets(member))
    )


@ROUTES.add(
    "GET /v1/watches/<name>/audit",
    "getWatchAudit",
    READER,
    parameters=[_NAME],
    replies={200: doc.json(wire.Acts, f"The last {_MOST_ACTS}."), 404: _MISSING},
)
async def audit(api: Api, request: Request, member: Member) -> Response:
    """Read who changed, paused, acknowledged or silenced a watch."""
    actors, watch = api.actors, await _read(api, request, member)
    masked = partial(actors.watches.without_keys, watch.organization)

    def look() -> list[wire.Act]:
        entries = actors.audit.about_watch(watch.organization, watch.id, watch.rules.tags)
        return [
            wire.Act(
                it.number,
                format_time(it.at),
                it.note.by.subject,
                it.note.action,
                masked(it.note.detail),
                None if it.note.watch else masked(it.note.name.removeprefix("tag ")),
            )
            for it in islice(entries, _MOST_ACTS)
        ]

    return JSON_OK, encode_json(wire.Acts(await actors.runtime.read(look)))


@ROUTES.add(
    "DELETE /v1/watches/<name>",
    "deleteWatch",
    WRITER,
    parameters=[_NAME, *_CONDITIONS],
    replies={204: doc.Reply("It is gone."), 404: _MISSING, 412: _OUTDATED},
)
async def remove(api: Api, request: Request, member: Member) -> Response:
    """Delete a watch."""
    await _ask(api, request, member, Remove(member.author, condition_of(request)))
    return NO_CONTENT


@ROUTES.add(
    "POST /v1/watches/<name>/pause",
    "pauseWatch",
    WRITER,
    parameters=[_NAME],
    body=_PAUSE,
    replies={200: doc.json(wire.Watch, "It records signals and raises no events."), 404: _MISSING},
)
async def pause(api: Api, request: Request, member: Member) -> Response:
    """Pause a watch.

    Give `until`, a future time, or `duration`, or neither to pause until resumed. With
    `until_signal`, a signal ends the pause too.
    """
    body = _PAUSE.of(request)
    until = pause_end(body, api.actors.runtime.clock)
    message = Pause(until, None, member.author, body.until_signal)
    return _shown(api, await _ask(api, request, member, message), member)


@ROUTES.add(
    "POST /v1/watches/<name>/resume",
    "resumeWatch",
    WRITER,
    parameters=[_NAME],
    replies={200: doc.json(wire.Watch, "Not paused."), 404: _MISSING},
)
async def resume(api: Api, request: Request, member: Member) -> Response:
    """Resume a watch.

    This ends its own pause and those of its tags.
    """
    return _shown(api, await _ask(api, request, member, Resume(by=member.author)), member)


async def _ask(api: Api, request: Request, member: Member, message: Message) -> Any:
    id = address(member.owner.organization, watch_name(request))
    return await api.actors.runtime.ask(api.actors.watches, id, message)


async def _read(api: Api, request: Request, member: Member) -> Any:
    """The watch with this name or, for a link or a masked name, with this id."""
    watches, organization, name = api.actors.watches, member.owner.organization, watch_name(request)
    id, by_id = address(organization, name), watches.with_id(name)
    if by_id and by_id.organization == organization and watches.get(id) is None:
        id = address(organization, by_id.name)
    return await api.actors.runtime.ask(watches, id, Describe())


def _shown(api: Api, watch: Watch, member: Member, status: int = 200) -> Response:
    view = watch_view(api.actors, watch, with_secrets=sees_secrets(member))
    return Head(status, JSON, ("etag", view.etag)), encode_json(view)
