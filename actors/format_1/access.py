"""Tokens and grants, as format 1 stored them: in a file beside the log."""

from collections.abc import Callable
from typing import Any


def _records(document: Any) -> list[Any]:
    records = [
        *map(_token, document.get("tokens", ())),
        *map(_grant, document.get("grants", ())),
    ]
    if document.get("admin_issued"):
        records.append([b"first token", ["first_token.provided", None]])
    return records


def _token(old: Any) -> list[Any]:
    terms = [old[name] for name in ("subject", "organization", "allow", "sources", "expires_at")]
    return [bytes.fromhex(old["hash"]), ["token.issued", [old["id"], terms, old["created_at"]]]]


def _grant(old: Any) -> list[Any]:
    grant = [old[name] for name in ("owner", "to", "source", "resource", "allow")]
    return [old["id"].encode(), ["grant.given", grant]]


RECORDS: dict[str, Callable[[list[Any]], list[Any] | None]] = {}
PARTS: dict[str, Callable[[Any], Any]] = {}
FILES: dict[str, Callable[[Any], list[Any]]] = {"access": _records}
