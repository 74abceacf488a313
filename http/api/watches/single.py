"""Operations on one watch."""

from typing import Any

from tocsin.actors.watches.messages import Describe, Message, Pause, Remove, Resume
from tocsin.actors.watches.state import Watch, address
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.watches.inputs import (
    READER,
    WRITER,
    pause_end,
    put_message,
    sees_secrets,
    watch_name,
)
from tocsin.http.api.watches.views import history_view, watch_view
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import JSON_CREATED, JSON_OK, NO_CONTENT, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import watches as wire

ROUTES = Routes()

_RULES = JsonBody(wire.WatchRules)
_PAUSE = JsonBody(wire.Pause, required=False)
_NAME = doc.Parameter("name", "path", wire.WatchName, "Unique in the organization.")
_MISSING = doc.error("The organization has no such watch.")


@ROUTES.add(
    "PUT /v1/watches/<name>",
    "putWatch",
    WRITER,
    parameters=[_NAME],
    body=_RULES,
    replies={
        200: doc.json(wire.Watch, "It existed, and keeps its key, state and history."),
        201: doc.json(wire.Watch, "It is new."),
        409: doc.error("Another watch has the key, or this one has another."),
        429: doc.error("The organization is at its limit of watches."),
    },
)
async def put(api: Api, request: Request, member: Member) -> Response:
    """Create a watch, or replace its rules.

    Give at least one of `expire`, `retire`, `every` and `cron`; never both `every` and `cron`;
    `timezone` only with `cron`; `on_demand` only without either. A duration is from 0.1 seconds
    to 3,650 days.
    """
    name = watch_name(request)
    now = api.actors.runtime.clock.wall()
    message = put_message(member.owner.organization, name, _RULES.of(request), now, member.author)
    created, watch = await _ask(api, request, member, message)
    return JSON_CREATED if created else JSON_OK, _encode(api, watch, member)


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
    """Read a watch."""
    return JSON_OK, _encode(api, await _ask(api, request, member, Describe()), member)


@ROUTES.add(
    "GET /v1/watches/<name>/history",
    "getWatchHistory",
    READER,
    parameters=[_NAME],
    replies={
        200: doc.json(
            wire.History, "The latest; with the permission `watch`, failures have output."
        ),
        404: _MISSING,
    },
)
async def history(api: Api, request: Request, member: Member) -> Response:
    """Read a watch's runs and changes."""
    watch = await _ask(api, request, member, Describe())
    return JSON_OK, encode_json(
        history_view(watch, api.actors.runtime.clock, with_output=sees_secrets(member))
    )


@ROUTES.add(
    "DELETE /v1/watches/<name>",
    "deleteWatch",
    WRITER,
    parameters=[_NAME],
    replies={204: doc.Reply("It is gone."), 404: _MISSING},
)
async def remove(api: Api, request: Request, member: Member) -> Response:
    """Delete a watch."""
    await _ask(api, request, member, Remove(member.author))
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

    Give `until`, a future time, or `duration`, or neither to pause until resumed.
    """
    message = Pause(pause_end(_PAUSE.of(request), api.actors.runtime.clock), by=member.author)
    return JSON_OK, _encode(api, await _ask(api, request, member, message), member)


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
    return JSON_OK, _encode(api, await _ask(api, request, member, Resume(by=member.author)), member)


async def _ask(api: Api, request: Request, member: Member, message: Message) -> Any:
    id = address(member.owner.organization, watch_name(request))
    return await api.actors.runtime.ask(api.actors.watches, id, message)


def _encode(api: Api, watch: Watch, member: Member) -> bytes:
    return encode_json(watch_view(watch, api.actors.runtime.clock, with_key=sees_secrets(member)))
