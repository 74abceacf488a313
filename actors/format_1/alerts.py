"""Alert targets, which format 1 kept in a file beside the log. Their deliveries are unchanged."""

from collections.abc import Callable
from typing import Any

_FIELDS = ("id", "organization", "name", "url", "secret", "created_at")


def _targets(document: Any) -> list[Any]:
    return [
        [target["id"].encode(), ["target.saved", [target[name] for name in _FIELDS]]]
        for target in document.get("targets", [])
    ]


RECORDS: dict[str, Callable[[list[Any]], list[Any] | None]] = {}
PARTS: dict[str, Callable[[Any], Any]] = {}
FILES: dict[str, Callable[[Any], list[Any]]] = {"alerts": _targets}
