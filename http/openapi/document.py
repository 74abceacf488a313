"""The OpenAPI document, and the route that serves it."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from tocsin import __version__
from tocsin.http.exchange import Api, Request, Route
from tocsin.http.openapi.dashboard import DASHBOARD
from tocsin.http.openapi.keys import KEYS, PINGS
from tocsin.http.openapi.model import ANY_BYTES, Operation, Parameter, Reply, error, text
from tocsin.http.openapi.notifications import NOTIFICATIONS
from tocsin.http.openapi.schemas import SchemaOf, with_schemas
from tocsin.http.openapi.server import SERVER
from tocsin.http.openapi.watches import WATCHES
from tocsin.http.replies import JSON, JSON_OK, Response, encode_json
from tocsin.wire import notifications as wire

GROUPS = {
    "keys": ("Job heartbeats. They need no token: the key is the secret.", KEYS),
    "notifications": ("Small events, delivered at least once by long poll.", NOTIFICATIONS),
    "watches": ("Rules that turn a key's silence or failure into events and alerts.", WATCHES),
    "pings": ("A watched key's signals, in the form that Healthchecks takes them.", PINGS),
    "dashboard": ("The pages for people, and what they need to sign in.", DASHBOARD),
    "server": ("Health, metrics and this document.", SERVER),
}

_ABOUT = (
    "Job heartbeats and change notifications. A 2xx for a write means that it is on disk."
    " Every GET also answers HEAD. A JSON error begins with a stable code and a colon."
)
_BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "A token from `tocsin token create`, or a JWT of the server's OIDC provider.",
}
_ORGANIZATION = Parameter(
    "X-EventCanon-Organization",
    "header",
    wire.Organization,
    "The organization to act in, in UTF-8. The token needs `eventcanon.access` there.",
)
_RETRY_AFTER = {
    "Retry-After": {"description": "Seconds.", "required": True, "schema": SchemaOf(int)}
}
_HEADERS_OF = {
    401: {"WWW-Authenticate": {"required": True, "schema": SchemaOf(str)}},
    429: _RETRY_AFTER,
    503: _RETRY_AFTER,
}


@cache
def document() -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for tag, (_, operations) in GROUPS.items():
        for operation in operations:
            method, path = re.sub(r"<(\w+)>", r"{\1}", operation.route).split()
            paths.setdefault(path, {})[method.lower()] = _operation(operation, tag)
    return with_schemas(
        {
            "openapi": "3.1.0",
            "info": {"title": "Tocsin", "version": __version__, "description": _ABOUT},
            "tags": [{"name": tag, "description": about} for tag, (about, _) in GROUPS.items()],
            "paths": paths,
            "components": {"securitySchemes": {"bearer": _BEARER}},
        }
    )


def _operation(operation: Operation, tag: str) -> dict[str, Any]:
    about, parameters = operation.about, list(operation.parameters)
    if operation.permissions:
        names = " or ".join(f"`{name}`" for name in operation.permissions)
        about = f"Needs the permission {names}. {about}".strip()
        parameters += [_ORGANIZATION] if operation.in_organization else []
    replies = {**_usual_refusals(operation), **operation.replies}
    described: dict[str, Any] = {
        "operationId": operation.id,
        "tags": [tag],
        "summary": operation.summary,
        "description": about,
        "security": [] if operation.permissions is None else [{"bearer": []}],
        "parameters": [_parameter(each) for each in parameters],
        "requestBody": _request_body(operation),
        "responses": {str(status): _reply(status, replies[status]) for status in sorted(replies)},
    }
    return {name: value for name, value in described.items() if value or name == "security"}


def _usual_refusals(operation: Operation) -> dict[int, Reply]:
    causes = {
        400: "The request is malformed, or a value is outside its pattern or range.",
        408: "The request took too long to arrive.",
        431: "The request's line and headers are too large.",
        500: "A fault of the server, which is in its log.",
        503: "Not now; a write may or may not have happened.",
    }
    if operation.permissions is not None:
        causes[401] = "The token is missing, unknown, revoked or expired."
    if operation.permissions:
        causes[403] = "The token does not allow this."
    if operation.body not in (None, bytes):
        causes[413] = "The body is too large, or has too many items."
        causes[415] = "The body is not declared as application/json."
        causes[422] = "A field is missing, unknown, repeated or of the wrong type."
    refusal = text if operation.refuses_in_text else error
    return {status: refusal(cause) for status, cause in causes.items()}


def _parameter(parameter: Parameter) -> dict[str, Any]:
    return {
        "name": parameter.name,
        "in": parameter.place,
        "description": parameter.about,
        "required": parameter.required,
        "schema": SchemaOf(parameter.type),
    }


def _request_body(operation: Operation) -> dict[str, Any] | None:
    if operation.body is None:
        return None
    content = {ANY_BYTES: {}} if operation.body is bytes else _content({JSON: operation.body})
    return {"required": operation.body_required, "content": content}


def _reply(status: int, reply: Reply) -> dict[str, Any]:
    parts = {"headers": _HEADERS_OF.get(status), "content": _content(reply.bodies)}
    return {"description": reply.about, **{name: part for name, part in parts.items() if part}}


def _content(bodies: Mapping[str, Any]) -> dict[str, Any]:
    return {media_type: {"schema": SchemaOf(type)} for media_type, type in bodies.items()}


async def describe(api: Api, request: Request) -> Response:
    return JSON_OK, encode_json(document())


ROUTES = (Route("GET", "/openapi.json", describe),)
