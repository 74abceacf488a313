"""The signals in Healthchecks' form, so that its callers need only a new base URL."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from tocsin.actors.keys import NO_ID, IfWatched, Ping
from tocsin.actors.refusals import Invalid
from tocsin.http import description as doc
from tocsin.http.api.keys.inputs import RUN_ID_FORM, any_key, refuse_outcome, run_id
from tocsin.http.api.keys.output import MOST_BODY_BYTES, output_tail
from tocsin.http.api.keys.pings import ping_message
from tocsin.http.api.keys.signals import KEY
from tocsin.http.decoding import parameters, single_values, whole_number
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import TEXT, Head, Response
from tocsin.http.routing import PUBLIC, Routes
from tocsin.wire.notifications import matching

ROUTES = Routes()

# Pages may ping too, and need this header to read the answer.
_OK: Response = Head(200, TEXT, ("access-control-allow-origin", "*")), b"OK"
_CODE = doc.Parameter("code", "path", doc.number(0, 255), "Any but 0 is a failure.")
_RID = doc.query(
    "rid",
    Annotated[str, matching(f"({RUN_ID_FORM})?")],
    "The run's id: a UUID, or a short name. An empty one is none.",
)

Signal = Callable[[Api, Request], Ping]


def _exit(api: Api, request: Request) -> Ping:
    try:
        code = whole_number("code", request.values[1].decode(), 0, 255)
    except Invalid:
        raise Invalid(
            "signal_invalid", "end the path with the key, start, fail, or an exit code to 255"
        ) from None
    return _failure(api, request, code) if code else _success(api, request, 0)


def _failure(api: Api, request: Request, code: int | None = None) -> Ping:
    return ping_message(api, request, "failure", code, _run(request))


def _success(api: Api, request: Request, code: int | None = None) -> Ping:
    """A query that says anything else of the job must not pass for a success."""
    if request.query:
        _refuse_failure(request)
        if any(name in ("reset", "running", "run") for name, _ in parameters(request.query)):
            raise Invalid(
                "parameter_invalid", "reset, running and run go with /KEY; /ping takes only rid"
            )
    return ping_message(api, request, "success", code, _run(request))


def _start(api: Api, request: Request) -> Ping:
    _refuse_failure(request)
    return ping_message(api, request, "start", None, _run(request))


def _log(api: Api, request: Request) -> Ping:
    return ping_message(api, request, "log", None, _run(request))


def _run(request: Request) -> str:
    """An empty `rid`, as from a variable that is not set, must not cost a failure."""
    text = request.query and single_values(request.query, ("rid",)).get("rid")
    return run_id("rid", text) if text else NO_ID


def _refuse_failure(request: Request) -> None:
    refuse_outcome(request.query, "report a failure at /ping/KEY/fail or /ping/KEY/CODE")


def _declare(ending: str, name: str, summary: str, signal: Signal) -> None:
    def ping(api: Api, request: Request) -> None:
        id, message = any_key(request.values[0]), IfWatched(signal(api, request))
        request.render = lambda _: _OK
        api.actors.runtime.send(api.actors.keys, id, message, request)

    has_code = "<" in ending
    taken = [KEY] if ending == "/log" else [KEY, _CODE, _RID] if has_code else [KEY, _RID]
    for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
        ROUTES.add(
            f"{method} /ping/<key>{ending}",
            f"ping{name}By{method.title()}",
            PUBLIC,
            about=summary,
            parameters=taken,
            body=None if method == "GET" else bytes,
            body_limit=MOST_BODY_BYTES,
            output_tail=output_tail,
            replies={200: doc.text("`OK`."), 404: doc.text("The key has no watch.")},
            refuses_in_text=True,
            express=method in ("GET", "POST") and not has_code,
        )(ping)


_declare("", "Success", "Report a success", _success)
_declare("/start", "Start", "Report a start", _start)
_declare("/fail", "Failure", "Report a failure; a body is its output", _failure)
_declare("/log", "Log", "Record the body, and change nothing else", _log)
_declare("/0", "Zero", "Report a success with exit code 0", partial(_success, code=0))
_declare("/<code>", "Exit", "Report an exit code; a failure's body is its output", _exit)
