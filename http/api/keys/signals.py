"""The key API. It has no authentication: the key is the secret."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from tocsin.actors.keys import EXPIRED, MISSING, Beat, Delete
from tocsin.actors.refusals import Invalid, Refusal
from tocsin.http.api.batches import send_batch
from tocsin.http.api.keys.inputs import any_key, exit_code, key_query, random_key
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import BATCH_BYTES, Api, Request, Route
from tocsin.http.replies import JSON, NO_CONTENT, TEXT, Head, LengthRequired, Response, as_text
from tocsin.wire.notifications import BeatBatch, Result
from tocsin.wire.times import format_second
from tocsin.wire.watches import OUTPUT_BYTES_KEPT

_BODY_BYTES = 1024 * 1024
# A failure counts whatever its body's size; past this, without its output.
OUTPUT_BYTES = 64 * _BODY_BYTES
_DONE: Response = Head(200), b""
_BEATEN = Result(200)
_BEAT = Beat()
_BEATS = JsonBody(BeatBatch)
_ABSENCES = {
    MISSING: b"the key is missing; POST to it to create it\n",
    EXPIRED: b"the key has expired; POST to it to refresh it\n",
}


def check(api: Api, request: Request) -> None:
    id, query = any_key(request.values[0]), key_query(request.query)
    request.render = _finding(query.statuses)
    api.actors.runtime.send(api.actors.keys, id, query.check, request)


@lru_cache(maxsize=256)
def _finding(statuses: tuple[int, ...]) -> Callable[[tuple[int, int, int]], Response]:
    heads = [Head(status, TEXT if n in _ABSENCES else JSON) for n, status in enumerate(statuses)]

    def render(reply: tuple[int, int, int]) -> Response:
        found, reset, refresh = reply
        head = heads[found]
        if not head.has_length:
            return NO_CONTENT
        if found in _ABSENCES:
            return head, _ABSENCES[found]
        began, heard = format_second(reset // 1000), format_second(refresh // 1000)
        return head, f'{{"reset":"{began}Z","refresh":"{heard}Z"}}'.encode()

    return render


def beat(api: Api, request: Request) -> None:
    id, headers = random_key(request.values[0]), request.headers
    if b"content-length" not in headers or b"transfer-encoding" in headers:
        raise LengthRequired(
            "length_required", "send a Content-Length header, as in curl -d '' URL"
        )
    if request.body is None:
        raise Invalid("body_too_large", f"the body is over {_BODY_BYTES} bytes; send an empty one")
    message = _BEAT
    if query := request.query:
        message = key_query(query).beat
        if b"exit=" in query and exit_code(query):  # as a beat, the failure would look like health
            raise Invalid("parameter_invalid", "exit goes with DELETE, not with POST")
    request.render = _done
    api.actors.runtime.send(api.actors.keys, id, message, request)


def delete(api: Api, request: Request) -> None:
    id = any_key(request.values[0])
    key_query(request.query)  # a bad parameter is refused on every method
    code = exit_code(request.query) if request.query else None
    message = Delete(True, code, request.body) if code else Delete(False, code)
    request.render = _done
    api.actors.runtime.send(api.actors.keys, id, message, request)


def _done(_: None) -> Response:
    return _DONE


def beat_all(api: Api, request: Request) -> None:
    sender = api.gate.identify(request.headers).sender
    keys = api.actors.keys
    items: list[Any] = []
    for key in _BEATS.of(request).keys:
        try:
            items.append((keys, random_key(key.encode()), _BEAT))
        except Refusal as refusal:
            items.append(refusal)
    send_all = partial(api.actors.runtime.send_all, sender=sender)
    send_batch(send_all, items, request, lambda _: _BEATEN)


_key_route = partial(Route, path="/<key>", explain=as_text, express=True)

ROUTES = (
    _key_route("GET", operation=check, body_limit=_BODY_BYTES, body_kept=0),
    _key_route("POST", operation=beat, body_limit=_BODY_BYTES, body_kept=0),
    _key_route("DELETE", operation=delete, body_limit=OUTPUT_BYTES, body_kept=OUTPUT_BYTES_KEPT),
    Route("POST", "/v1/batch/beats", beat_all, BATCH_BYTES, express=True),
)
