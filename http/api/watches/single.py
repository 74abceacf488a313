"""Operations on one watch."""

from typing import Any

from tocsin.actors.watches.messages import Describe, Remove, Resume
from tocsin.actors.watches.state import Watch, address
from tocsin.http.access.gate import Member
from tocsin.http.api.watches.inputs import (
    admit_reader,
    admit_writer,
    pause_message,
    put_message,
    sees_keys,
    watch_name,
)
from tocsin.http.api.watches.views import history_view, watch_view
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import Api, Request, Route
from tocsin.http.replies import JSON_CREATED, JSON_OK, NO_CONTENT, Response, encode_json
from tocsin.wire import watches as wire

_RULES = JsonBody(wire.WatchRules)
_PAUSE = JsonBody(wire.Pause)


async def put(api: Api, request: Request) -> Response:
    member, name = admit_writer(api, request), watch_name(request)
    now = api.actors.runtime.clock.now()
    message = put_message(member.owner.organization, name, _RULES.of(request), now)
    created, watch = await _ask(api, request, member, message)
    return JSON_CREATED if created else JSON_OK, _encode(watch, member)


async def describe(api: Api, request: Request) -> Response:
    member = admit_reader(api, request)
    return JSON_OK, _encode(await _ask(api, request, member, Describe()), member)


async def history(api: Api, request: Request) -> Response:
    watch = await _ask(api, request, admit_reader(api, request), Describe())
    return JSON_OK, encode_json(history_view(watch))


async def remove(api: Api, request: Request) -> Response:
    await _ask(api, request, admit_writer(api, request), Remove())
    return NO_CONTENT


async def pause(api: Api, request: Request) -> Response:
    member = admit_writer(api, request)
    body = wire.Pause() if request.body == b"" else _PAUSE.of(request)
    message = pause_message(body, api.actors.runtime.clock.now())
    return JSON_OK, _encode(await _ask(api, request, member, message), member)


async def resume(api: Api, request: Request) -> Response:
    member = admit_writer(api, request)
    return JSON_OK, _encode(await _ask(api, request, member, Resume()), member)


async def _ask(api: Api, request: Request, member: Member, message: Any) -> Any:
    id = address(member.owner.organization, watch_name(request))
    return await api.actors.runtime.ask(api.actors.watches, id, message)


def _encode(watch: Watch, member: Member) -> bytes:
    return encode_json(watch_view(watch, with_key=sees_keys(member)))


ROUTES = (
    Route("PUT", "/v1/watches/<name>", put),
    Route("GET", "/v1/watches/<name>", describe),
    Route("DELETE", "/v1/watches/<name>", remove),
    Route("GET", "/v1/watches/<name>/history", history),
    Route("POST", "/v1/watches/<name>/pause", pause),
    Route("POST", "/v1/watches/<name>/resume", resume),
)
