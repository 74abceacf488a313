"""Operations on many watches, a slice to a commit so that heartbeats go on in between."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from tocsin.actors.refusals import NotFound, Refusal
from tocsin.actors.watches.directory import Filter
from tocsin.actors.watches.messages import Pause, Resume
from tocsin.actors.watches.state import address
from tocsin.http import description as doc
from tocsin.http.access.gate import Member
from tocsin.http.api.batches import among_refusals, prepared
from tocsin.http.api.watches.inputs import WRITER, pause_end, put_message
from tocsin.http.api.watches.views import key_text
from tocsin.http.decoding import BatchBody, JsonBody
from tocsin.http.exchange import BATCH_BYTES, Api, Request
from tocsin.http.replies import JSON_OK, STATUS_OF, Response, encode_json
from tocsin.http.routing import Routes
from tocsin.wire import watches as wire

_Item = TypeVar("_Item")

ROUTES = Routes()

_SLICE = 100
_WATCHES = BatchBody(wire.WatchBatch, "watches", wire.NamedWatchRules)
_PAUSE = JsonBody(wire.PauseTagged)
_RESUME = JsonBody(wire.ResumeTagged)
_MATCHED = {200: doc.json(wire.Matched, "How many watches have the tag.")}


def slices(items: Sequence[_Item], size: int = _SLICE) -> Iterator[Sequence[_Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


@ROUTES.add(
    "POST /v1/batch/watches",
    "putWatches",
    WRITER,
    body=_WATCHES,
    body_limit=BATCH_BYTES,
    replies={200: doc.json(wire.WatchResults, "For each, what a PUT of its own would have got.")},
)
async def put_all(api: Api, request: Request, member: Member) -> Response:
    """Create or replace many watches."""
    organization = member.owner.organization
    runtime, watches = api.actors.runtime, api.actors.watches

    def put(body: wire.NamedWatchRules) -> Any:
        message = put_message(organization, body.name, body, runtime.clock.wall(), member.author)
        return watches, address(organization, body.name), message

    results: list[wire.WatchResult] = []
    for bodies in slices(_WATCHES.with_items(request)[1]):
        items = prepared(bodies, put)
        replies = await runtime.ask_all([it for it in items if not isinstance(it, Refusal)])
        results += map(_result, among_refusals(items, replies))
    return JSON_OK, encode_json(wire.WatchResults(results))


def _result(reply: Any) -> wire.WatchResult:
    if isinstance(reply, Refusal):
        return wire.WatchResult(STATUS_OF[type(reply)], error=str(reply))
    created, watch = reply
    return wire.WatchResult(201 if created else 200, watch.id, key_text(watch))


@ROUTES.add("POST /v1/batch/pause", "pauseTagged", WRITER, body=_PAUSE, replies=_MATCHED)
async def pause_tagged(api: Api, request: Request, member: Member) -> Response:
    """Pause the watches that have a tag.

    Give `until`, a future time, or `duration`, or neither to pause until resumed.
    """
    organization, body = member.owner.organization, _PAUSE.of(request)
    message = Pause(pause_end(body, api.actors.runtime.clock), body.tag, member.author)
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
    for names in slices(await directory.find(Filter(tag=tag), None, len(directory))):
        messages = [(watches, address(organization, name), message) for name in names]
        for reply in await api.actors.runtime.ask_all(messages):
            if not isinstance(reply, Refusal):
                matched += 1
            elif not isinstance(reply, NotFound):  # which means deleted in the meantime
                raise reply
    return JSON_OK, encode_json(wire.Matched(matched))
