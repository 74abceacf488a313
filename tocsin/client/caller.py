"""Requests, and when to try them again."""

import logging
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import httpx
import msgspec

from tocsin.client import replies
from tocsin.client.driver import Driver
from tocsin.client.endpoint import Endpoint, Query
from tocsin.client.errors import Refused, TocsinError
from tocsin.client.settings import checked_organization, checked_token

log = logging.getLogger("tocsin.client")

_Reply = TypeVar("_Reply")

_LONGEST_PAUSE_SECONDS = 5.0


def pauses() -> Iterator[float]:
    """Doubling, and jittered so that a server's clients do not all return at once."""
    pause = 0.1
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)


@dataclass(frozen=True)
class Caller:
    """Who calls a server, and how patiently. Every call is safe to repeat."""

    endpoint: Endpoint
    organization: str
    token: str | Callable[[], str] = field(repr=False)
    timeout: float
    retry_for: float
    on_retry: Callable[[TocsinError, int], None] | None = None
    """Told of each failure that will be retried, and its number. It may raise, to give up."""

    @property
    def driver(self) -> Driver:
        return self.endpoint.driver

    async def call(
        self,
        method: str,
        path: str,
        reply: type[_Reply],
        body: object = None,
        *,
        query: Query | None = None,
        idempotency_key: str | None = None,
        conditions: Mapping[str, str] | None = None,
        wait: float = 0,
    ) -> _Reply:
        """A request to the JSON API, which the server may hold for `wait` seconds."""
        headers: dict[str, str] = {}
        headers.update(conditions or {})
        if idempotency_key is not None:
            headers["Idempotency-Key"] = idempotency_key
        content = b""
        if body is not None:
            headers["Content-Type"] = "application/json"
            content = msgspec.json.encode(body)
        read = partial(replies.read_json, reply)
        return await self.authorized(method, path, read, query, content, headers, wait=wait)

    async def authorized(
        self,
        method: str,
        path: str,
        read: Callable[[httpx.Response], _Reply],
        query: Query | None,
        content: bytes,
        headers: dict[str, str],
        *,
        wait: float,
    ) -> _Reply:
        """An exchange with the token and the organization, tried again as need be."""
        headers["X-EventCanon-Organization"] = checked_organization(self.organization)

        async def send(token: str) -> _Reply:
            headers["Authorization"] = f"Bearer {token}"
            return await self.endpoint.exchange(
                method, path, read, query, content, headers, timeout=self.timeout, wait=wait
            )

        return await self.retrying(lambda: self._with_current_token(send))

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
            await self.driver.sleep(pause)

    async def _with_current_token(self, send: Callable[[str], Awaitable[_Reply]]) -> _Reply:
        """A token can expire or be replaced while its request is under way."""
        if isinstance(self.token, str):
            return await send(checked_token(self.token))
        token = checked_token(self.token())
        try:
            return await send(token)
        except Refused as error:
            if error.status == 401 and (newer := checked_token(self.token())) != token:
                return await send(newer)
            # The function's clock may be behind the server's, so that it renews the token late.
            error.transient |= error.code == "token_expired"
            raise
