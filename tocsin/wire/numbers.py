"""Reading data in which a whole number may be written `38.0`, as JSON Schema allows.

msgspec takes such a number for an `int` only in its lax mode, which takes `"38"` as well.
"""

from typing import Any, TypeVar

import msgspec

_Value = TypeVar("_Value")


def convert(plain: Any, type: type[_Value]) -> _Value:
    """As `msgspec.convert`."""
    return msgspec.convert(_with_integers(plain), type)


def _with_integers(plain: Any) -> Any:
    if isinstance(plain, dict):
        return {name: _with_integers(value) for name, value in plain.items()}
    if isinstance(plain, list):
        return [_with_integers(value) for value in plain]
    return int(plain) if isinstance(plain, float) and plain.is_integer() else plain
