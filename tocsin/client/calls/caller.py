"""Requests, and when to try them again."""

import logging
import random
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import msgspec

from tocsin.client.calls import replies
from tocsin.client.calls.driver import Driver
from tocsin.client.calls.endpoint import Endpoint, Query, Request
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
        headers: Mapping[str, str] | None = None,
        wait: float = 0,
    ) -> _Reply:
        """A request to the JSON API, which the server may hold for `wait` seconds."""
        content, headers = b"", dict(headers or {})
        if body is not None:
            content, headers["Content-Type"] = msgspec.json.encode(body), "application/json"
        read = partial(replies.read_json, reply)
        return await self.send_with_token(
            Request(method, path, read, query, content, headers, wait)
        )

    async def send(self, request: Request[_Reply]) -> _Reply:
        return await self.retrying(lambda: self.endpoint.exchange(request, self.timeout))

    async def send_with_token(self, request: Request[_Reply]) -> _Reply:
        request.headers["X-EventCanon-Organization"] = checked_organization(self.organization)
        return await self.retrying(lambda: self._attempt_with_token(request))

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

    async def _attempt_with_token(self, request: Request[_Reply]) -> _Reply:
        """A token can expire or be replaced while its request is under way."""

        async def send(token: str) -> _Reply:
            request.headers["Authorization"] = f"Bearer {token}"
            return await self.endpoint.exchange(request, self.timeout)

        if isinstance(self.token, str):
            return await send(checked_token(self.token))
        token = checked_token(self.token())
        try:
            return await send(token)
        except Refused as error:
            if error.status == 401 and (newer := checked_token(self.token())) != token:
                return await send(newer)
            # If our clock is behind the server's, the function will renew the token a little late.
            error.transient |= error.code == "token_expired"
            raise
