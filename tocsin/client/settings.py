"""Checks of a caller's settings, whose errors quote no secret, and the transport for them."""

import math
import re
import ssl
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn, TypeVar

import httpx

from tocsin.client.errors import Unreachable
from tocsin.wire.durations import to_seconds
from tocsin.wire.proxies import proxy_for

Duration = float | str | timedelta
"""Seconds, or text such as "1h 30m"."""

_Transport = TypeVar("_Transport")

DEFAULT_URL = "http://127.0.0.1:8470"
DEFAULT_ORGANIZATION = "default"
KEY_FORM = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def whole_seconds(duration: Duration | None) -> int | None:
    return None if duration is None else math.ceil(to_seconds(duration))


def server_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65_535:
        raise ValueError(f"the server's URL must look like {DEFAULT_URL} or https://example.org")
    if url.userinfo or url.query or url.fragment:
        raise ValueError("the server's URL takes no user, password, query or fragment")
    # Users of Healthchecks are apt to give URL/ping/, where a start would count as a success.
    pings = re.search("/+ping/*$", url.path)
    return url.copy_with(path=url.path[: pings.start()]) if pings else url


def checked_organization(name: str) -> str:
    if not re.fullmatch(r"(?! )[^\x00-\x1f\x7f\ud800-\udfff]{1,200}(?<! )", name):
        raise ValueError(
            f"{name!r} is not an organization: it takes 1 to 200 characters, "
            "without control characters or a space at either end"
        )
    return name


def checked_token(text: str) -> str:
    """The HTTP library would quote a malformed header, and so the token, in its error."""
    token = text.strip()
    if not token:
        raise ValueError(
            "this call needs a token: set TOCSIN_TOKEN to the text of admin.token in the data"
            " directory, or to one from `tocsin token create`"
        )
    if token.endswith(".token"):
        raise ValueError("the token is a file's name: give its text, as in $(cat admin.token)")
    if not re.fullmatch("[!-~]+", token):
        raise ValueError("the token has a space, a line break or a character outside ASCII in it")
    return token


def transport(
    make: Callable[..., _Transport], url: httpx.URL, tls: ssl.SSLContext | None
) -> _Transport | httpx.MockTransport:
    """A bare transport, since an httpx client would log each URL, and so each key.

    If the environment is wrong, it is the calls that fail, so that a job can still run.
    """
    if tls is None and url.scheme == "http":
        # Loading the certificate authorities takes longer than a beat does.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Every listener parks a poll; a cap would make other calls queue behind them.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=32)
    try:
        return make(verify=tls or True, proxy=proxy_for(str(url)), limits=limits)
    except OSError as error:
        problem = f"a file that SSL_CERT_FILE or SSLKEYLOGFILE names is unusable: {error.strerror}"
    except (ValueError, httpx.InvalidURL):  # its text may quote the proxy's password
        problem = "the environment's proxy is not an http://, https:// or socks5:// URL"

    def fail(request: httpx.Request) -> NoReturn:
        raise Unreachable(problem, transient=False)

    return httpx.MockTransport(fail)
