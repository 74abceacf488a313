"""Operations on many watches, a slice to a commit so that heartbeats go on in between."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tocsin.actors.refusals import NotFound, Refusal
from tocsin.actors.watches.directory import Filter
from tocsin.actors.watches.messages import Message, Pause, Resume
from tocsin.actors.watches.state import Watch, address
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.batches import among_refusals, prepared, slices
from tocsin.http.api.watches.inputs import (
    WRITER,
    patch_message,
    pause_end,
    put_message,
    read_condition,
)
from tocsin.http.api.watches.ordering import parents_first
from tocsin.http.api.watches.views import key_text
from tocsin.http.decoding import BatchBody, JsonBody
from tocsin.http.exchange import BATCH_BYTES, Api, Request
from tocsin.http.replies import JSON_OK, STATUS_OF, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import watches as wire

_Named = TypeVar("_Named", wire.NamedWatchRules, wire.NamedPatch)

ROUTES = Routes()

_SLICE = 100
_WATCHES = BatchBody(wire.WatchBatch, "watches", wire.NamedWatchRules)
_PATCHES = BatchBody(wire.PatchBatch, "watches", wire.NamedPatch)
_PAUSE = JsonBody(wire.PauseTagged)
_RESUME = JsonBody(wire.ResumeTagged)
_MATCHED = {200: doc.json(wire.Matched, "How many watches have the tag.")}


@ROUTES.add(
    "POST /v1/batch/watches",
    "putWatches",
    WRITER,
    body=_WATCHES,
    body_limit=BATCH_BYTES,
    replies={200: doc.json(wire.WatchResults, "For each, what a PUT of its own would have got.")},
)
async def put_all(api: Api, request: Request, member: Member) -> Response:
    """Create or replace many watches.

    A watch may come before those that it depends on.
    """
    organization, clock = member.owner.organization, api.actors.runtime.clock

    def put(body: wire.NamedWatchRules) -> Message:
        condition = read_condition(body.if_match, body.if_none_match)
        return put_message(organization, body.name, body, clock.wall(), member.author, condition)

    bodies = _WATCHES.with_items(request)[1]
    order = parents_first(
        [None if isinstance(body, Refusal) else body.name for body in bodies],
        [() if isinstance(body, Refusal) else body.depends_on for body in bodies],
    )
    replies = await _ask_each(api, organization, [bodies[index] for index in order], put)
    results = [
        _result(reply) if isinstance(reply, Refusal) else _result(reply[1], created=reply[0])
        for _, reply in sorted(zip(order, replies, strict=True))
    ]
    return JSON_OK, encode_json(wire.WatchResults(results))


@ROUTES.add(
    "PATCH /v1/batch/watches",
    "patchWatches",
    WRITER,
    body=_PATCHES,
    body_limit=BATCH_BYTES,
    replies={200: doc.json(wire.WatchResults, "For each, what a PATCH of its own would have got.")},
)
async def patch_all(api: Api, request: Request, member: Member) -> Response:
    """Change many watches, in the order given."""

    def patch(body: wire.NamedPatch) -> Message:
        return patch_message(body.changes, member.author, read_condition(body.if_match))

    bodies = _PATCHES.with_items(request)[1]
    replies = await _ask_each(api, member.owner.organization, bodies, patch)
    return JSON_OK, encode_json(wire.WatchResults([_result(reply) for reply in replies]))


async def _ask_each(
    api: Api,
    organization: str,
    bodies: Sequence[_Named | Refusal],
    message: Callable[[_Named], Message],
) -> list[Any]:
    def addressed(body: _Named) -> Any:
        return api.actors.watches, address(organization, body.name), message(body)

    replies: list[Any] = []
    for some in slices(bodies, _SLICE):
        items = prepared(some, addressed)
        sent = [it for it in items if not isinstance(it, Refusal)]
        replies += among_refusals(items, await api.actors.runtime.ask_all(sent))
    return replies


def _result(reply: Watch | Refusal, created: bool = False) -> wire.WatchResult:
    if isinstance(reply, Refusal):
        return wire.WatchResult(STATUS_OF[type(reply)], error=str(reply))
    return wire.WatchResult(201 if created else 200, reply.id, key_text(reply), etag=reply.etag)


@ROUTES.add("POST /v1/batch/pause", "pauseTagged", WRITER, body=_PAUSE, replies=_MATCHED)
async def pause_tagged(api: Api, request: Request, member: Member) -> Response:
    """Pause the watches that have a tag.

    Give `until`, a future time, or `duration`, or neither to pause until resumed.
    """
    organization, body = member.owner.organization, _PAUSE.of(request)
    message = Pause(
        pause_end(body, api.actors.runtime.clock), body.tag, member.author, body.until_signal
    )
    return await _tell_tagged(api, organization, body.tag, message)


@ROUTES.add("POST /v1/batch/resume", "resumeTagged", WRITER, body=_RESUME, replies=_MATCHED)
async def resume_tagged(api: Api, request: Request, member: Member) -> Response:
    """End the pause of a tag.

    A watch stays paused if it has a pause of its own, or of another tag.
    """
    organization, tag = member.owner.organization, _RESUME.of(request).tag
    return await _tell_tagged(api, organization, tag, Resume(tag, member.author))


async def _tell_tagged(api: Api, organization: str, tag: str, message: Pause | Resume) -> Response:
    watches, matched = api.actors.watches, 0
    directory = watches.directory(organization)
    tagged = await directory.find(Filter(tag=tag), None, len(directory))
    for names in slices(tagged, _SLICE):
        messages = [(watches, address(organization, name), message) for name in names]
        for reply in await api.actors.runtime.ask_all(messages):
            if not isinstance(reply, Refusal):
                matched += 1
            elif not isinstance(reply, NotFound):  # which means deleted in the meantime
                raise reply
    return JSON_OK, encode_json(wire.Matched(matched))
