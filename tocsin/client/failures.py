"""The error for a request that got no reply, or a refusal, with the likely mistake named."""

import httpx
import msgspec

from tocsin.client.errors import Refused, Unreachable
from tocsin.client.settings import KEY_FORM
from tocsin.wire.notifications import Error

_LONGEST_RETRY_AFTER_SECONDS = 60


def unreachable(url: httpx.URL, cause: httpx.RequestError) -> Unreachable:
    reason, transient = str(cause) or type(cause).__name__, True
    if "CERTIFICATE_VERIFY_FAILED" in reason:
        reason += "; to trust a private authority, set SSL_CERT_FILE"
        transient = False
    elif "WRONG_VERSION_NUMBER" in reason or "RECORD_LAYER_FAILURE" in reason:
        reason += "; if that port has no TLS, write http://"
    elif isinstance(cause, httpx.ConnectError):
        reason += "; is the server running, and is that its URL?"
    error = Unreachable(f"no reply from {url}: {reason}")
    error.transient = transient
    return error


def refused(url: httpx.URL, response: httpx.Response) -> Refused:
    seconds = response.headers.get("Retry-After", "")
    retry_after = min(int(seconds), _LONGEST_RETRY_AFTER_SECONDS) if seconds.isdecimal() else 0
    return Refused(response.status_code, _reason(url, response), retry_after)


def _reason(url: httpx.URL, response: httpx.Response) -> str:
    """Another server's error page is apt to quote the path, and so a key."""
    if response.headers.get("Content-Type", "").startswith("text/plain"):
        return KEY_FORM.sub("<key>", response.text).strip()[:300] or response.reason_phrase
    try:
        reason = msgspec.json.decode(response.content, type=Error).error
    except msgspec.DecodeError:
        reason = f"{response.reason_phrase or 'An error'}, from something other than Tocsin"
        # What a proxy answers to plain HTTP: a redirect to its TLS port, or 400 on that port.
        if url.scheme == "http" and (response.is_redirect or response.status_code == 400):
            reason += "; the URL may need https://"
    if reason.startswith("no_such_route:") and url.path != "/":
        return "no_such_route: give the server's URL alone, without a path such as /v1 or /ui"
    return reason
