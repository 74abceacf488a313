"""HTTP requests to URLs that are secrets: bounded, never redirected, and never quoted."""

import socket
import ssl
from collections.abc import Mapping
from contextlib import aclosing
from functools import cache

import httpx
import trio

from tocsin import __version__
from tocsin.actors.alerts.notices import NotDelivered
from tocsin.wire.loopback import is_loopback

REPLY_SECONDS = 15
_MOST_REPLY_BYTES = 64 * 1024
_CAUSES = (
    (ssl.SSLCertVerificationError, "its certificate is not trusted"),
    (ssl.SSLError, "the TLS handshake failed"),
    (socket.gaierror, "its host name was not found"),
    (httpx.ProxyError, "the proxy refused"),
    (httpx.ConnectError, "could not connect"),
    (httpx.TransportError, "the connection broke"),
)

# Loading the authorities takes tens of milliseconds.
_tls = cache(httpx.create_ssl_context)


def check_http_url(url: str) -> None:
    try:
        parsed = httpx.URL(url)
        port = 80 if parsed.port is None else parsed.port
        usable = parsed.scheme in ("http", "https") and bool(parsed.host) and 0 < port < 65_536
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable or any(each.isspace() for each in url):
        raise ValueError("write it as http(s)://HOST[:PORT]/PATH, with %20 for a space")


class Endpoint:
    def __init__(self, url: str) -> None:
        self._url = url
        self._client: httpx.AsyncClient | None = None

    async def call(
        self, method: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        """Raise NotDelivered unless the answer is a 2xx."""
        reply = None
        try:
            with trio.move_on_after(REPLY_SECONDS):
                client = self._client = self._client or _new_client(self._url)
                async with client.stream(method, self._url, content=body, headers=headers) as reply:
                    client.cookies.clear()
                    await _drain(reply)
        except Exception as error:
            if reply is None:  # else the status has come, and it alone decides
                raise NotDelivered(_cause_of(error)) from None
        if reply is None:
            raise NotDelivered(f"no answer within {REPLY_SECONDS} s")
        if not reply.is_success:
            wait = reply.headers.get("retry-after", "")
            raise NotDelivered(
                f"it answered {reply.status_code}"
                + ", and redirects are not followed" * reply.is_redirect,
                int(wait[:9]) if wait.isascii() and wait.isdigit() else 0,
            )

    async def aclose(self) -> None:
        if self._client is not None:
            await self._client.aclose()


def _new_client(url: str) -> httpx.AsyncClient:
    agent = {"user-agent": f"tocsin/{__version__}"}
    return httpx.AsyncClient(
        headers=agent,
        verify=_tls(),
        timeout=None,
        follow_redirects=False,
        # A proxy has another loopback, and would see the secret URL.
        trust_env=not is_loopback(url),
    )


async def _drain(reply: httpx.Response) -> None:
    """A short reply is read, so that its connection can be used again."""
    with trio.move_on_after(1):
        async with aclosing(reply.aiter_raw()) as chunks:  # type: ignore[type-var]
            async for _ in chunks:
                if reply.num_bytes_downloaded > _MOST_REPLY_BYTES:
                    return


def _cause_of(error: BaseException) -> str:
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    for kind, cause in _CAUSES:
        if any(isinstance(each, kind) for each in chain):
            return cause
    return f"the request failed with {type(error).__name__}"
