"""Reading a reply. For one that is not Tocsin's, the error names the likely mistake."""

import re
from types import NoneType
from typing import TypeVar, cast

import httpx
import msgspec

from tocsin.client.errors import Refused, TocsinError, Unreachable
from tocsin.client.settings import KEY_FORM
from tocsin.wire.notifications import Error

_Reply = TypeVar("_Reply")

_URL_ADVICE = "give the server's URL alone, without a path such as /v1, /ui or /ping"
_LONGEST_RETRY_AFTER_SECONDS = 60
# A maintenance page asks for minutes, which would make a call give up at its first attempt.
_LONGEST_RETRY_AFTER_OF_OTHERS_SECONDS = 2


def read_json(kind: type[_Reply], response: httpx.Response) -> _Reply:
    """The kind `NoneType` stands for a 204."""
    if not response.is_success:
        raise refusal(response)
    if kind is NoneType and response.status_code == 204:
        return cast(_Reply, None)
    return msgspec.json.decode(response.content, type=kind)


def refusal(response: httpx.Response) -> Refused | ValueError:
    """`ValueError` if the reply is not an error in one of Tocsin's two forms."""
    if speaks_of_the_key(response):
        return _refused(response, _text(response))
    try:
        reason = msgspec.json.decode(response.content, type=Error).error
    except msgspec.DecodeError:
        reason = ""
    if not re.match("[a-z_]+: ", reason):
        return ValueError("not an error of Tocsin's")
    if reason.startswith("no_such_route:"):
        reason = f"no_such_route: {_URL_ADVICE}"
    return _refused(response, reason)


def speaks_of_the_key(response: httpx.Response) -> bool:
    """As in "the key is missing", "the key has expired" and "the key is not a version 4 UUID"."""
    return _text(response).startswith("the key ")


def unexpected(response: httpx.Response) -> TocsinError:
    """For a reply that is Tocsin's, but has none of the forms above."""
    if response.is_error:
        return _refused(response, _text(response) or response.reason_phrase)
    return TocsinError(f"the server answered another kind of request: {_URL_ADVICE}")


def from_another(url: str, response: httpx.Response) -> Unreachable:
    status = response.status_code
    message = f"something other than Tocsin answered at {url} (HTTP {status})"
    if text := _text(response):
        message += f": {text!r}"
    # What a proxy answers to plain HTTP: a redirect to its TLS port, or 400 on that port.
    if url.startswith("http:") and (response.is_redirect or status == 400):
        message += "; the URL may need https://"
    elif not response.is_error:
        message += "; check the URL, and that no sign-in page stands in the way"
    pause = min(_retry_after(response), _LONGEST_RETRY_AFTER_OF_OTHERS_SECONDS)
    return Unreachable(without_keys(message), status, pause)


def without_keys(text: str) -> str:
    return KEY_FORM.sub("<key>", text)


def _refused(response: httpx.Response, reason: str) -> Refused:
    return Refused(response.status_code, reason, _retry_after(response))


def _retry_after(response: httpx.Response) -> float:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds[:9]), _LONGEST_RETRY_AFTER_SECONDS) if seconds.isdecimal() else 0


def _text(response: httpx.Response) -> str:
    """Another server's error page is apt to quote the path, and so a key."""
    if not response.headers.get("Content-Type", "").startswith("text/plain"):
        return ""
    return without_keys(response.content[:400].decode(errors="replace")).strip()[:300]
