"""HTTP requests to URLs that are secrets: bounded, never redirected, and never quoted."""

import socket
import ssl
from collections.abc import Mapping
from contextlib import aclosing
from functools import cache

import httpx
import trio

from tocsin import __version__
from tocsin.senders.notices import NotDelivered, refusal
from tocsin.wire.authorities import trusting_context
from tocsin.wire.proxies import proxy_for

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
_tls = cache(trusting_context)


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
    """It keeps no idle connection, so only a request in progress holds a descriptor."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._client: httpx.AsyncClient | None = None

    async def post(self, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        """Raise NotDelivered unless the answer is a 2xx."""
        reply = None
        client = self._client = self._client or _new_client(self._url)
        try:
            with trio.move_on_after(REPLY_SECONDS):
                async with client.stream("POST", self._url, content=body, headers=headers) as reply:
                    client.cookies.clear()
                    await _drain(reply)
        except Exception as error:
            if reply is None:  # else the status has come, and it alone decides
                raise NotDelivered(_cause_of(error)) from None
        if reply is None:
            raise NotDelivered(f"no answer within {REPLY_SECONDS} s")
        if not reply.is_success:
            raise refusal(reply.status_code, reply.headers.get("retry-after", ""))


def _new_client(url: str) -> httpx.AsyncClient:
    try:
        return httpx.AsyncClient(
            headers={"user-agent": f"tocsin/{__version__}", "connection": "close"},
            verify=_tls(),
            proxy=proxy_for(url),
            trust_env=False,
            limits=httpx.Limits(max_keepalive_connections=0),
            timeout=None,
            follow_redirects=False,
        )
    except (ValueError, httpx.InvalidURL):
        raise NotDelivered("the environment's proxy is no http, https or socks5 URL") from None
    except OSError:
        raise NotDelivered("the certificate authorities could not be read") from None


async def _drain(reply: httpx.Response) -> None:
    """A short reply is read, so that the receiver sees no broken connection."""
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
