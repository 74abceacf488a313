"""Checking many keys in one request."""

from functools import lru_cache
from typing import Any

from tocsin.actors.keys import EXPIRED, MISSING, YEAR_ONE, Check, CheckMany
from tocsin.actors.refusals import Invalid, Refusal
from tocsin.actors.runtime.system import Runtime
from tocsin.http import description as doc
from tocsin.http.access.gate import Principal
from tocsin.http.api.batches import among_refusals, prepared
from tocsin.http.api.durations import milliseconds
from tocsin.http.api.keys.inputs import all_keys, any_key, key_query
from tocsin.http.decoding import BatchBody
from tocsin.http.exchange import BATCH_BYTES, Api, Request
from tocsin.http.replies import JSON_OK, Response, as_json, encode_json
from tocsin.http.routing import ANY_TOKEN, Routes
from tocsin.wire import fleets as wire
from tocsin.wire.times import format_second, format_time

ROUTES = Routes()

_STATES: tuple[wire.KeyState, ...] = ("missing", "expired", "retirable", "normal")
_MISSING = wire.CheckResult("missing")
_CHECKS = BatchBody(
    wire.Checks,
    "keys",
    str,
    optional_quotes=lambda body: 2 * (body.expire is not None) + 2 * (body.retire is not None),
)


@ROUTES.add(
    "POST /v1/batch/checks",
    "checkKeys",
    ANY_TOKEN,
    body=_CHECKS,
    body_limit=BATCH_BYTES,
    replies={200: doc.json(wire.CheckResults, "A result for each key, in order.")},
    express=True,
    repeatable=True,
)
def check_all(api: Api, request: Request, holder: Principal) -> None:
    """Check many keys.

    `listening_since` is when the server's last break ended. A key that has expired, though the
    server has listened for less than `expire`, is marked `doubtful`.
    """
    body, texts = _CHECKS.with_items(request)
    if key_query(request.query).check != Check():  # ignoring it would leave every key green
        raise Invalid("parameter_invalid", "give expire and retire in the body")
    check = Check(_timeout("expire", body.expire), _timeout("retire", body.retire))
    ids, items = all_keys(texts), None
    if ids is None:
        items = prepared(texts, lambda text: any_key(text.encode()))
        ids = [each for each in items if isinstance(each, bytes)]
    runtime = api.actors.runtime
    request.render = lambda replies: _results(runtime, check, items, replies[0])
    message = api.actors.keys, ids[0] if ids else bytes(16), CheckMany(ids, check)
    runtime.send_all([message], request, holder.sender)


def _timeout(field: str, given: float | str | None) -> int | None:
    return None if given is None else milliseconds(field, given, 0, wire.LONGEST_TIMEOUT_SECONDS)


def _results(runtime: Runtime, check: Check, items: list[Any] | None, reply: Any) -> Response:
    if isinstance(reply, Refusal):
        return as_json(reply)
    (now, findings), since, skew = reply, runtime.listening_since, runtime.clock.skew
    if skew:
        findings = [(it, max(reset + skew, YEAR_ONE), at + skew) for it, reset, at in findings]
    doubted = EXPIRED if check.expire and now - since < check.expire else None
    result = wire.CheckResult
    results = [
        _MISSING
        if found == MISSING
        else result(_STATES[found], _shown(reset // 1000), _shown(at // 1000), found == doubted)
        for found, reset, at in findings
    ]
    if items is not None:
        results = [
            result("invalid", error=str(each)) if isinstance(each, Refusal) else each
            for each in among_refusals(items, results)
        ]
    return JSON_OK, encode_json(wire.CheckResults(results, format_time(since + skew)))


@lru_cache(maxsize=4096)
def _shown(seconds: int) -> str:
    return f"{format_second(seconds)}Z"
