"""Requests, their errors, and when to try again."""

import logging
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import httpx
import msgspec

from tocsin import __version__
from tocsin.client.errors import TocsinError
from tocsin.client.failures import refused, unreachable
from tocsin.client.runtime import Runtime
from tocsin.client.settings import checked_organization, checked_token

log = logging.getLogger("tocsin.client")

_Reply = TypeVar("_Reply")
_Query = Mapping[str, str | int | None]

_LONGEST_PAUSE_SECONDS = 5.0


def pauses() -> Iterator[float]:
    """Doubling, and jittered so that a server's clients do not all return at once."""
    pause = 0.1
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)


@dataclass(frozen=True)
class Session:
    """One server, one caller and one retry policy. Every call is safe to repeat."""

    runtime: Runtime
    url: httpx.URL
    organization: str
    token: Callable[[], str] = field(repr=False)
    timeout: float
    retry_for: float
    on_retry: Callable[[TocsinError, int], None] | None = None
    """Told of each failure that will be retried, and its number. It may raise, to give up."""

    async def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: _Query | None = None,
        idempotency_key: str | None = None,
        wait: float = 0,
    ) -> httpx.Response:
        """A request to the JSON API, which the server may hold for `wait` seconds."""
        headers = {
            "Authorization": f"Bearer {checked_token(self.token())}",
            "X-EventCanon-Organization": checked_organization(self.organization),
        }
        if idempotency_key is not None:
            headers["Idempotency-Key"] = idempotency_key
        content = b""
        if body is not None:
            headers["Content-Type"] = "application/json"
            content = msgspec.json.encode(body)
        return await self.request(method, path, query, content, headers, wait=wait)

    async def request(
        self,
        method: str,
        path: str,
        query: _Query | None = None,
        content: bytes = b"",
        headers: Mapping[str, str] | None = None,
        *,
        wait: float = 0,
        also_accept: int | None = None,
    ) -> httpx.Response:
        """A successful reply, or the error of the last attempt."""
        request = httpx.Request(
            method,
            str(self.url).rstrip("/") + path,
            params={name: value for name, value in (query or {}).items() if value is not None},
            content=content,
            headers=httpx.Headers(
                {"User-Agent": f"tocsin/{__version__}", **(headers or {})}, "utf-8"
            ),
            extensions={"timeout": httpx.Timeout(self.timeout, read=self.timeout + wait).as_dict()},
        )
        return await self.retrying(lambda: self._send(request, also_accept))

    async def retrying(self, attempt: Callable[[], Awaitable[_Reply]]) -> _Reply:
        """Repeat the attempt after transient errors; none begins after `retry_for` seconds."""
        deadline = time.monotonic() + self.retry_for
        backoff = enumerate(pauses(), 1)
        while True:
            try:
                return await attempt()
            except TocsinError as error:
                left = deadline - time.monotonic()
                if not error.transient or left <= error.retry_after:
                    raise
                failures, pause = next(backoff)
                if self.on_retry is not None:
                    self.on_retry(error, failures)
                pause = min(pause + error.retry_after, left)
            await self.runtime.sleep(pause)

    async def _send(self, request: httpx.Request, also_accept: int | None) -> httpx.Response:
        try:
            response = await self.runtime.send(request)
        except httpx.RequestError as cause:
            raise unreachable(self.url, cause) from None
        if response.is_success or response.status_code == also_accept:
            return response
        raise refused(self.url, response)


def decode(response: httpx.Response, kind: type[_Reply]) -> _Reply:
    try:
        return msgspec.json.decode(response.content, type=kind)
    except msgspec.DecodeError as error:
        raise TocsinError(f"the reply is not one of Tocsin's: check the URL ({error})") from None
