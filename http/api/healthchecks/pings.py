"""The signals in Healthchecks' form, so that its callers need only a new base URL.

/ping/KEY[/ENDING]              by a watch's key
/ping/PING_KEY/SLUG[/ENDING]    by the organization's ping key, which never looks like a UUID
"""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from tocsin.actors.keys import NO_ID, Check, IfWatched, Ping
from tocsin.actors.refusals import Invalid, Outdated, Refusal
from tocsin.actors.watches.state import Watch, address
from tocsin.http import description as doc
from tocsin.http.api.healthchecks.api import no_such_check
from tocsin.http.api.healthchecks.slugs import RULE_PARAMETERS, creation, key_of_slug
from tocsin.http.api.keys.inputs import RUN_ID_FORM, any_key, refuse_outcome, run_id
from tocsin.http.api.keys.output import MOST_BODY_BYTES, tail_for
from tocsin.http.api.keys.pings import ping_message
from tocsin.http.api.keys.signals import KEY
from tocsin.http.decoding import parameters, single_values
from tocsin.http.exchange import Api, Request
from tocsin.http.replies import TEXT, Head, Response, as_text
from tocsin.http.routing import PUBLIC, Routes
from tocsin.wire.notifications import UUID_FORM, matching
from tocsin.wire.output import OutputTail
from tocsin.wire.ping_keys import PING_KEY_FORM
from tocsin.wire.watches import MOST_OUTPUT_BYTES, Slug

ROUTES = Routes()

Kind = Literal["start", "success", "failure", "log"]

_FIELDS = (
    ("access-control-allow-origin", "*"),  # pages may ping too
    ("ping-body-limit", str(MOST_OUTPUT_BYTES)),  # so that runitor sends no more than is kept
)
_OK: Response = Head(200, TEXT, *_FIELDS), b"OK"
_CREATED: Response = Head(201, TEXT, *_FIELDS), b"Created"
_ENDINGS: dict[bytes, tuple[Kind, int | None]] = {
    b"": ("success", None),
    b"start": ("start", None),
    b"fail": ("failure", None),
    b"log": ("log", None),
    **{b"%d" % code: ("failure" if code else "success", code) for code in range(256)},
}
_SLUG_FORM, _ENDING_FORM = (
    "[a-z0-9_-]{1,100}",
    "start|fail|log|0*(1?[0-9]?[0-9]|2[0-4][0-9]|25[0-5])",
)
_IS_SLUG = re.compile(_SLUG_FORM.encode()).fullmatch
_IS_UUID = re.compile(UUID_FORM.encode(), re.IGNORECASE).fullmatch
# The queries of runitor and borgmatic, which this reads more quickly than a full parse.
_USUAL_QUERY = re.compile(f"(?:create=1&?)?(?:rid=({UUID_FORM}))?".encode()).fullmatch


def _by_key_alone(api: Api, request: Request) -> None:
    _by_key(api, request, b"")


def _by_key_or_slug(api: Api, request: Request) -> None:
    first, second = request.values
    if first not in api.actors.ping_keys.by_key and _IS_UUID(first):
        _by_key(api, request, second)
    else:
        _by_slug(api, request, b"")


def _by_slug_with_ending(api: Api, request: Request) -> None:
    _by_slug(api, request, request.values[2])


def _by_key(api: Api, request: Request, ending: bytes) -> None:
    key, ping = any_key(request.values[0]), _ping(api, request, ending, request.query)
    _send(api, request, key, ping)


def _send(api: Api, request: Request, key: bytes, ping: Ping) -> None:
    request.render, message = _ok, Check() if request.carried_out else ping
    api.actors.runtime.send(api.actors.keys, key, IfWatched(message), request)


def _by_slug(api: Api, request: Request, ending: bytes) -> None:
    actors, query = api.actors, request.query
    if not _IS_SLUG(request.values[1]):
        raise _bad_url("a slug has up to 100 lower-case letters, digits, - and _")
    organization, slug = actors.ping_keys.by_key.get(request.values[0]), request.values[1].decode()
    if organization is None:
        raise no_such_check()
    if query and not _USUAL_QUERY(query):
        query = urlencode([it for it in parameters(query) if it[0] not in RULE_PARAMETERS]).encode()
    ping, key = _ping(api, request, ending, query), key_of_slug(actors, organization, slug)
    if key is not None:
        _send(api, request, key, ping)
    elif ("create", "1") in parameters(query):
        put = creation(actors, organization, slug, request.query)
        id, request.render = address(organization, put.name), _created
        messages = [(actors.watches, id, put), (actors.watches, id, ping)]
        actors.runtime.send_all(messages, request, sender=("ping key", organization))
    else:
        raise no_such_check()


def _ok(reply: Any) -> Response:
    return _OK


def _created(replies: list[Any]) -> Response:
    """If another ping has just created the watch, this one counts all the same."""
    for reply in replies:
        if isinstance(reply, Refusal) and not isinstance(reply, Outdated):
            return _explain(reply)
    return _OK if isinstance(replies[0], Outdated) else _CREATED


def _ping(api: Api, request: Request, ending: bytes, query: bytes) -> Ping:
    found = _ENDINGS.get(ending) or (ending.isdigit() and _ENDINGS.get(ending.lstrip(b"0") or b"0"))
    if not found:
        raise _bad_url(
            "end the path with the key or slug, start, fail, log, or an exit code to 255"
        )
    kind, exit_code = found
    return ping_message(api, request, kind, exit_code, _run(query, kind) if query else NO_ID)


def _run(query: bytes, kind: Kind) -> str:
    if usual := _USUAL_QUERY(query):
        return usual[1].decode() if usual[1] else NO_ID
    # A query that says anything else of the job must not pass for a success.
    if kind in ("start", "success"):
        refuse_outcome(query, "report a failure at /ping/KEY/fail or /ping/KEY/CODE")
    if kind == "success" and any(it in ("reset", "running", "run") for it, _ in parameters(query)):
        raise Invalid(
            "parameter_invalid", "reset, running and run go with /KEY; /ping takes only rid"
        )
    # An empty `rid`, as from a variable that is not set, must not cost a failure.
    text = single_values(query, ("rid",)).get("rid")
    return run_id("rid", text) if text else NO_ID


def _tail(api: Api, request: Request) -> OutputTail | None:
    """What collects the end of the body. None for an unknown key, so that the body is dropped."""
    actors, first = api.actors, request.values[0]
    organization = actors.ping_keys.by_key.get(first)
    watch: Watch | None = None
    with suppress(Refusal):  # the operation says so, once the body has been read
        if organization is None:
            watch = actors.watches.with_key(any_key(first))
        elif len(request.values) > 1:
            key = key_of_slug(actors, organization, request.values[1].decode())
            watch = None if key is None else actors.watches.with_key(key)
    if watch is None and organization is None:
        return None
    tail = tail_for(request)
    if watch is not None and (rules := watch.rules).filters_by_keyword:
        tail.look_for((*rules.failure_keywords, *rules.success_keywords, *rules.start_keywords))
    return tail


def _bad_url(advice: str) -> Invalid:
    return Invalid("signal_invalid", f"invalid url format: {advice}")


def _explain(refusal: Refusal) -> Response:
    """Clients look for these very words."""
    head, text = as_text(refusal)
    return head, {404: b"not found", 409: text.rstrip()}.get(head.status, text)


def _in_path(name: str, form: str, about: str) -> doc.Parameter:
    return doc.Parameter(name, "path", Annotated[str, matching(f"({form})")], about)


_RID = doc.query(
    "rid",
    Annotated[str, matching(f"({RUN_ID_FORM})?")],
    "The run's id: a UUID, or a short name. An empty one is none.",
)
_CREATE = doc.query(
    "create",
    str,
    "With `1`, a slug that no watch has gets a new one. Further parameters, named as in"
    " `WatchRules`, are its rules; they never change a watch that exists.",
)
_ENDING = "`start`, `fail`, `log`, or an exit code, of which any but 0 is a failure."
_BY_KEY = {200: doc.text("`OK`."), 404: doc.text("`not found`.")}
_BY_SLUG = _BY_KEY | {
    201: doc.text("`Created`."),
    409: doc.text("`ambiguous slug`: several watches have it."),
    429: doc.text("The organization is at its limit of watches."),
}
_FORMS = (
    ("<key>", "Success", "Report a success", _by_key_alone, [KEY, _RID], _BY_KEY),
    (
        "<key>/<what>",
        "Signal",
        "Report a signal by a watch's key, or a success by slug",
        _by_key_or_slug,
        [
            _in_path("key", PING_KEY_FORM, "A watch's key, or the organization's ping key."),
            _in_path("what", _SLUG_FORM, f"After a ping key, a slug. Else {_ENDING}"),
            *(_RID, _CREATE),
        ],
        _BY_SLUG,
    ),
    (
        "<ping_key>/<slug>/<signal>",
        "Slug",
        "Report a signal by slug",
        _by_slug_with_ending,
        [
            _in_path("ping_key", PING_KEY_FORM, "The organization's ping key."),
            doc.Parameter(
                "slug", "path", Slug, "A watch's slug, or the name of one that has none."
            ),
            _in_path("signal", _ENDING_FORM, _ENDING),
            *(_RID, _CREATE),
        ],
        _BY_SLUG,
    ),
)

for _path, _name, _summary, _operation, _parameters, _replies in _FORMS:
    for _method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
        ROUTES.add(
            f"{_method} /ping/{_path}",
            f"ping{_name}By{_method.title()}",
            PUBLIC,
            about=f"{_summary}\n\nA body is the job's output.",
            parameters=_parameters,
            body=None if _method == "GET" else bytes,
            body_limit=MOST_BODY_BYTES,
            output_tail=_tail,
            replies=_replies,
            explain=_explain,
            express=_method in ("GET", "POST"),
            names_in_path=True,
            recalls=True,
        )(_operation)
