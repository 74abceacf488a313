"""Tokens, grants and alert targets, which format 1 kept in two files beside the log."""

from typing import Any


def _access(document: Any) -> list[Any]:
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


def _alerts(document: Any) -> list[Any]:
    fields = "id", "organization", "name", "url", "secret", "created_at"
    return [
        [target["id"].encode(), ["target.saved", [target[name] for name in fields]]]
        for target in document.get("targets", [])
    ]


FILES = {"access": _access, "alerts": _alerts}
