"""JSON bodies and query strings, with the status that each sort of mistake gets."""

import codecs
import re
from collections.abc import Collection
from typing import Generic, TypeVar
from urllib.parse import parse_qsl

import msgspec

from tocsin.actors.refusals import Invalid, Refusal
from tocsin.http.exchange import Request
from tocsin.http.replies import NotJson, TooLarge, Unprocessable

_Body = TypeVar("_Body")

# msgspec has one error for both a wrong type and a bad value; only its wording tells them apart.
_BAD_VALUE = re.compile(r"Expected `\w+` (matching regex|of length|[<>]=?) ")


class JsonBody(Generic[_Body]):
    def __init__(self, type: type[_Body]) -> None:
        self._decode = msgspec.json.Decoder(type).decode

    def of(self, request: Request) -> _Body:
        body, media_type = request.body, request.headers.get(b"content-type", b"")
        if body is None:
            raise TooLarge("body_too_large", f"send {request.route.body_limit} bytes at most")
        if (
            media_type != b"application/json"
            and media_type.partition(b";")[0].strip().lower() != b"application/json"
        ):
            raise NotJson("not_json", "send the header Content-Type: application/json")
        body = body.removeprefix(codecs.BOM_UTF8)
        try:
            return self._decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise _explain(body, error) from None


def _explain(body: bytes, error: Exception) -> Refusal:
    try:  # a typed decode stops at the first wrong field, and may not have seen the bad syntax
        msgspec.json.decode(body.decode(), type=msgspec.Raw)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as syntax:
        error = syntax
    if isinstance(error, msgspec.ValidationError):
        return explain_invalid(error)
    cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
    return Invalid("json_invalid", f"send one JSON object, in UTF-8 ({cause})")


def explain_invalid(error: msgspec.ValidationError) -> Refusal:
    text = str(error).replace("\\\\Z", "$")
    if len(text) > 300:  # it quotes the name of an unknown field
        text = f"{text[:200]}...{text[-80:]}"
    if _BAD_VALUE.match(text):
        return Invalid("value_invalid", text)
    return Unprocessable("field_invalid", text)


def parameters(query: bytes) -> list[tuple[str, str]]:
    return parse_qsl(query.decode("latin-1"), keep_blank_values=True)


def single_values(query: bytes, names: Collection[str]) -> dict[str, str]:
    """These parameters' values; others are ignored, and a repeat is refused as ambiguous."""
    values: dict[str, str] = {}
    for name, value in parameters(query):
        if name in values:
            raise Invalid("parameter_invalid", f"{name} is given twice; give it once")
        if name in names:
            values[name] = value
    return values


def whole_number(name: str, text: str, least: int, most: int) -> int:
    digits = text.lstrip("0") or "0"
    if not (
        text.isascii() and text.isdigit() and len(digits) < 20 and least <= int(digits) <= most
    ):
        raise Invalid("parameter_invalid", f"{name} must be a whole number from {least} to {most}")
    return int(digits)
