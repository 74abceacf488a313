"""One request to a server's URL, and whether it was Tocsin that answered.

Anything can answer in its place: a proxy's error page, a redirect, a sign-in page with status 200.
Such an answer is neither a success nor a refusal. A reply is Tocsin's if it has the header
`Tocsin-Version`. Version 0.1.0 sends none, and some proxies strip it, so a reply without the
header counts too, if it has the right form and Tocsin is seen to answer at this URL without it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import httpx

from tocsin import __version__
from tocsin.client.calls import replies
from tocsin.client.calls.driver import Driver
from tocsin.client.errors import Refused, TocsinError, Unreachable

Query = Mapping[str, str | int | list[str] | None]

_Reply = TypeVar("_Reply")

_VERSION_HEADER = "Tocsin-Version"


@dataclass(frozen=True, repr=False)  # it holds keys and tokens
class Request(Generic[_Reply]):
    method: str
    path: str
    read: Callable[[httpx.Response], _Reply]
    """Raises `Refused` for an error of Tocsin's, and `ValueError` for a reply of unknown form."""
    query: Query | None = None
    content: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    wait: float = 0
    """How long the server may hold it, on top of the timeout."""


# Nobody can create this key, so Tocsin's answer is known: the text that says that it is missing.
_PROBE = Request(
    "GET",
    "/00000000-0000-0000-0000-000000000000",
    replies.speaks_of_the_key,
    {"missing-status": 200},
)


class Endpoint:
    def __init__(self, url: httpx.URL, driver: Driver) -> None:
        self.url, self.driver = str(url).rstrip("/"), driver
        self._has_answered = False
        self._answers_without_header = False

    async def exchange(self, request: Request[_Reply], timeout: float) -> _Reply:
        response = await self._send(request, timeout)
        try:
            reply = request.read(response)
        except Refused:
            await self._check_sender(response, timeout)
            raise
        except ValueError:
            if _VERSION_HEADER not in response.headers:
                raise replies.from_another(self.url, response) from None
            raise replies.unexpected(response) from None
        await self._check_sender(response, timeout)
        return reply

    async def _check_sender(self, response: httpx.Response, timeout: float) -> None:
        if _VERSION_HEADER in response.headers:
            self._answers_without_header = False
        elif not self._answers_without_header:
            probe = await self._send(_PROBE, timeout)
            if _VERSION_HEADER in probe.headers or not _PROBE.read(probe):
                raise replies.from_another(self.url, response) from None
            self._answers_without_header = True
        self._has_answered = True

    async def _send(self, request: Request[Any], timeout: float) -> httpx.Response:
        query = {name: it for name, it in (request.query or {}).items() if it is not None}
        limits = httpx.Timeout(timeout, read=timeout + request.wait)
        outgoing = httpx.Request(
            request.method,
            self.url + request.path,
            params=query or None,  # even an empty one has the URL parsed again
            content=request.content,
            headers=httpx.Headers(
                {"User-Agent": f"tocsin/{__version__}", **request.headers}, "utf-8"
            ),
            extensions={"timeout": limits.as_dict()},
        )
        try:
            return await self.driver.send(outgoing)
        except TocsinError:
            raise
        except Exception as cause:  # httpx lets some errors of SOCKS, TLS and IDNA through
            raise self._no_reply(cause) from None

    def _no_reply(self, cause: Exception) -> Unreachable:
        reason, transient = str(cause) or type(cause).__name__, True
        if "CERTIFICATE_VERIFY_FAILED" in reason:
            reason += "; to trust a private authority, set SSL_CERT_FILE"
            # A proxy that is restarting may show a default certificate for a moment.
            transient = self._has_answered
        elif "WRONG_VERSION_NUMBER" in reason or "RECORD_LAYER_FAILURE" in reason:
            reason += "; if that port has no TLS, write http://"
        elif isinstance(cause, httpx.ConnectError):
            reason += "; is the server running, and is that its URL?"
        message = replies.without_keys(f"no reply from {self.url}: {reason}")
        return Unreachable(message, transient=transient)
