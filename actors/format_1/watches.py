"""Keys and watches, as format 1 stored them."""

from collections.abc import Callable
from typing import Any

RECORDS: dict[str, Callable[[list[Any]], list[Any] | None]] = {}
PARTS: dict[str, Callable[[Any], Any]] = {}
