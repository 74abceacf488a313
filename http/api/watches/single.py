"""Operations on one watch."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, Literal, TypeVar

from tocsin.actors.watches.messages import Message, Pause, Remove, Resume
from tocsin.actors.watches.state import Watch, address, no_such_watch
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

_Found = TypeVar("_Found")

ROUTES = Routes()

_MOST_ACTS = 50
_RULES = JsonBody(wire.WatchRules)
_PATCH = JsonBody(wire.WatchPatch)
_PAUSE = JsonBody(wire.Pause, required=False)
NAME = doc.Parameter("name", "path", wire.WatchName, "Unique in the organization.")
MISSING = doc.error("The organization has no such watch.")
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
    parameters=[NAME, *_CONDITIONS],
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
    created, watch = await ask(api, request, member, message)
    return await shown(api, watch, member, 201 if created else 200)


@ROUTES.add(
    "PATCH /v1/watches/<name>",
    "patchWatch",
    WRITER,
    parameters=[NAME, *_CONDITIONS],
    body=_PATCH,
    replies={
        200: doc.json(wire.Watch, "It keeps its id, state and history."),
        404: MISSING,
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
    return await shown(api, await ask(api, request, member, message), member)


@ROUTES.add(
    "GET /v1/watches/<name>",
    "getWatch",
    READER,
    parameters=[NAME],
    replies={
        200: doc.json(wire.Watch, "`key` is null without the permission `watch`."),
        404: MISSING,
    },
)
async def describe(api: Api, request: Request, member: Member) -> Response:
    """Read a watch, by its name or its id."""
    return await _read(api, request, member, partial(_response, api, member, 200))


@ROUTES.add(
    "GET /v1/watches/<name>/history",
    "getWatchHistory",
    READER,
    parameters=[NAME],
    replies={
        200: doc.json(wire.History, "Output and origins are null without the permission `watch`."),
        404: MISSING,
    },
)
async def history(api: Api, request: Request, member: Member) -> Response:
    """Read a watch's runs, changes, pings and flips."""
    view = partial(history_view, clock=api.actors.runtime.clock, with_secrets=sees_secrets(member))
    return JSON_OK, encode_json(await _read(api, request, member, view))


@ROUTES.add(
    "GET /v1/watches/<name>/audit",
    "getWatchAudit",
    READER,
    parameters=[NAME],
    replies={200: doc.json(wire.Acts, f"The last {_MOST_ACTS}."), 404: MISSING},
)
async def audit(api: Api, request: Request, member: Member) -> Response:
    """Read who changed, paused, acknowledged or silenced a watch."""
    masked = partial(api.actors.watches.without_keys, member.owner.organization)

    def look(watch: Watch) -> list[wire.Act]:
        entries = api.actors.audit.about_watch(watch.organization, watch.id, watch.rules.tags)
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

    return JSON_OK, encode_json(wire.Acts(await _read(api, request, member, look)))


@ROUTES.add(
    "DELETE /v1/watches/<name>",
    "deleteWatch",
    WRITER,
    parameters=[NAME, *_CONDITIONS],
    replies={204: doc.Reply("It is gone."), 404: MISSING, 412: _OUTDATED},
)
async def remove(api: Api, request: Request, member: Member) -> Response:
    """Delete a watch."""
    await ask(api, request, member, Remove(member.author, condition_of(request)))
    return NO_CONTENT


@ROUTES.add(
    "POST /v1/watches/<name>/pause",
    "pauseWatch",
    WRITER,
    parameters=[NAME],
    body=_PAUSE,
    replies={200: doc.json(wire.Watch, "It records signals and raises no events."), 404: MISSING},
)
async def pause(api: Api, request: Request, member: Member) -> Response:
    """Pause a watch.

    Give `until`, a future time, or `duration`, or neither to pause until resumed. With
    `until_signal`, a signal ends the pause too.
    """
    body = _PAUSE.of(request)
    until = pause_end(body, api.actors.runtime.clock)
    message = Pause(until, None, member.author, body.until_signal)
    return await shown(api, await ask(api, request, member, message), member)


@ROUTES.add(
    "POST /v1/watches/<name>/resume",
    "resumeWatch",
    WRITER,
    parameters=[NAME],
    replies={200: doc.json(wire.Watch, "Not paused."), 404: MISSING},
)
async def resume(api: Api, request: Request, member: Member) -> Response:
    """Resume a watch.

    This ends its own pause and those of its tags.
    """
    return await shown(api, await ask(api, request, member, Resume(by=member.author)), member)


async def ask(api: Api, request: Request, member: Member, message: Message) -> Any:
    id = address(member.owner.organization, watch_name(request))
    return await api.actors.runtime.ask(api.actors.watches, id, message)


async def _read(
    api: Api, request: Request, member: Member, look: Callable[[Watch], _Found]
) -> _Found:
    """What `look` finds in the watch with the path's name, or else with that id."""
    watches, organization, name = api.actors.watches, member.owner.organization, watch_name(request)

    def find() -> _Found:
        watch = watches.named(organization, name) or watches.with_id(name)
        if watch is None or watch.organization != organization:
            raise no_such_watch()
        return look(watches.up_to_date(watch))

    return await api.actors.runtime.read(find)


async def shown(api: Api, watch: Watch, member: Member, status: int = 200) -> Response:
    """The view also reads the watch's parents, silences and targets, which must be durable."""
    return await api.actors.runtime.read(partial(_response, api, member, status, watch))


def _response(api: Api, member: Member, status: int, watch: Watch) -> Response:
    view = watch_view(api.actors, watch, with_secrets=sees_secrets(member))
    return Head(status, JSON, ("etag", view.etag)), encode_json(view)
