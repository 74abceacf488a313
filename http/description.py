"""The terms in which a route is described."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal

from msgspec import Meta

from tocsin.http.replies import JSON
from tocsin.wire import notifications as wire

TEXT = "text/plain"


@dataclass(frozen=True)
class Parameter:
    name: str
    place: Literal["path", "query", "header"]
    type: Any
    about: str
    required: bool = True


def query(name: str, type: Any, about: str) -> Parameter:
    return Parameter(name, "query", type, about, required=False)


def number(least: int, most: int) -> Any:
    return Annotated[int, Meta(ge=least, le=most)]


@dataclass(frozen=True)
class Reply:
    about: str
    bodies: Mapping[str, Any] = field(default_factory=dict)  # types by media type


def json(type: Any, about: str) -> Reply:
    return Reply(about, {JSON: type})


def text(about: str) -> Reply:
    return Reply(about, {TEXT: str})


def error(about: str) -> Reply:
    return json(wire.Error, about)


@dataclass(frozen=True)
class Description:
    """The refusals that follow from a token, a parameter or a body need not be in `replies`."""

    id: str  # generated clients name a function after it
    summary: str
    details: str
    parameters: Sequence[Parameter]
    body: Any  # a JSON type, `bytes` for any body, or None
    body_required: bool
    replies: Mapping[int, Reply]

    @cached_property
    def query_names(self) -> list[str]:
        return [each.name for each in self.parameters if each.place == "query"]
