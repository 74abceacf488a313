"""The signals in Healthchecks' form, so that its callers need only a new base URL."""

from collections.abc import Callable
from typing import Any

from tocsin.actors.keys import Check, Delete, IfWatched
from tocsin.actors.refusals import Invalid
from tocsin.http.api.keys.inputs import START, any_key
from tocsin.http.api.keys.signals import OUTPUT_BYTES
from tocsin.http.decoding import whole_number
from tocsin.http.exchange import Api, Request, Route
from tocsin.http.replies import TEXT, Head, Response, as_text
from tocsin.wire.watches import OUTPUT_BYTES_KEPT

# Pages may ping too, and need this header to read the answer.
_OK: Response = Head(200, TEXT, ("access-control-allow-origin", "*")), b"OK"


def _exit(request: Request) -> Delete:
    try:
        code = whole_number("code", request.values[1].decode(), 0, 255)
    except Invalid:
        raise Invalid(
            "signal_invalid", "end the path with the key, start, fail, or an exit code to 255"
        ) from None
    return Delete(code != 0, code, request.body)


_SIGNALS: dict[str, Callable[[Request], Any]] = {
    "": lambda _: Delete(),
    "/start": lambda _: START,
    "/fail": lambda request: Delete(True, None, request.body),
    "/log": lambda _: Check(),
    "/0": lambda _: Delete(False, 0),
    "/<code>": _exit,
}


def _route(method: str, ending: str) -> Route:
    signal = _SIGNALS[ending]

    def ping(api: Api, request: Request) -> None:
        id, message = any_key(request.values[0]), IfWatched(signal(request))
        request.render = lambda _: _OK
        api.actors.runtime.send(api.actors.keys, id, message, request)

    path = f"/ping/<key>{ending}"
    return Route(
        method, path, ping, OUTPUT_BYTES, OUTPUT_BYTES_KEPT, as_text, express="<" not in ending
    )


ROUTES = tuple(_route(method, ending) for ending in _SIGNALS for method in ("GET", "POST"))
