"""Operations on many watches, a slice to a commit so that heartbeats go on in between."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from tocsin.actors.refusals import NotFound, Refusal
from tocsin.actors.watches.directory import Filter
from tocsin.actors.watches.messages import Pause, Resume
from tocsin.actors.watches.state import address
from tocsin.http.api.batches import among_refusals
from tocsin.http.api.watches.inputs import admit_writer, pause_message, put_message
from tocsin.http.api.watches.views import key_text
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import BATCH_BYTES, Api, Request, Route
from tocsin.http.replies import JSON_OK, STATUS_OF, Response, encode_json
from tocsin.wire import watches as wire

_Item = TypeVar("_Item")

_SLICE = 100
_WATCHES = JsonBody(wire.WatchBatch)
_PAUSE = JsonBody(wire.PauseTagged)
_RESUME = JsonBody(wire.ResumeTagged)


def slices(items: Sequence[_Item], size: int = _SLICE) -> Iterator[Sequence[_Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


async def put_all(api: Api, request: Request) -> Response:
    organization = admit_writer(api, request).owner.organization
    runtime, watches = api.actors.runtime, api.actors.watches
    results: list[wire.WatchResult] = []
    for bodies in slices(_WATCHES.of(request).watches):
        items: list[Any] = []
        for body in bodies:
            try:
                put = put_message(organization, body.name, body, runtime.clock.now())
                items.append((watches, address(organization, body.name), put))
            except Refusal as refusal:
                items.append(refusal)
        replies = await runtime.ask_all([it for it in items if not isinstance(it, Refusal)])
        results += map(_result, among_refusals(items, replies))
    return JSON_OK, encode_json(wire.WatchResults(results))


def _result(reply: Any) -> wire.WatchResult:
    if isinstance(reply, Refusal):
        return wire.WatchResult(STATUS_OF[type(reply)], error=str(reply))
    created, watch = reply
    return wire.WatchResult(201 if created else 200, watch.id, key_text(watch))


async def pause_tagged(api: Api, request: Request) -> Response:
    organization, body = admit_writer(api, request).owner.organization, _PAUSE.of(request)
    message = pause_message(body, api.actors.runtime.clock.now())
    return await _tell_tagged(api, organization, body.tag, message)


async def resume_tagged(api: Api, request: Request) -> Response:
    organization = admit_writer(api, request).owner.organization
    return await _tell_tagged(api, organization, _RESUME.of(request).tag, Resume())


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


ROUTES = (
    Route("POST", "/v1/batch/watches", put_all, BATCH_BYTES),
    Route("POST", "/v1/batch/pause", pause_tagged),
    Route("POST", "/v1/batch/resume", resume_tagged),
)
