"""Declares a route, once: the checks of its caller and its part of /openapi.json both follow.

    ROUTES = Routes()

    @ROUTES.add("GET /v1/things", "listThings", in_organization("inspect"), replies={...})
    async def list_things(api: Api, request: Request, member: Member) -> Response:

The operation's docstring is public: its first paragraph is the summary, the rest the description.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from tocsin.actors.refusals import Refusal
from tocsin.http.access.gate import Member, Principal
from tocsin.http.decoding import JsonBody
from tocsin.http.description import Description, Parameter, Reply
from tocsin.http.exchange import (
    JSON_BYTES,
    Access,
    Api,
    MakeTail,
    Operation,
    Outcome,
    Request,
    Route,
)
from tocsin.http.replies import Response, as_json, as_text

_Operation = TypeVar("_Operation", bound=Callable[..., Outcome])
ForHolder = Callable[[Api, Request, Principal], Outcome]
ForMember = Callable[[Api, Request, Member], Outcome]

PUBLIC: Access[Operation] = Access(needs_token=False)
ANY_TOKEN: Access[ForHolder] = Access()


def in_organization(*permissions: str, source: str | None = None) -> Access[ForMember]:
    """One of these in the selected organization, and a token that may use the source, if any."""
    return Access(permissions=permissions, in_organization=True, source=source)


def server_wide(permission: str) -> Access[ForHolder]:
    """For what belongs to no organization, so that the request selects none."""
    return Access(permissions=(permission,))


class Routes(list[Route]):
    """One module's routes."""

    def add(
        self,
        line: str,
        id: str,
        access: Access[_Operation],
        *,
        replies: Mapping[int, Reply],
        about: str | None = None,
        parameters: Sequence[Parameter] = (),
        body: JsonBody[Any] | type[bytes] | None = None,
        body_limit: int = JSON_BYTES,
        drops_body: bool = False,
        output_tail: MakeTail | None = None,
        refuses_in_text: bool = False,
        explain: Callable[[Refusal], Response] | None = None,
        express: bool = False,
        names_in_path: bool = False,
        parks: bool = False,
        own: bool = False,
        repeatable: bool | None = None,
        recalls: bool = False,
        without_leader: Callable[[Request, Refusal], Response] | None = None,
    ) -> Callable[[_Operation], _Operation]:
        """`about` replaces the docstring. `Route` and `Description` explain the other options."""
        method, path = line.split()
        only_reads = method == "GET" and output_tail is None  # a job may ping with GET

        def declare(operation: _Operation) -> _Operation:
            summary, _, details = (about or inspect.getdoc(operation) or "").partition("\n\n")
            description = Description(
                id,
                summary.removesuffix("."),
                details.replace("\n", " "),
                parameters,
                body.type if isinstance(body, JsonBody) else body,
                isinstance(body, JsonBody) and body.required,
                replies,
            )
            route = Route(
                method,
                path,
                access,
                _guarded(access, operation, parks),
                description,
                body_limit=body_limit,
                drops_body=drops_body,
                output_tail=output_tail,
                explain=explain or (as_text if refuses_in_text else as_json),
                express=express,
                names_in_path=names_in_path,
                parks=parks,
                own=own,
                repeatable=only_reads if repeatable is None else repeatable,
                recalls=recalls,
                without_leader=without_leader,
            )
            self.append(route)
            return operation

        return declare


def _guarded(access: Access[Any], operation: Callable[..., Outcome], parks: bool) -> Operation:
    # One that parks takes its seat itself, since it needs none if it can answer at once.
    admit, needs_seat = access.admit, access.in_organization and not parks

    def guarded(api: Api, request: Request) -> Outcome:
        caller: Any = admit(api.gate, request.headers)
        if needs_seat and not request.take_seat(api.capacity, caller.owner.organization):
            raise api.capacity.refusal()
        return operation(api, request, caller)

    return guarded if access.needs_token else operation
