"""Tickets, and a stream that reconnects by itself."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import httpx
import msgspec

from tocsin.client.calls import replies
from tocsin.client.calls.blocking_driver import complete
from tocsin.client.calls.caller import Caller, pauses
from tocsin.client.calls.driver import Pieces, is_stream
from tocsin.client.calls.endpoint import Query, Request
from tocsin.client.settings import Duration
from tocsin.wire.durations import to_seconds
from tocsin.wire.notifications import Notification, Scope
from tocsin.wire.streams import EVENT_STREAM, KEEP_ALIVE_SECONDS, Reset, Ticket, TicketRequest


async def create_ticket(
    caller: Caller, scopes: Scope | Iterable[Scope], expires: Duration = "5m"
) -> str:
    """Text with which a browser may stream these scopes, and do nothing else."""
    body = TicketRequest(_listed(scopes), to_seconds(expires))
    return (await caller.call("POST", "/v1/tickets", Ticket, body)).ticket


def _listed(scopes: Scope | Iterable[Scope]) -> list[Scope]:
    return [scopes] if isinstance(scopes, Scope) else list(scopes)


class Reader:
    """Reads server-sent events. `last_event_id` is the id of the last one that it returned."""

    def __init__(
        self,
        caller: Caller,
        scopes: Scope | Iterable[Scope],
        ticket: str | None,
        last_event_id: str | None,
    ) -> None:
        self._scopes = [_parameter(scope, caller.organization) for scope in _listed(scopes)]
        if bool(self._scopes) == (ticket is not None):
            raise ValueError("give either scopes or a ticket")
        self.last_event_id, self._caller, self._ticket = last_event_id, caller, ticket
        self._pieces: Pieces | None = None
        self._lines: deque[bytes] = deque()
        self._unfinished = b""
        self._fields: dict[bytes, bytes] = {}  # of the message that is being read
        self._pauses = pauses()

    async def _connect(self) -> None:
        caller, headers = self._caller, {"Accept": EVENT_STREAM}
        if self.last_event_id:
            headers["Last-Event-ID"] = self.last_event_id
        query: Query = {"scope": self._scopes, "ticket": self._ticket}
        request = Request(
            "GET", "/v1/stream", self._begin, query, b"", headers, 2 * KEEP_ALIVE_SECONDS
        )
        await (caller.send_with_token if self._ticket is None else caller.send)(request)
        # Once it has worked, an outage of any length is waited out.
        self._caller = replace(caller, retry_for=math.inf)

    def _begin(self, response: httpx.Response) -> None:
        if not is_stream(response):
            raise replies.refusal(response)
        self._pieces = self._caller.driver.pieces(response)

    async def _next(self) -> Notification | Reset:
        while True:
            while self._lines:
                if line := self._lines.popleft().removesuffix(b"\r"):
                    name, _, value = line.partition(b":")
                    self._fields[name] = value.strip()
                elif b"data" in self._fields:
                    return self._message()
            if self._pieces and (piece := await self._pieces.read()):
                *lines, self._unfinished = (self._unfinished + piece).split(b"\n")
                self._lines += lines
            else:  # half a message is dropped, and comes again
                self._fields, self._unfinished = {}, b""
                await self._disconnect()
                await self._caller.driver.sleep(next(self._pauses))
                await self._connect()

    def _message(self) -> Notification | Reset:
        fields, self._fields = self._fields, {}
        self.last_event_id, self._pauses = fields[b"id"].decode(), pauses()
        if fields.get(b"event") == b"reset":
            return msgspec.json.decode(fields[b"data"], type=Reset)
        return msgspec.json.decode(fields[b"data"], type=Notification)

    async def _disconnect(self) -> None:
        pieces, self._pieces = self._pieces, None
        if pieces:
            await pieces.close()


def _parameter(scope: Scope, own: str) -> str:
    owner = "" if scope.owner_organization == own else f"/{scope.owner_organization}"
    return f"{scope.source}/{scope.resource}{owner}"


class Stream(Reader):
    """Enter it with `with`, and iterate over it."""

    def __enter__(self) -> Self:
        complete(self._connect())
        return self

    def __exit__(self, *exception: object) -> None:
        complete(self._disconnect())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Notification | Reset:
        return complete(self._next())


class AsyncStream(Reader):
    """Enter it with `async with`, and iterate over it with `async for`."""

    async def __aenter__(self) -> Self:
        await self._connect()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._disconnect()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Notification | Reset:
        return await self._next()
