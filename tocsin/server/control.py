"""Serves the admin routes to the data directory's owner: on its socket, or with no server at all.

LOCK is held by whoever has the log open, and refuses others. EDIT-LOCK is taken first, and makes
others wait: a command holds it while it has the log open, and a server until it listens on the
socket. So commands and a starting server queue, and only a second server is refused.
"""

import dataclasses
import logging
import os
import re
import socket
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import msgspec
import trio

from tocsin.actors import format_1
from tocsin.actors.access import first_token
from tocsin.actors.assembly import Actors
from tocsin.actors.limits import Limits
from tocsin.actors.refusals import NotFound, Refusal
from tocsin.actors.runtime.clock import Clock
from tocsin.actors.runtime.system import Runtime
from tocsin.http.access.gate import Gate, Vouched
from tocsin.http.api.admin.routes import ROUTES
from tocsin.http.exchange import SEND_SECONDS, Api, Request
from tocsin.http.replies import JSON, Head, Response, as_json
from tocsin.persistence.directory import locked, locked_for_editing, prepare_directory
from tocsin.persistence.errors import StorageError
from tocsin.persistence.store import Store
from tocsin.server.control_socket import (
    CATCH_UP,
    GREETING,
    MOST_BODY_BYTES,
    NAME,
    Answer,
    Call,
    address_in,
    call_server,
)

log = logging.getLogger(__name__)

_MOST_CALLS = 16  # at once; more wait to be accepted
_MOST_CALL_BYTES = 2 * MOST_BODY_BYTES
_STOP_SECONDS = 10  # twice what a server may take to stop
# Each opening starts a segment. A command's is small, and they are not left to pile up.
_SEGMENT_BYTES, _MOST_SEGMENTS = 16 * 1024, 32
# A command does not know the server's options, and must not drop or refuse what they would keep.
_NO_LIMITS = Limits().overridden(
    {each.name: 2**50 for each in dataclasses.fields(Limits) if type(each.default) is int}
)


class _LocalRequest(Request):
    def __init__(self, api: Api, call: Call) -> None:
        path, _, query = call.target.partition("?")
        for route in ROUTES:
            found = re.fullmatch(re.sub(r"<\w+>", "([^/]+)", route.path), path)
            if found and route.method == call.method:
                break
        else:
            raise NotFound("no_such_route", "the server has no such route; check its version")
        self.route = api.relay.routed(route) if api.relay else route
        self.method, self.query, self.gone = call.method, query.encode(), False
        self.values = [unquote(value).encode() for value in found.groups()]
        self.headers = Vouched(call.user, {b"content-type": JSON.encode()})
        self.body = call.body if len(call.body) <= route.body_limit else None
        self.render = lambda response: response
        self._responded = trio.Event()

    def respond(self, head: Head, body: bytes) -> None:
        self._response = head, body
        self._responded.set()

    async def response(self, api: Api) -> Response:
        try:
            if (response := self.route.operation(api, self)) is not None:
                self.answer(await response)
        except Refusal as refusal:
            self.answer(refusal)
        except Exception:
            self.answer(self.failure())
        await self._responded.wait()
        return self._response


async def answer(api: Api, call: Call) -> Answer:
    try:
        if call.method == CATCH_UP and api.relay:
            await api.relay.catch_up()
            return Answer(204, b"")
        head, body = await _LocalRequest(api, call).response(api)
    except Refusal as refusal:
        head, body = as_json(refusal)
    return Answer(head.status, body)


@contextmanager
def taken_over(directory: Path) -> Iterator[socket.socket | None]:
    """Lock the directory for a server, and listen. Commands wait in line while it loads."""
    with ExitStack() as held:
        with locked_for_editing(directory):
            held.enter_context(locked(directory))
            try:
                listener = held.enter_context(_listening(directory))
            except OSError as error:
                log.warning("commands will need --url, as %s cannot be made: %s", NAME, error)
                listener = None
        yield listener


@contextmanager
def _listening(directory: Path) -> Iterator[socket.socket]:
    path = directory / NAME
    path.unlink(missing_ok=True)  # a killed server's
    with socket.socket(socket.AF_UNIX) as listener:
        with address_in(directory) as address:
            listener.bind(address)
        path.chmod(0o600)
        ours = path.stat()
        listener.listen(1024)
        listener.setblocking(False)
        try:
            yield listener
        finally:
            with suppress(OSError):
                if os.path.samestat(ours, path.stat()):  # the directory may have been swapped
                    path.unlink()


@asynccontextmanager
async def taking_calls(api: Api, listener: socket.socket | None) -> AsyncIterator[None]:
    """Calls that are under way when the block ends get a moment to finish."""
    async with trio.open_nursery() as calls:
        async with trio.open_nursery() as accepting:
            if listener:
                accepting.start_soon(_accept, api, listener, calls)
            yield
            accepting.cancel_scope.cancel()
        calls.cancel_scope.deadline = trio.current_time() + 1


async def _accept(api: Api, listener: socket.socket, calls: trio.Nursery) -> None:
    room = trio.Semaphore(_MOST_CALLS)
    while True:
        await room.acquire()
        await trio.lowlevel.wait_readable(listener)
        try:
            calls.start_soon(_take_call, api, listener.accept()[0], room)
        except OSError:  # out of descriptors, most likely
            room.release()
            await trio.sleep(0.1)


async def _take_call(api: Api, connection: socket.socket, room: trio.Semaphore) -> None:
    with suppress(trio.BrokenResourceError, trio.TooSlowError, msgspec.DecodeError):
        async with trio.SocketStream(trio.socket.from_stdlib_socket(connection)) as stream:
            reply = await answer(api, await _read_call(stream))
            with trio.fail_after(SEND_SECONDS):
                await stream.send_all(msgspec.msgpack.encode(reply))
    room.release()


async def _read_call(stream: trio.SocketStream) -> Call:
    data = bytearray()
    with trio.fail_after(SEND_SECONDS):
        await stream.send_all(GREETING)
        while len(data) <= _MOST_CALL_BYTES and (more := await stream.receive_some()):
            data += more
    return msgspec.msgpack.decode(data, type=Call)


def call_directory(directory: Path, call: Call) -> tuple[Answer, bool]:
    """Answer from the log, or ask the server that has it open.

    Also gives whether a server has ever run here.
    """
    disk, give_up = prepare_directory(directory), None
    while True:
        with ExitStack() as held:
            held.enter_context(locked_for_editing(directory))
            try:
                held.enter_context(locked(directory))
            except StorageError as error:  # a server, or a command such as `repair`
                give_up = give_up or time.monotonic() + _STOP_SECONDS
                if time.monotonic() > give_up:
                    raise StorageError(f"{error}, which takes no commands; try --url") from None
            else:
                return trio.run(_answer_from_the_log, Store(disk, _SEGMENT_BYTES), call)
        if (reply := call_server(directory, call)) is not None:
            return reply, True
        time.sleep(0.05)


async def _answer_from_the_log(store: Store, call: Call) -> tuple[Answer, bool]:
    """Only the actors run. With no timer, courier, pump or sweep, nothing happens but the call."""
    if store.manifest.member:
        raise StorageError(
            f"{store.disk.path} belongs to a cluster's member, and a change here would shut it out;"
            " start the member, or ask the cluster with --url"
        )
    runtime = Runtime(store, Clock(), snapshot_after_bytes=2**62)
    actors = Actors(runtime, _NO_LIMITS)
    await format_1.migrate(actors.kinds, store)
    async with runtime.running(actors.kinds, timers=False):
        await actors.timekeeper.start()
        api = Api(actors, Gate(actors), poll_wait=0, ack_wait=0)
        api.gate.load()
        reply = await answer(api, call)
        if len(store.manifest.segments) > _MOST_SEGMENTS:
            with suppress(OSError):
                await runtime.snapshot()
    return reply, actors.first_token.get(first_token.ID) is not None
