"""The Quart-Trio application, which serves every route."""

import re
from collections.abc import AsyncGenerator, Hashable, Sequence
from contextlib import AbstractContextManager, ExitStack, aclosing, nullcontext, suppress
from functools import cache, partial
from typing import Any

import quart
import trio
from quart.routing import QuartMap, QuartRule
from quart.wrappers.response import IterableBody
from quart_trio import QuartTrio
from quart_trio.asgi import TrioASGIHTTPConnection
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.routing import BaseConverter, MapAdapter

from tocsin.actors.refusals import NotFound, Refusal
from tocsin.http.access.gate import ORGANIZATION_HEADER
from tocsin.http.cors import Cors, preflight_fields
from tocsin.http.exchange import (
    HEAD_BYTES,
    JSON_BYTES,
    SEND_SECONDS,
    Api,
    Postponed,
    Request,
    Route,
)
from tocsin.http.front.hypercorn_link import Peer
from tocsin.http.front.hypercorn_protocols import head_too_large
from tocsin.http.front.memory import MemoryShares
from tocsin.http.front.outlets import TaskOutlet
from tocsin.http.front.upload import Upload
from tocsin.http.replies import (
    CutShort,
    Download,
    Head,
    Live,
    NotAllowed,
    NotCaughtUp,
    Response,
    TooSlow,
    as_json,
    as_text,
)
from tocsin.wire.output import OutputTail

_ORIGIN = re.compile(r"\A(?:\w+://[^/]*)?/?")

_LARGE_REPLY_BYTES = 4 * 1024 * 1024


class _AnyText(BaseConverter):
    """An organization's name, which may have slashes. It can only end a path."""

    regex, part_isolating = r"[\s\S]+", False


class _MatchedOnly(QuartRule):
    """Nothing builds a URL from a route. Compiling code for that would slow every start."""

    def _compile_builder(self, append_unknown: bool = True) -> Any:
        return lambda *_, **__: None


class _Exchange(TrioASGIHTTPConnection):
    """Without Quart's two tasks for each request: the link feeds the upload, and cancels."""

    async def __call__(self, receive: Any, send: Any) -> None:
        response = await self.app.handle_request(self._create_request_from_scope(send))
        is_streamed = isinstance(response.response, IterableBody)  # each piece has its own time
        with nullcontext() if is_streamed else trio.move_on_after(SEND_SECONDS):
            await self._send_response(send, response)


class _App(QuartTrio):
    asgi_http_class = _Exchange

    def __init__(self, cors: Cors | None) -> None:
        super().__init__("tocsin", static_folder=None)
        self.cors = cors
        self.uploads = MemoryShares(
            "uploads_unfinished", "of your requests are under way; finish them"
        )
        self.replies = MemoryShares("replies_unread", "of your replies are still unread; read them")

    async def asgi_app(self, scope: Any, receive: Any, send: Any) -> None:
        """A target may be a whole URL, or any text at all, and Quart fails on some."""
        scope["path"] = _ORIGIN.sub("/", scope["path"])
        peer: Peer = scope["state"]["peer"]

        async def send_to_peer(message: Any) -> None:
            if self.cors and message["type"] == "http.response.start":
                message["headers"] += self.cors.fields(scope["path"], _origin(scope))
            with peer.held_up():
                await send(message)

        with peer.working(), ExitStack() as scope["until_sent"]:
            await super().asgi_app(scope, receive, send_to_peer)

    def create_url_adapter(self, request: Any) -> MapAdapter | None:
        """No route depends on the Host header, so no value of it is a reason to fail."""
        return request and self.url_map.bind(
            "", path_info=request.path, default_method=request.method
        )

    def log_exception(self, *arguments: Any, **_: Any) -> None:
        """Without the path, which may be a key. From Quart 0.23 a context precedes the error."""
        self.logger.error("a request failed", exc_info=arguments[-1])


@cache
def _url_map(endpoints: tuple[str, ...]) -> QuartMap:
    """An endpoint is a method and a path. No path is ever redirected."""
    rules = []
    for endpoint in endpoints:
        method, path = endpoint.replace("<organization>", "<any_text:organization>").split()
        rules.append(_MatchedOnly(path, methods=[method], endpoint=endpoint))
    converters = {"any_text": _AnyText}
    return QuartMap(rules, merge_slashes=False, strict_slashes=False, converters=converters)


def create_app(api: Api, routes: Sequence[Route]) -> QuartTrio:
    app = _App(api.cors)
    for route in routes:
        app.view_functions[f"{route.method} {route.path}"] = partial(_serve, app, api, route)
    app.url_map = _url_map(tuple(app.view_functions))
    app.register_error_handler(404, partial(_no_route, api.cors))
    app.register_error_handler(405, partial(_no_route, api.cors))
    return app


class _QuartRequest(Request):
    """A request with a task of its own, which waits for the response."""

    def __init__(self, route: Route, values: Sequence[bytes], scope: Any) -> None:
        self.route, self.values, self.gone = route, values, False
        self.seat = None
        self.peer: Peer = scope["state"]["peer"]
        self.method, self.query = scope["method"], scope["query_string"]
        self._scheme: str = scope["scheme"]
        headers: dict[bytes, bytes] = {}
        for name, value in scope["headers"]:  # Quart's own view of them is decoded as latin-1
            headers[name] = headers[name] + b"\n" + value if name in headers else value
        self.headers = headers
        self.render = lambda response: response
        self.responded = trio.Event()

    @property
    def address(self) -> str:
        return self.peer.address

    @property
    def scheme(self) -> str:
        return self._scheme

    def connection(self) -> Hashable:
        return self.peer

    def respond(self, head: Head, body: bytes) -> None:
        self.response = head, body
        self.responded.set()


async def _serve(app: _App, api: Api, route: Route, **values: str) -> quart.Response:
    scope: Any = quart.request.scope
    request = _QuartRequest(route, [value.encode() for value in values.values()], scope)
    upload: Upload = scope["upload"]
    # A client that leaves cancels this task; a message already sent runs its course regardless.
    with request.peer.waiting(partial(api.abandon, request)):
        try:
            await _begin(app, api, request, upload)
            await request.responded.wait()  # after a refusal too: it may go to the next leader
        finally:
            if request.seat and request.responded.is_set() and type(request.response[0]) is Live:
                scope["until_sent"].callback(api.capacity.release, request.seat)
            elif request.seat:
                api.capacity.release(request.seat)
    if (size := len(request.response[1])) > _LARGE_REPLY_BYTES:
        try:
            _hold(app.replies.taking(request.headers.get(ORGANIZATION_HEADER), size))
        except Refusal as refusal:
            request.answer(refusal)
    response = _for_quart(request.response)
    crowded = len(api.capacity.clients) > api.capacity.many
    if (crowded or api.stopping) and scope["http_version"] != "2":
        response.headers["connection"] = "close"
    return response


async def _begin(app: _App, api: Api, request: _QuartRequest, upload: Upload) -> None:
    try:
        keeper = await _keeper(api, request)
        with upload.wanted(quart.request.content_length, request.route.body_limit, keeper):
            _check_head_size(quart.request.scope)
            await _operate(app, api, request, upload)
    except Refusal as refusal:
        request.answer(refusal)
    except Exception:
        request.answer(request.failure())


async def _operate(app: _App, api: Api, request: _QuartRequest, upload: Upload) -> None:
    route, peer, unread = request.route, request.peer, True
    while True:
        try:
            if unread:
                if route.access.needs_token and (size := _most_kept(route)) > JSON_BYTES:
                    # Strangers may not fill our memory, and others only their share of it.
                    await api.admit_here(route, request.headers)
                    _hold(app.uploads.taking(api.gate.identify(request.headers).sender, size))
                request.body, unread = await _read_body(upload, peer), False
            if (response := route.operation(api, request)) is not None:
                request.answer(await response)
            return
        except Postponed as postponed:
            with peer.held_up():  # anybody can send a JWT with an unknown key
                await postponed.wait()


def _check_head_size(scope: Any) -> None:
    """As HTTP/1.1 would send it. The parser's own limit is only for a head that comes in pieces."""
    target = len(scope["raw_path"]) + len(scope["query_string"])
    size = len(scope["method"]) + target + len("  HTTP/1.1\r\n\r\n")
    if size + sum(len(name) + len(value) + 4 for name, value in scope["headers"]) > HEAD_BYTES:
        raise head_too_large()


async def _keeper(api: Api, request: Request) -> bytearray | OutputTail | None:
    """What takes the body in as it arrives."""
    route = request.route
    if not route.output_tail:
        return None if route.drops_body else bytearray()
    if api.relay and (quart.request.content_length or b"transfer-encoding" in request.headers):
        with suppress(NotCaughtUp):  # the watch may be new; a signal counts even without output
            await api.relay.catch_up()
    return route.output_tail(api, request)


def _most_kept(route: Route) -> int:
    """How much memory this request's body can come to take."""
    declared = quart.request.content_length
    if route.drops_body:
        return 0
    return route.body_limit if declared is None else min(declared, route.body_limit)


def _hold(share: AbstractContextManager[None]) -> None:
    """Until the reply has been sent, or given up on."""
    scope: Any = quart.request.scope
    scope["until_sent"].enter_context(share)


async def _read_body(upload: Upload, peer: Peer) -> bytes | None:
    if upload.is_over:
        return upload.so_far()
    deadline = min(peer.request_deadline, trio.current_time() + SEND_SECONDS)
    with peer.held_up(), trio.move_on_at(deadline):
        return await upload.read()
    if upload.is_output:  # a failure counts, however slowly its output comes
        return upload.so_far()
    raise TooSlow("too_slow", f"send the whole request within {SEND_SECONDS} seconds")


async def _no_route(cors: Cors | None, error: HTTPException) -> quart.Response:
    # A body that is read leaves the connection fit for reuse.
    scope: Any = quart.request.scope
    with trio.move_on_after(1), scope["upload"].wanted(None, JSON_BYTES, None):
        await scope["upload"].read()
    if not isinstance(error, MethodNotAllowed):
        return _for_quart(as_json(NotFound("no_such_route", "see /openapi.json for the routes")))
    if scope["method"] == "OPTIONS" and cors and cors.allows(scope["path"], _origin(scope)):
        asked = quart.request.headers.get("access-control-request-headers", "")
        fields = preflight_fields(error.valid_methods or (), asked)
        return _for_quart((Head(204, None, *fields.items()), b""))
    allowed = ", ".join(sorted(error.valid_methods or ()))
    explain = as_json if "/" in quart.request.path.strip("/") else as_text
    response = _for_quart(explain(NotAllowed("method_not_allowed", f"use one of {allowed}")))
    response.headers["allow"] = allowed
    return response


def _origin(scope: Any) -> bytes | None:
    return b"\n".join(value for name, value in scope["headers"] if name == b"origin") or None


def _started(head: Live, beginning: bytes) -> TaskOutlet:
    scope: Any = quart.request.scope
    outlet = TaskOutlet(head.stream, scope["task"])
    outlet.send(beginning)
    head.stream.start(outlet)
    _hold(scope["state"]["peer"].waiting(outlet.close))
    return outlet


def _downloaded(download: Download) -> AsyncGenerator[bytes]:
    scope: Any = quart.request.scope

    async def pieces() -> AsyncGenerator[bytes]:
        try:
            async with aclosing(download.pieces):
                async for piece in download.pieces:
                    yield piece
        except CutShort:  # the reply is left without its end, which tells the client
            scope["task"].cancel()
            await trio.lowlevel.checkpoint()

    return pieces()


def _for_quart(response: Response) -> quart.Response:
    head, body = response
    converted = quart.current_app.response_class(body, head.status, head.fields)
    if isinstance(head, Download):
        converted.response = IterableBody(_downloaded(head))
    elif isinstance(head, Live):
        converted.response = IterableBody(_started(head, body).pieces())
    if "content-type" not in head.fields:
        del converted.headers["content-type"]
    if not head.has_length:
        del converted.headers["content-length"]
    return converted
