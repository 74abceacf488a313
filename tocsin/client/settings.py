"""Where the server is and who is calling: checked once, and never echoed."""

import os
import re
import ssl
import urllib.request
from typing import Any

import httpx

from tocsin.wire.loopback import is_loopback

DEFAULT_URL = "http://127.0.0.1:8470"
DEFAULT_ORGANIZATION = "default"
KEY_FORM = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def setting(given: str | None, name: str, default: str) -> str:
    return given or os.environ.get(f"TOCSIN_{name}") or default


def server_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65_535:
        raise ValueError(f"the server's URL must look like {DEFAULT_URL} or https://example.org")
    if url.userinfo or url.query or url.fragment:
        raise ValueError("the server's URL takes no user, password, query or fragment")
    return url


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


def transport_options(url: httpx.URL, tls: ssl.SSLContext | None) -> dict[str, Any]:
    """Arguments for an httpx transport. An httpx client would log each URL, and so each key."""
    if tls is None and url.scheme == "http":
        # Loading the certificate authorities takes longer than a beat does.
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    proxy = urllib.request.getproxies().get(url.scheme)
    # A proxy would see tokens and keys meant for this machine, and has another loopback.
    if proxy and (is_loopback(str(url)) or urllib.request.proxy_bypass(url.netloc.decode())):
        proxy = None
    return {
        "verify": tls or True,
        "proxy": f"http://{proxy}" if proxy and "://" not in proxy else proxy,
        # Every listener parks a poll; a cap would make other calls queue behind them.
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=32),
    }
