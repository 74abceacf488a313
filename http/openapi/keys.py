"""The routes on which a key is the secret: the key API, and Healthchecks' form of it."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from tocsin.http.openapi.model import TEXT, Operation, Parameter, Reply, json, number, query, text
from tocsin.http.replies import JSON
from tocsin.wire import notifications as wire
from tocsin.wire.watches import Key

_AnyKey = Annotated[str, wire.matching(wire.UUID_FORM)]
_Status = Literal[200, 204, 404, 409]
_Seconds = number(0, 2**31 - 1)
_Reset = Annotated[
    str,
    Meta(
        extra_json_schema={
            "anyOf": [{"const": "now"}, {"pattern": "^-?[0-9]+$"}, {"format": "date-time"}]
        }
    ),
]


class KeyTimes(wire.Body, frozen=True):
    """When the run began and when it last beat, in whole seconds."""

    reset: wire.Time
    refresh: wire.Time


_KEY = Parameter("key", "path", _AnyKey, "A UUID in lower case. Keep it secret.")
_FINDING = {JSON: KeyTimes, TEXT: str}
_by_key = partial(Operation, refuses_in_text=True)

KEYS = (
    _by_key(
        "checkKey",
        "GET /<key>",
        "Check a key",
        about="The first of missing, expired, retirable and normal that applies decides the status."
        " The body follows the finding, whichever status was chosen for it: text for the first two,"
        " JSON for the others. Nothing is changed.",
        parameters=[
            _KEY,
            query("expire", _Seconds, "Expired once this many seconds have passed without a beat."),
            query("retire", _Seconds, "Retirable once the run has lasted this many seconds."),
            query("missing-status", _Status, "The status for missing; 404 by default."),
            query("expire-status", _Status, "The status for expired; 404 by default."),
            query("retire-status", _Status, "The status for retirable; 409 by default."),
            query("normal-status", _Status, "The status for normal; 200 by default."),
        ],
        replies={
            200: Reply("By default, normal.", _FINDING),
            204: Reply("Only where a parameter asks for it."),
            404: Reply("By default, missing or expired.", _FINDING),
            409: Reply("By default, retirable.", _FINDING),
        },
    ),
    _by_key(
        "beatKey",
        "POST /<key>",
        "Beat, and create the key if it is missing",
        about="A body of up to 1 MiB is read and dropped.",
        parameters=[
            Parameter("key", "path", Key, "A version 4 UUID in lower case. Keep it secret."),
            query(
                "reset",
                _Reset,
                "Start a run at this time: `now`, Unix seconds, or RFC 3339 with a zone."
                " A future time counts as now.",
            ),
            query(
                "running",
                number(0, 2**31 - 1),
                "The age of the sender's run, in seconds. A watch then never takes the beat for a"
                " success.",
            ),
        ],
        body=bytes,
        body_required=False,
        replies={
            200: Reply("The beat is on disk."),
            403: text("The UUID is not of version 4."),
            411: text("There is no Content-Length."),
        },
    ),
    _by_key(
        "deleteKey",
        "DELETE /<key>",
        "Finish: remove the key",
        about="With an `exit` other than 0 the key's watch fails, and keeps the end of the body"
        " as the run's output.",
        parameters=[_KEY, query("exit", number(1 - 10**10, 10**10 - 1), "The job's exit code.")],
        body=bytes,
        body_required=False,
        replies={200: Reply("The key is gone, or was missing.")},
    ),
    Operation(
        "beatKeys",
        "POST /v1/batch/beats",
        "Beat many keys",
        body=wire.BeatBatch,
        permissions=(),
        in_organization=False,
        replies={200: json(wire.Results, "For each key, what a beat of its own would have got.")},
    ),
)


def _pings(name: str, ending: str, summary: str, *more: Parameter) -> Sequence[Operation]:
    return [
        _by_key(
            f"ping{name}By{method.title()}",
            f"{method} /ping/<key>{ending}",
            summary,
            parameters=[_KEY, *more],
            body=bytes if method == "POST" else None,
            body_required=False,
            replies={200: text("`OK`."), 404: text("The key has no watch.")},
        )
        for method in ("GET", "POST")
    ]


PINGS = (
    *_pings("Success", "", "Report a success"),
    *_pings("Start", "/start", "Report a start"),
    *_pings("Failure", "/fail", "Report a failure; a body is its output"),
    *_pings("Log", "/log", "Accepted for compatibility; changes nothing"),
    *_pings("Zero", "/0", "Report a success, with exit code 0"),
    *_pings(
        "Exit",
        "/<code>",
        "Report an exit code; a failure's body is its output",
        Parameter("code", "path", number(0, 255), "Any but 0 is a failure."),
    ),
)
