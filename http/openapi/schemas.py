"""JSON Schemas for msgspec types, wherever they stand in a document."""

import inspect
from typing import Any

import msgspec


class SchemaOf:
    """Stands in a document for the schema of a type."""

    def __init__(self, type: Any) -> None:
        self.type = type


def with_schemas(document: dict[str, Any]) -> dict[str, Any]:
    """All are made in one go, so that each struct gets one name under components."""
    wanted: list[SchemaOf] = []
    msgspec.to_builtins(document, enc_hook=wanted.append)
    schemas, named = msgspec.json.schema_components(
        [each.type for each in wanted], ref_template="#/components/schemas/{name}"
    )
    made = dict(zip(wanted, map(_portable, schemas), strict=True))
    whole: dict[str, Any] = msgspec.to_builtins(document, enc_hook=made.__getitem__)
    whole["components"]["schemas"] = _portable(dict(sorted(named.items())))
    return whole


def _portable(schema: Any, key: str = "") -> Any:
    if isinstance(schema, dict):
        return {name: _portable(value, name) for name, value in schema.items()}
    if isinstance(schema, list):
        return [_portable(each) for each in schema]
    if key == "pattern":  # JSON Schema has no \Z, and its $ means the same
        return schema.replace(r"\Z", "$")
    return inspect.cleandoc(schema) if key == "description" else schema
