"""Makes the OpenAPI document from the routes' declarations."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tocsin import __version__
from tocsin.actors.refusals import Failed
from tocsin.http.description import Description, Parameter, Reply, error, text
from tocsin.http.exchange import Access, Route
from tocsin.http.openapi.schemas import SchemaOf, with_schemas
from tocsin.http.replies import JSON
from tocsin.wire import notifications as wire

_ABOUT = (
    "Job heartbeats and change notifications. A 2xx for a write means that it is on disk."
    " Every GET also answers HEAD. A JSON error begins with a stable code and a colon."
    " Every reply has the header `Tocsin-Version`."
)
_BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "A token from `tocsin token create`, or a JWT of the server's OIDC provider.",
}
_API_KEY = {
    "type": "apiKey",
    "in": "header",
    "name": "X-Api-Key",
    "description": "The same token, where Healthchecks' clients put it.",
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
_BINARY = {"type": "string", "format": "binary"}


class Group(NamedTuple):
    tag: str
    about: str
    routes: Sequence[Route]


def document(groups: Sequence[Group]) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for group in groups:
        for route in group.routes:
            path = re.sub(r"<(\w+)>", r"{\1}", route.path)
            paths.setdefault(path, {})[route.method.lower()] = _operation(route, group.tag)
    return with_schemas(
        {
            "openapi": "3.1.0",
            "info": {"title": "Tocsin", "version": __version__, "description": _ABOUT},
            "tags": [{"name": group.tag, "description": group.about} for group in groups],
            "paths": paths,
            "components": {"securitySchemes": {"bearer": _BEARER, "apiKey": _API_KEY}},
        }
    )


def _operation(route: Route, tag: str) -> dict[str, Any]:
    access, description = route.access, route.description
    parameters, schemes = list(description.parameters), ["bearer"] if access.needs_token else []
    if access.takes_api_key:  # a JWT of several organizations needs the header all the same
        parameters.append(replace(_ORGANIZATION, required=False))
        schemes.append("apiKey")
    elif access.in_organization:
        parameters.append(_ORGANIZATION)
    security: list[dict[str, list[str]]] = [{scheme: []} for scheme in schemes]
    if not security and 401 in description.replies:  # a token, or else a ticket
        security = [{"bearer": []}, {}]
    replies = {**_usual_refusals(route), **description.replies}
    described: dict[str, Any] = {
        "operationId": description.id,
        "tags": [tag],
        "summary": description.summary,
        "description": f"{_needs(access)} {description.details}".strip(),
        "security": security,
        "parameters": [_parameter(each) for each in parameters],
        "requestBody": _request_body(description),
        "responses": {str(status): _reply(status, replies[status]) for status in sorted(replies)},
    }
    return {name: value for name, value in described.items() if value or name == "security"}


def _needs(access: Access[Any]) -> str:
    if not access.permissions:
        return ""
    names = " or ".join(f"`{name}`" for name in access.permissions)
    source = f", and a token that may use the source `{access.source}`" if access.source else ""
    return f"Needs the permission {names}{source}."


def _usual_refusals(route: Route) -> dict[int, Reply]:
    causes = {
        400: "The request is malformed, or a value is outside its pattern or range.",
        408: "The request took too long to arrive.",
        431: "The request's line and headers are too large.",
        500: "A fault of the server, which is in its log.",
        503: "Not now; a write may or may not have happened.",
    }
    if route.access.needs_token:
        causes[401] = "The token is missing, unknown, revoked or expired."
    if route.access.permissions:
        causes[403] = "The token does not allow this."
    if route.access.in_organization:
        causes[429] = "The organization has too many requests open."
    if route.description.body not in (None, bytes):
        causes[413] = "The body is too large, or has too many items."
        causes[415] = "The body is not declared as application/json."
        causes[422] = "A field is missing, unknown, repeated or of the wrong type."
    head, _ = route.explain(Failed())
    refusal = error if head.fields["content-type"] == JSON else text
    return {status: refusal(cause) for status, cause in causes.items()}


def _parameter(parameter: Parameter) -> dict[str, Any]:
    return {
        "name": parameter.name,
        "in": parameter.place,
        "description": parameter.about,
        "required": parameter.required,
        "schema": SchemaOf(parameter.type),
    }


def _request_body(description: Description) -> dict[str, Any] | None:
    if description.body is None:
        return None
    # Bytes may come as any media type, but generators skip an operation that says `*/*`.
    media_type = "application/octet-stream" if description.body is bytes else JSON
    content = _content({media_type: description.body})
    return {"required": description.body_required, "content": content}


def _reply(status: int, reply: Reply) -> dict[str, Any]:
    parts = {"headers": _HEADERS_OF.get(status), "content": _content(reply.bodies)}
    return {"description": reply.about, **{name: part for name, part in parts.items() if part}}


def _content(bodies: Mapping[str, Any]) -> dict[str, Any]:
    return {
        media_type: {"schema": _BINARY if type is bytes else SchemaOf(type)}
        for media_type, type in bodies.items()
    }
