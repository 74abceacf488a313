"""One connection to one NATS server. It never reconnects: after a fault, all starts afresh."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import msgspec
import nats.errors
import trio
from nats.aio.client import Client
from nats.aio.msg import Msg

from tocsin.persistence.jetstream.credentials import read_credentials
from tocsin.persistence.jetstream.errors import LinkError, Refused
from tocsin.persistence.jetstream.guest import Guest
from tocsin.persistence.jetstream.settings import Address, BrokerSettings

_Result = TypeVar("_Result")
Headers = dict[str, str] | None

# With a check every second, a broker that has gone silent is known to be down within five.
ANSWER_SECONDS = 3


class _Silence(LinkError):
    pass


class Connection:
    def __init__(self, guest: Guest, api_prefix: str) -> None:
        self._guest, self._client, self._api_prefix = guest, Client(), api_prefix
        self._outgoing: asyncio.Queue[tuple[str, bytes, str, Headers]] = asyncio.Queue()
        self._broken, self._reason = trio.Event(), ""
        self._last_error: Exception | None = None

    def largest_message(self, stream_config: dict[str, Any]) -> int:
        limits = (self._client.max_payload, stream_config.get("max_msg_size", -1))
        return int(min(limit for limit in limits if limit > 0))

    def fail(self, reason: str) -> None:
        """End the block that opened this connection, with a LinkError."""
        if not self._broken.is_set():
            self._reason = reason
            self._broken.set()

    def publish(
        self, subject: str, payload: bytes = b"", reply: str = "", headers: Headers = None
    ) -> None:
        """The caller limits how much is under way."""
        self._outgoing.put_nowait((subject, payload, reply, headers))
        self._guest.turn()

    async def listen(self, receive: Callable[[Msg], Awaitable[None]], suffix: str = "") -> str:
        """Subscribe to a new inbox, and give its name. `receive` runs on the asyncio loop."""
        inbox = self._client.new_inbox()
        await self.subscribe(inbox + suffix, receive)
        return inbox

    async def subscribe(self, subject: str, receive: Callable[[Msg], Awaitable[None]]) -> None:
        await self._call(self._client.subscribe(subject, cb=receive))

    async def ask(self, operation: str, request: Any = None) -> dict[str, Any]:
        """Call the JetStream API."""
        body = b"" if request is None else msgspec.json.encode(request)
        asking = self._client.request(f"{self._api_prefix}.{operation}", body, 2 * ANSWER_SECONDS)
        return read_answer((await self._call(asking)).data)

    async def _call(self, coroutine: Coroutine[Any, Any, _Result]) -> _Result:
        try:
            with trio.move_on_after(ANSWER_SECONDS):
                return await self._guest.call(coroutine)
        except nats.errors.NoRespondersError:
            raise LinkError(
                f"nothing answers at {self._api_prefix}: JetStream is off, or not ready"
            ) from None
        except nats.errors.NoServersError as error:
            raise LinkError(_describe(self._last_error or error)) from None
        except (nats.errors.Error, OSError) as error:
            raise LinkError(_describe(error)) from None
        raise _Silence(f"the broker gave no answer in {ANSWER_SECONDS} s")

    async def _open(self, address: Address, credentials: dict[str, Any]) -> None:
        options = {**address.login, **credentials}
        connecting = self._client.connect(
            address.url,
            name="tocsin",
            allow_reconnect=False,
            max_reconnect_attempts=1,  # 0 would mean no limit, also on the first connect
            reconnect_time_wait=0,
            connect_timeout=2 * ANSWER_SECONDS,
            error_cb=self._on_error,
            closed_cb=self._on_closed,
            skip_subject_validation=True,
            tls_handshake_first=address.tls_first,
            **options,
        )
        try:
            await self._call(connecting)
        except LinkError as error:
            if "tls" in options or address.url.startswith("tls:"):
                self._choose_next_order(address, error)
            raise
        except Exception as error:  # from a damaged seed, or a peer that is no NATS server
            raise LinkError(f"the handshake failed: {type(error).__name__}") from None

    def _choose_next_order(self, address: Address, error: LinkError) -> None:
        """A broker with `handshake_first` sends no greeting: it waits for TLS, then hangs up."""
        if address.tls_first:
            address.tls_first = isinstance(self._last_error, ConnectionRefusedError)
        elif isinstance(error, _Silence) or "expecting INFO" in str(error):
            address.tls_first = True
            error.args = (f"{error}; the next try begins with the TLS handshake",)

    async def _on_error(self, error: Exception) -> None:
        self._last_error = error
        if self._client.is_connected:
            self.fail(_describe(error))

    async def _on_closed(self) -> None:
        error = self._client.last_error
        self.fail(_describe(error) if error else "the broker closed the connection")

    async def _write(self) -> None:
        try:
            while True:
                await self._client.publish(*await self._outgoing.get())
        except (nats.errors.Error, OSError) as error:
            self.fail(_describe(error))

    async def _raise_when_broken(self) -> None:
        await self._broken.wait()
        raise LinkError(self._reason)


@asynccontextmanager
async def connected(settings: BrokerSettings, address: Address) -> AsyncIterator[Connection]:
    """A fault cancels the block, and comes out as a LinkError in an exception group."""
    credentials = await trio.to_thread.run_sync(read_credentials, settings)
    try:
        guest = Guest()
    except OSError as error:
        raise LinkError(_describe(error)) from None
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(guest.run)
            connection = Connection(guest, settings.api_prefix)
            await connection._open(address, credentials)
            nursery.start_soon(connection._raise_when_broken)
            writer = guest.start(connection._write())
            yield connection
            writer.cancel()
            nursery.cancel_scope.cancel()
    finally:
        guest.close()


def read_answer(data: bytes) -> dict[str, Any]:
    try:
        answer = _decode_object(data)
    except msgspec.DecodeError:
        raise LinkError("something other than JetStream answered") from None
    if error := answer.get("error"):
        raise Refused(error.get("err_code", 0), error.get("description", "no"))
    return answer


_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def _describe(error: Exception) -> str:
    return str(error).removeprefix("nats: ") or type(error).__name__
