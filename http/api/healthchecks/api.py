"""What the routes of the management API share: their callers, their errors and their checks."""

import codecs
import re
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import replace
from functools import wraps
from typing import Annotated, Any, Literal, TypeVar
from uuid import UUID

import msgspec

from tocsin.actors.refusals import Invalid, NotFound, Refusal
from tocsin.actors.watches.state import Watch
from tocsin.http import description as doc
from tocsin.http.access.api_keys import API_KEY_HEADER, by_api_key
from tocsin.http.access.gate import Member
from tocsin.http.api.healthchecks.translation import unique_key
from tocsin.http.api.watches.views import key_text
from tocsin.http.decoding import JsonBody
from tocsin.http.exchange import Access, Api, Operation, Outcome, Request
from tocsin.http.replies import Response, TooLarge, as_json, encode_json
from tocsin.http.routing import ForMember, Routes
from tocsin.wire.healthchecks import Problem
from tocsin.wire.notifications import UUID_FORM, matching
from tocsin.wire.watches import WATCH_SOURCE

_Body = TypeVar("_Body")
_Operation = TypeVar("_Operation", bound=Callable[..., Outcome])

WRITER: Access[ForMember] = by_api_key("watch", source=WATCH_SOURCE)
READER: Access[ForMember] = by_api_key("watch", "inspect", source=WATCH_SOURCE)

_UNIQUE_KEY_FORM = "[0-9a-f]{40}"
CHECK = doc.Parameter(
    "check",
    "path",
    Annotated[str, matching(f"({UUID_FORM}|{_UNIQUE_KEY_FORM})")],
    "Its `uuid`, or its `unique_key`.",
)
_VERSION = doc.Parameter("version", "path", Literal["v1", "v2", "v3"], "The API's version.")
_VERSIONS = {b"v1": 1, b"v2": 2, b"v3": 3}
_UUID, _UNIQUE_KEY = (re.compile(form).fullmatch for form in (UUID_FORM, _UNIQUE_KEY_FORM))
_HOST = re.compile(rb"[\w.:\[\]-]{1,255}").fullmatch

# A unique key is a hash, so only a search finds its watch. A status page asks for the same again.
_MOST_REMEMBERED = 10_000
_keys_found: dict[str, bytes] = {}


class ApiRoutes(Routes):
    def under_api(
        self,
        line: str,
        id: str,
        access: Access[_Operation],
        replies: Mapping[int, doc.Reply],
        parameters: Sequence[doc.Parameter] = (),
        body: type | None = None,
    ) -> Callable[[_Operation], _Operation]:
        """Declare a route in every version. Its path's own values follow the version's."""
        method, path = line.split()
        add = self.add(
            f"{method} /api/<version>/{path}",
            id,
            access,
            replies={404: problem("There is no such check, or no such version."), **replies},
            parameters=[_VERSION, *parameters],
            body=body and JsonBody(body, required=False),
            explain=explain,
        )

        def declare(operation: _Operation) -> _Operation:
            add(_in_a_known_version(operation))
            route = self[-1]
            self[-1] = replace(route, operation=_with_key_in_body(route.operation))
            return operation

        return declare


def problem(about: str) -> doc.Reply:
    return doc.json(Problem, about)


def explain(refusal: Refusal) -> Response:
    """Healthchecks' errors have no codes."""
    return as_json(refusal)[0], encode_json(Problem(refusal.advice))


class _WithKey(msgspec.Struct):
    api_key: str


def _with_key_in_body(operation: Operation) -> Operation:
    def operate(api: Api, request: Request) -> Outcome:
        if request.body and API_KEY_HEADER not in request.headers:
            with suppress(Refusal):
                key = body_of(request, _WithKey).api_key
                request.headers = {**request.headers, API_KEY_HEADER: key.encode()}
        return operation(api, request)

    return operate


def _in_a_known_version(operation: Callable[..., Outcome]) -> Any:
    @wraps(operation)
    def operate(api: Api, request: Request, *caller: Member) -> Outcome:
        if request.values[0] not in _VERSIONS:
            raise NotFound("no_such_route", "the versions are v1, v2 and v3")
        return operation(api, request, *caller)

    return operate


def version_of(request: Request) -> int:
    return _VERSIONS[request.values[0]]


def body_of(request: Request, type: type[_Body]) -> _Body:
    """JSON, whatever its media type: `curl --data` calls it a form."""
    if request.body is None:
        raise TooLarge("body_too_large", f"send {request.route.body_limit} bytes at most")
    with validating():
        return msgspec.json.decode(request.body.removeprefix(codecs.BOM_UTF8) or b"{}", type=type)


@contextmanager
def validating() -> Iterator[None]:
    """Turns msgspec's errors into refusals that begin as Healthchecks' do."""
    try:
        yield
    except msgspec.ValidationError as error:
        raise Invalid("value_invalid", f"json validation error: {str(error)[:300]}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Invalid("json_invalid", "could not parse request body") from None


def site_of(api: Api, request: Request) -> str:
    """What the URLs in a reply begin with."""
    if public_url := api.actors.alerts.public_url:
        return public_url
    host = request.headers.get(b"host", b"")
    is_secure = request.scheme == "https" or request.headers.get(b"x-forwarded-proto") == b"https"
    return f"http{'s' * is_secure}://{host.decode() if _HOST(host) else 'localhost'}"


async def check_of(api: Api, request: Request, member: Member) -> Watch:
    """The watch that the path names. Another organization's is one that does not exist."""
    text, organization = request.values[1].decode().lower(), member.owner.organization
    key = UUID(text).bytes if _UUID(text) else _keys_found.get(text)
    if key is None and _UNIQUE_KEY(text):
        key = await _search(api, organization, text)
    watch = await api.actors.runtime.read(lambda: api.actors.watches.with_key(key or b""))
    if not watch or watch.organization != organization:
        raise no_such_check()
    return watch


def no_such_check() -> NotFound:
    return NotFound("watch_not_found", "not found")


async def _search(api: Api, organization: str, wanted: str) -> bytes | None:
    watches = api.actors.watches.walk(organization)
    watch = await first_of(watches, lambda it: unique_key(key_text(it)) == wanted)
    if watch is None:
        return None
    if len(_keys_found) >= _MOST_REMEMBERED:
        _keys_found.clear()
    _keys_found[wanted] = watch.key
    return watch.key


async def first_of(
    slices: AsyncGenerator[list[Watch]], fits: Callable[[Watch], bool]
) -> Watch | None:
    async with aclosing(slices):
        async for watches in slices:
            if found := next(filter(fits, watches), None):
                return found
    return None
