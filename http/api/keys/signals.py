"""The key API. It has no authentication: the key is the secret."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from tocsin.actors.keys import EXPIRED, MISSING, YEAR_ONE, Beat, Check, IfWatched
from tocsin.actors.refusals import Invalid, Refusal
from tocsin.actors.runtime.batch_queue import Slices
from tocsin.actors.runtime.kind import Addressed
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.batches import prepared, send_batch
from tocsin.http.api.keys.inputs import (
    RUN_ID_FORM,
    all_keys,
    any_key,
    beat_query,
    finish_query,
    key_query,
    unguessable,
)
from tocsin.http.api.keys.origin import origin_of
from tocsin.http.api.keys.output import MOST_BODY_BYTES, output_of, output_tail
from tocsin.http.decoding import BatchBody
from tocsin.http.exchange import BATCH_BYTES, Api, Request
from tocsin.http.replies import JSON, NO_CONTENT, TEXT, Head, LengthRequired, Response
from tocsin.http.routing import ANY_TOKEN, PUBLIC, Routes
from tocsin.wire import notifications as wire
from tocsin.wire.times import format_second
from tocsin.wire.watches import Key

ROUTES = Routes()

_BODY_BYTES = 1024 * 1024
_DONE: Response = Head(200), b""
_DONE_IN_RUN: dict[bool, Response] = {
    watched: (Head(200, None, ("tocsin-watched", word)), b"")
    for watched, word in ((True, "yes"), (False, "no"))
}
_BEATEN = wire.Result(200)
_BEAT = Beat()
_BEATS_PER_SLICE = 256
_BEATS = BatchBody(wire.BeatBatch, "keys", str)
_ABSENCES = {
    MISSING: b"the key is missing; POST to it to create it\n",
    EXPIRED: b"the key has expired; POST to it to refresh it\n",
}


class KeyTimes(wire.Body, frozen=True):
    """When the run began and when it last beat, in whole seconds."""

    reset: wire.Time
    refresh: wire.Time


_Status = Literal[200, 204, 404, 409]
_Seconds = doc.number(0, 2**31 - 1)
_RESET_FORMS = [{"const": "now"}, {"format": "date-time"}]
KEY = doc.Parameter(
    "key",
    "path",
    Annotated[str, wire.matching(wire.UUID_FORM)],
    "A UUID in lower case. Keep it secret.",
)
RunId = Annotated[str, wire.matching(RUN_ID_FORM)]
_RUN = doc.query(
    "run",
    RunId,
    "The run's id: a UUID, or a short name. The reply to a single signal then has the header"
    " `Tocsin-Watched`, `yes` or `no`.",
)
_BEAT_PARAMETERS = (
    _RUN,
    doc.query(
        "reset",
        Annotated[str, Meta(extra_json_schema={"anyOf": _RESET_FORMS})]
        | Annotated[int, Meta(ge=YEAR_ONE // 1000)],
        "Start a run at this time: `now`, Unix seconds, or RFC 3339 with a zone."
        " A future time counts as now, and one before the year 1 is refused.",
    ),
    doc.query(
        "running",
        _Seconds,
        "The age of the sender's run, in seconds. A watch then never takes the beat for a success.",
    ),
)
# Generated clients read a reply as the first of its media types, so the usual one leads.
_PRESENT, _ABSENT = {JSON: KeyTimes, doc.TEXT: str}, {doc.TEXT: str, JSON: KeyTimes}


@ROUTES.add(
    "GET /<key>",
    "checkKey",
    PUBLIC,
    parameters=[
        KEY,
        doc.query("expire", _Seconds, "Expired once this many seconds have passed without a beat."),
        doc.query("retire", _Seconds, "Retirable once the run has lasted this many seconds."),
        doc.query("missing-status", _Status, "The status for missing; 404 by default."),
        doc.query("expire-status", _Status, "The status for expired; 404 by default."),
        doc.query("retire-status", _Status, "The status for retirable; 409 by default."),
        doc.query("normal-status", _Status, "The status for normal; 200 by default."),
    ],
    body_limit=_BODY_BYTES,
    drops_body=True,
    replies={
        200: doc.Reply("By default, normal.", _PRESENT),
        204: doc.Reply("Only where a parameter asks for it."),
        404: doc.Reply("By default, missing or expired.", _ABSENT),
        409: doc.Reply("By default, retirable.", _PRESENT),
    },
    refuses_in_text=True,
    express=True,
)
def check(api: Api, request: Request) -> None:
    """Check a key.

    The first of missing, expired, retirable and normal that applies decides the status. The body
    follows the finding, whichever status was chosen for it: text for the first two, JSON for the
    others. Nothing is changed.
    """
    id, query = any_key(request.values[0]), key_query(request.query)
    runtime = api.actors.runtime
    request.render = _finding(query.statuses, runtime.clock.skew)
    runtime.send(api.actors.keys, id, query.check, request)


@lru_cache(maxsize=256)
def _finding(statuses: tuple[int, ...], skew: int) -> Callable[[tuple[int, int, int]], Response]:
    heads = [Head(status, TEXT if n in _ABSENCES else JSON) for n, status in enumerate(statuses)]

    def render(reply: tuple[int, int, int]) -> Response:
        found, reset, refresh = reply
        head = heads[found]
        if not head.has_length:
            return NO_CONTENT
        if found in _ABSENCES:
            return head, _ABSENCES[found]
        if skew:
            reset, refresh = max(reset + skew, YEAR_ONE), refresh + skew
        began, heard = format_second(reset // 1000), format_second(refresh // 1000)
        return head, f'{{"reset":"{began}Z","refresh":"{heard}Z"}}'.encode()

    return render


@ROUTES.add(
    "POST /<key>",
    "beatKey",
    PUBLIC,
    parameters=[
        doc.Parameter("key", "path", Key, "A version 4 UUID in lower case. Keep it secret."),
        *_BEAT_PARAMETERS,
    ],
    body=bytes,
    body_limit=_BODY_BYTES,
    drops_body=True,
    replies={
        200: doc.Reply("The beat is on disk."),
        403: doc.text("The UUID is not of version 4."),
        411: doc.text("There is no Content-Length."),
    },
    refuses_in_text=True,
    express=True,
    repeatable=True,
    recalls=True,
)
def beat(api: Api, request: Request) -> None:
    """Beat, and create the key if it is missing.

    A body of up to 1 MiB is read and dropped. A parameter that tells of a failure is refused.
    """
    id = unguessable(any_key(request.values[0]))
    if not request.has_length:
        raise LengthRequired(
            "length_required", "send a Content-Length header, as in curl -d '' URL"
        )
    if request.body is None:
        raise Invalid("body_too_large", f"the body is over {_BODY_BYTES} bytes; send an empty one")
    runtime = api.actors.runtime
    message = beat_query(request.query, runtime.clock) if request.query else _BEAT
    if request.carried_out and _recalled(api, request, id, message.run):
        return
    watcher = api.actors.keys.watchers.get(id)
    if watcher is not None and (message.reset is not None or message.run != watcher.steady_run):
        message = replace(message, origin=origin_of(api, request))  # it may start or end a run
    request.render = _DONE_IN_RUN.__getitem__ if message.run else _done
    runtime.send(api.actors.keys, id, message, request)


@ROUTES.add(
    "DELETE /<key>",
    "deleteKey",
    PUBLIC,
    parameters=[
        KEY,
        _RUN,
        doc.query("exit", doc.number(1 - 10**10, 10**10 - 1), "The job's exit code."),
    ],
    body=bytes,
    body_limit=MOST_BODY_BYTES,
    output_tail=output_tail,
    replies={200: doc.Reply("The key is gone, or was missing.")},
    refuses_in_text=True,
    express=True,
    recalls=True,
)
def delete(api: Api, request: Request) -> None:
    """Finish: remove the key.

    With an `exit` other than 0 the key's watch fails. It keeps the end of any body as the run's
    output. With `run`, a watched key stays while other runs are open.
    """
    id, message = any_key(request.values[0]), finish_query(request.query)
    if request.carried_out and _recalled(api, request, id, message.run):
        return
    if id in api.actors.keys.watchers:
        output, cut = output_of(api, request)
        message = replace(message, output=output, cut=cut, origin=origin_of(api, request))
    request.render = _DONE_IN_RUN.__getitem__ if message.run else _done
    api.actors.runtime.send(api.actors.keys, id, message, request)


def _recalled(api: Api, request: Request, id: bytes, run: str) -> bool:
    """Answer as the lost leader would have, unless that may have refused the signal."""
    keys, limits = api.actors.keys, api.actors.limits
    watched = id in keys.watchers
    if not watched and (limits.watched_keys_only or keys.count() >= limits.max_keys):
        return False
    request.render = lambda _: _DONE_IN_RUN[watched] if run else _DONE
    # A bare Check would not wait until a change of the watch is durable.
    api.actors.runtime.send(keys, id, IfWatched(Check()) if watched else Check(), request)
    return True


def _done(watched: bool) -> Response:
    return _DONE


@ROUTES.add(
    "POST /v1/batch/beats",
    "beatKeys",
    ANY_TOKEN,
    parameters=_BEAT_PARAMETERS,
    body=_BEATS,
    body_limit=BATCH_BYTES,
    replies={200: doc.json(wire.Results, "For each key, what a beat of its own would have got.")},
    express=True,
    repeatable=True,
)
def beat_all(api: Api, request: Request, holder: Principal) -> None:
    """Beat many keys.

    The parameters apply to each of them.
    """
    _, texts = _BEATS.with_items(request)
    keys, message = api.actors.keys, beat_query(request.query, api.actors.runtime.clock)

    def make(some: Sequence[str | Refusal]) -> list[Addressed | Refusal]:
        ids = all_keys(some) or prepared(some, lambda text: any_key(text.encode()))
        return prepared(ids, lambda id: (keys, unguessable(id), message))

    send = partial(api.actors.runtime.send_slices, sender=holder.sender)
    send_batch(send, Slices(texts, _BEATS_PER_SLICE, make), request, lambda _: _BEATEN)
