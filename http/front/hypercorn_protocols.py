"""Hypercorn's HTTP/1 and HTTP/2 protocols, mended where a client could trip them up.

Like `hypercorn_link`, this leans on classes outside Hypercorn's public API.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import h2.events
import h11
import trio
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from hypercorn.events import Closed, Event, RawData, Updated
from hypercorn.protocol import events
from hypercorn.protocol.h2 import H2Protocol
from hypercorn.protocol.h11 import H2CProtocolRequiredError, H2ProtocolAssumedError, H11Protocol

from tocsin.actors.refusals import Invalid, Refusal
from tocsin.http.exchange import HEAD_BYTES
from tocsin.http.replies import HeadTooLarge, as_json

_CLOSE = b"connection", b"close"
# Tiny frames take over a millisecond for each KiB, and anybody may send them.
_HTTP2_BYTES_PER_TURN = 4 * 1024


def head_too_large() -> Refusal:
    return HeadTooLarge("head_too_large", f"keep the URL and headers within {HEAD_BYTES} bytes")


class Protocols:
    """The protocol that a connection speaks, which can change once: to HTTP/2."""

    def __init__(self, *arguments: Any, alpn: str | None) -> None:
        self._arguments = arguments
        self.current = Http2(*arguments) if alpn == "h2" else Http1(*arguments)

    async def handle(self, event: Event) -> None:
        try:
            await self.current.handle(event)
        except H2ProtocolAssumedError as switch:
            await self._switch(switch.data)
        except H2CProtocolRequiredError as switch:
            await self._switch(switch.data, switch.headers, switch.settings)

    async def _switch(self, data: bytes, *request: Any) -> None:
        self.current = http2 = Http2(*self._arguments)
        try:
            await http2.initiate(*request)
        except Exception:  # three libraries read the HTTP2-Settings header, each with its errors
            await http2.send(Closed())
        else:
            await http2.send(Updated(idle=http2.idle))
            await http2.handle(RawData(data))


class _Parser(h11.Connection):
    """What follows a connection's last request is dropped: h11 would fail that request for it."""

    complaint = ""

    def receive_data(self, data: bytes) -> None:
        if self.their_state is not h11.MUST_CLOSE:
            super().receive_data(data)

    def next_event(self) -> Any:
        if self.their_state is h11.MUST_CLOSE:
            return h11.NEED_DATA
        try:
            return super().next_event()
        except h11.RemoteProtocolError as error:
            # Without the line that it quotes, which may hold a token.
            self.complaint = str(error).partition(":")[0][:80]
            raise


class Http1(H11Protocol):
    connection: _Parser

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.connection = _Parser(h11.SERVER, max_incomplete_event_size=HEAD_BYTES)

    async def stream_send(self, event: events.Event) -> None:
        if isinstance(event, events.Response) and self.connection.their_state is h11.SEND_BODY:
            # The rest of the body will not be read, so the client must not send another request.
            event = replace(event, headers=[*event.headers, _CLOSE])
        await super().stream_send(event)

    async def _create_stream(self, request: h11.Request) -> None:
        """No route is a WebSocket, and a server is free to ignore an offer to upgrade."""
        if any(name == b"upgrade" for name, _ in request.headers):
            request = h11.Request(
                method=request.method,
                target=request.target,
                headers=[field for field in request.headers if field[0] != b"upgrade"],
                http_version=request.http_version,
            )
        await super()._create_stream(request)

    async def _send_error_response(self, status_code: int) -> None:
        """Hypercorn's own has no body, and so gives no reason."""
        advice = f"send plain, well-formed HTTP/1.1 ({self.connection.complaint})"
        refusal = head_too_large() if status_code == 431 else Invalid("request_invalid", advice)
        head, body = as_json(refusal)
        fields = [(name.encode(), value.encode()) for name, value in head.fields.items()]
        fields += [(b"content-length", b"%d" % len(body)), _CLOSE]
        fields += self.config.response_headers("h11")
        await self._send_h11_event(h11.Response(status_code=head.status, headers=fields))
        await self._send_h11_event(h11.Data(body))
        await self._send_h11_event(h11.EndOfMessage())


class Http2(H2Protocol):
    """Here one stream's trouble must not end the connection, on which other polls are parked."""

    async def handle(self, event: Event) -> None:
        while isinstance(event, RawData) and len(event.data) > _HTTP2_BYTES_PER_TURN:
            await super().handle(RawData(event.data[:_HTTP2_BYTES_PER_TURN]))
            await trio.lowlevel.checkpoint()
            event = RawData(event.data[_HTTP2_BYTES_PER_TURN:])
        await super().handle(event)

    async def _handle_events(self, events: list[h2.events.Event]) -> None:
        for event in events:
            if isinstance(event, h2.events.DataReceived) and event.stream_id not in self.streams:
                # The rest of a body that was refused early.
                size = event.flow_controlled_length
                self.connection.acknowledge_received_data(size, event.stream_id)
            elif isinstance(event, h2.events.RequestReceived) and not _is_servable(event):
                self._reset(event.stream_id, ErrorCodes.PROTOCOL_ERROR)
            else:
                await super()._handle_events([event])
        await self._flush()

    async def stream_send(self, event: events.Event) -> None:
        await super().stream_send(event)
        if isinstance(event, events.EndBody) and self.context.terminated.is_set():
            # The sending task has yet to end the stream, and the GOAWAY must not overtake that.
            while event.stream_id in self.stream_buffers and not self.closed:
                await trio.lowlevel.checkpoint()

    async def _close_stream(self, stream_id: int) -> None:
        """Hypercorn keeps the buffer of a stream that ends unanswered, and counts it as busy."""
        if stream_id not in self.streams:
            return
        buffer = self.stream_buffers.get(stream_id)
        if buffer is not None and not buffer.complete:
            self._reset(stream_id, ErrorCodes.CANCEL)
            await buffer.close()
            self.priority.unblock(stream_id)  # the sending task finds it closed, and forgets it
        await super()._close_stream(stream_id)
        if not self.closed:
            await self._flush()
            await self.send(Updated(idle=self.idle))

    def _reset(self, stream_id: int, code: ErrorCodes) -> None:
        with suppress(ProtocolError):  # it is closed already
            self.connection.reset_stream(stream_id, code)


def _is_servable(request: h2.events.RequestReceived) -> bool:
    fields: dict[Any, Any] = dict(request.headers)
    method: bytes = fields[b":method"]
    return method.upper() != b"CONNECT" and (method + fields[b":path"]).isascii()
