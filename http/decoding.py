"""JSON bodies and query strings, with the status that each sort of mistake gets."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar, get_args, get_type_hints
from urllib.parse import unquote_plus

import msgspec
from msgspec import inspect

from tocsin.actors.refusals import Invalid, Refusal
from tocsin.http.exchange import Request
from tocsin.http.replies import NotJson, TooLarge, Unprocessable
from tocsin.wire import numbers
from tocsin.wire.notifications import MOST_BATCH_ITEMS

_Body = TypeVar("_Body")
_Item = TypeVar("_Item")

# msgspec has one error for both a wrong type and a bad value; only its wording tells them apart.
_BAD_VALUE = re.compile(r"Expected `\w+` (matching regex|of length|[<>]=?) |Invalid enum value ")
_TOO_MANY_ITEMS = f"Expected `array` of length <= {MOST_BATCH_ITEMS} "


class JsonBody(Generic[_Body]):
    def __init__(
        self,
        type: type[_Body],
        *,
        required: bool = True,
        optional_quotes: Callable[[_Body], int] | None = None,
    ) -> None:
        """Unless it is required, no body at all reads as `{}`.

        `optional_quotes` gives the fewest quotes that a body's optional fields took: see `parse`.
        """
        self.type, self.required, self._optional_quotes = type, required, optional_quotes
        self._decode = msgspec.json.Decoder(type).decode
        shape = inspect.type_info(type)
        self._quotes = _fewest_quotes(shape)
        self._quotes_per_item = [
            (field.name, _fewest_quotes(field.type.item_type))
            for field in _required(shape)
            if isinstance(field.type, inspect.ListType)
        ]

    def of(self, request: Request) -> _Body:
        body, media_type = request.body, request.headers.get(b"content-type", b"")
        if body is None:
            raise TooLarge("body_too_large", f"send {request.route.body_limit} bytes at most")
        if not (body or self.required):
            return self.parse(b"{}")
        if (
            media_type != b"application/json"
            and media_type.partition(b";")[0].strip().lower() != b"application/json"
        ):
            raise NotJson("not_json", "send the header Content-Type: application/json")
        return self.parse(body.removeprefix(codecs.BOM_UTF8))

    def parse(self, body: bytes) -> _Body:
        try:
            try:
                value = self._decode(body)
            except msgspec.ValidationError as error:
                if ", got `float`" not in str(error):
                    raise
                value = numbers.convert(msgspec.json.decode(body), self.type)
            quotes = self._quotes
            for name, each in self._quotes_per_item:
                quotes += each * len(getattr(value, name))
            # msgspec lets a repeated field pass, and finding one takes a second reading. A body
            # with no more quotes than its fields need has none, and nearly all bodies are such.
            spare = body.count(b'"') - quotes
            if spare > 0 and not (self._optional_quotes and spare <= self._optional_quotes(value)):
                self._check_repeats(body.decode())
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise _explain(body, error, self._forms) from None
        return value

    def _check_repeats(self, text: str) -> None:
        json.loads(text, object_pairs_hook=_refuse_repeats, parse_int=str)

    @cached_property
    def _forms(self) -> dict[str, str]:
        return dict(_described_patterns(msgspec.json.schema(self.type)))


class _Envelope(JsonBody[Any]):
    """A batch whose items are left unread."""

    def _check_repeats(self, text: str) -> None:
        _refuse_repeats(json.loads(text, object_pairs_hook=list, parse_int=str))


class BatchBody(JsonBody[_Body], Generic[_Body, _Item]):
    """A body with a list of items, of which a bad one fails alone."""

    def __init__(
        self,
        type: type[_Body],
        field: str,
        item: type[_Item],
        optional_quotes: Callable[[_Body], int] | None = None,
    ) -> None:
        super().__init__(type, optional_quotes=optional_quotes)
        self._field, self._item = field, JsonBody(item)
        _, size = get_args(get_type_hints(type, include_extras=True)[field])
        unread: Any = Annotated[list[msgspec.Raw], size]
        self._envelope = _Envelope(
            msgspec.defstruct("Unread", [(field, unread)], bases=(type,)),
            optional_quotes=self._quotes_in_items,
        )

    def _quotes_in_items(self, envelope: Any) -> int:
        items = b"".join(getattr(envelope, self._field))
        return items.count(b'"') if items.isascii() else 0  # the second reading checks UTF-8

    def with_items(self, request: Request) -> tuple[_Body, Sequence[_Item | Refusal]]:
        """The body, for its other fields, and each item or else why it is refused."""
        try:
            body = self.of(request)
            return body, getattr(body, self._field)
        except (Invalid, Unprocessable):  # only then is each item worth a reading of its own
            body = self._envelope.of(request)
        return body, self.read(getattr(body, self._field))

    def unread_items(self, request: Request) -> list[msgspec.Raw]:
        """For items that take long to read, which `read` can then do a few at a time."""
        items: list[msgspec.Raw] = getattr(self._envelope.of(request), self._field)
        return items

    def read(self, items: Sequence[msgspec.Raw]) -> list[_Item | Refusal]:
        with suppress(Refusal):  # only after a refusal is each item worth a reading of its own
            together = self.parse(b'{"%b":[%b]}' % (self._field.encode(), b",".join(items)))
            return list(getattr(together, self._field))
        read: list[_Item | Refusal] = []
        for item in items:
            try:
                read.append(self._item.parse(bytes(item)))
            except Refusal as refusal:
                read.append(refusal)
        return read


def _described_patterns(schema: object) -> Iterator[tuple[str, str]]:
    """How msgspec words each pattern that has a description, and the same for people."""
    if isinstance(schema, dict):
        if "pattern" in schema and "description" in schema:
            yield f"`str` matching regex {schema['pattern']!r}", schema["description"]
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from _described_patterns(part)


def _required(shape: inspect.Type) -> list[inspect.Field]:
    fields = shape.fields if isinstance(shape, inspect.StructType) else ()
    return [field for field in fields if field.required]


def _fewest_quotes(shape: inspect.Type) -> int:
    if isinstance(shape, inspect.StrType):
        return 2
    return sum(2 + _fewest_quotes(field.type) for field in _required(shape))


def _refuse_repeats(fields: list[tuple[str, object]]) -> None:
    if len(dict(fields)) < len(fields):
        [(name, _)] = Counter(name for name, _ in fields).most_common(1)
        raise Unprocessable("field_invalid", f"the field {name[:40]!r} is repeated; give it once")


def _explain(body: bytes, error: Exception, forms: Mapping[str, str]) -> Refusal:
    try:  # a typed decode stops at the first wrong field, and may not have seen the bad syntax
        msgspec.json.decode(body.decode(), type=msgspec.Raw)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as syntax:
        error = syntax
    if isinstance(error, msgspec.ValidationError):
        return _explain_invalid(error, forms)
    cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
    cause = cause if body.strip() else "the body is empty"
    return Invalid("json_invalid", f"send one JSON object, in UTF-8 ({cause})")


def _explain_invalid(error: msgspec.ValidationError, forms: Mapping[str, str]) -> Refusal:
    text = str(error)
    if text.startswith(_TOO_MANY_ITEMS):
        return TooLarge("batch_too_large", f"send {MOST_BATCH_ITEMS} items at most")
    if _BAD_VALUE.match(text):
        for pattern, description in forms.items():
            text = text.replace(pattern, description)
        return Invalid("value_invalid", _shortened(text.replace("\\\\Z", "$")))
    return Unprocessable("field_invalid", _shortened(text))


def _shortened(text: str) -> str:
    """It may quote what was sent, as the name of an unknown field."""
    return text if len(text) <= 300 else f"{text[:200]}...{text[-80:]}"


def path_text(request: Request, type: Any, code: str, form: str) -> str:
    """The path's first value, if it is of this type, which `form` puts in words."""
    try:
        return str(msgspec.convert(request.values[0].decode(), type))
    except msgspec.ValidationError:
        raise Invalid(code, f"give {form}") from None


def parameters(query: bytes) -> list[tuple[str, str]]:
    """As `parse_qsl` reads them with blank values kept, in a fifth of its time."""
    text, found = query.decode("latin-1"), []
    is_escaped = "%" in text or "+" in text
    for pair in text.split("&"):
        if pair:
            name, _, value = pair.partition("=")
            found.append((unquote_plus(name), unquote_plus(value)) if is_escaped else (name, value))
    return found


def single_values(query: bytes, names: Collection[str]) -> dict[str, str]:
    """These parameters' values; others are ignored, and a repeat is refused as ambiguous."""
    values: dict[str, str] = {}
    for name, value in parameters(query):
        if name in values:
            raise given_twice(name)
        if name in names:
            values[name] = value
    return values


def query_of(request: Request) -> dict[str, str]:
    """The values of the parameters that the route declares."""
    return single_values(request.query, request.route.description.query_names)


def given_twice(name: str) -> Invalid:
    return Invalid("parameter_invalid", f"{name} is given twice; give it once")


def whole_number(name: str, text: str, least: int, most: int) -> int:
    if text.isdigit() and text.isascii():
        digits = text if len(text) < 20 else text.lstrip("0")[:20] or "0"
        if least <= (number := int(digits)) <= most:
            return number
    raise Invalid("parameter_invalid", f"{name} must be a whole number from {least} to {most}")
