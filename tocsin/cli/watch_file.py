"""Reading the watches of a file: Tocsin's TOML, or Healthchecks' list of checks."""

import hashlib
import time
import tomllib
from collections import Counter
from typing import IO, Any, NamedTuple

import click
import msgspec
import webencodings

from tocsin.actors.watches.rules import read_rules
from tocsin.client.keys import checked_key
from tocsin.client.watches import checked_name
from tocsin.wire.watches import WatchRules

_MOST_BYTES = 256_000_000
_MOST_PROBLEMS_SHOWN = 20


class Entry(NamedTuple):
    name: str
    rules: WatchRules
    paused: bool = False
    note: str = ""


class _Unchecked(NamedTuple):
    name: str
    fields: Any
    paused: bool = False
    note: str = ""


def read_watches(file: IO[bytes]) -> list[Entry]:
    """Every watch of the file, or an error that names those that are wrong."""
    try:
        text = read_text(file)
        # No TOML document starts with a brace.
        found = _from_healthchecks(text) if text.lstrip().startswith("{") else _from_toml(text)
        return _check_all(found)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise click.UsageError(f"the file was not applied: {error}") from None


def read_text(file: IO[bytes]) -> str:
    """A file in UTF-8, or in what its byte order mark says; else a ValueError."""
    content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise ValueError(f"it is over the limit of {_MOST_BYTES:,} bytes")
    try:
        text, _ = webencodings.decode(content, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"byte {error.start:,} is not {error.encoding}: save it as UTF-8"
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _check_all(found: list[_Unchecked]) -> list[Entry]:
    if not found:
        raise ValueError("it has no watches")
    entries, problems = [], []
    names_by_key: dict[str, str] = {}
    for name, fields, paused, note in found:
        try:
            rules = _checked_rules(fields)
            if rules.key and names_by_key.setdefault(rules.key, name) != name:
                raise ValueError(f"it has the same key as {names_by_key[rules.key]!r}")
            entries.append(Entry(checked_name(name), rules, paused, note))
        except (ValueError, msgspec.ValidationError) as error:
            problems.append(f"\n  {name!r}: {error}")
    if problems:
        shown = "".join(problems[:_MOST_PROBLEMS_SHOWN])
        raise ValueError(f"{len(problems):,} of {len(found):,} watches are wrong{shown}")
    return entries


def _checked_rules(fields: Any) -> WatchRules:
    if not isinstance(fields, dict):
        raise ValueError("a watch is a table of rules, under a line such as [watches.backup]")
    for field, value in fields.items():
        if isinstance(value, dict):
            raise ValueError('a name with a dot in it needs quotes, as in [watches."db.backup"]')
        if field not in WatchRules.__struct_fields__:
            raise ValueError(f"{field!r} is not one of {', '.join(WatchRules.__struct_fields__)}")
    if "key" in fields:
        fields = fields | {"key": checked_key(fields["key"])}
    rules = msgspec.convert(fields, WatchRules)
    read_rules(rules, now_ms=time.time_ns() // 1_000_000)
    return rules


def _from_toml(text: str) -> list[_Unchecked]:
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f'it is neither TOML nor JSON of the form {{"checks": [...]}}: {error}'
        ) from None
    watches = document.pop("watches", {})
    if document or not isinstance(watches, dict):
        stray = next(iter(document), "[[watches]]")
        raise ValueError(f"it has {stray!r}, but each watch goes under a line [watches.NAME]")
    return [_Unchecked(name, fields) for name, fields in watches.items()]


class _Check(msgspec.Struct):
    """The fields of a Healthchecks check that have a counterpart here."""

    grace: float
    name: str = ""
    slug: str = ""
    tags: str = ""
    status: str = ""
    timeout: float | None = None
    schedule: str | None = None
    tz: str | None = None
    uuid: str | None = None
    ping_url: str | None = None

    @property
    def key(self) -> str:
        # Older versions give the UUID only as the end of a URL.
        key = self.uuid or (self.ping_url or "").rstrip("/").rpartition("/")[2]
        if not key:
            raise ValueError("its checks have no UUIDs: list them with a read-write API key")
        return key

    @property
    def title(self) -> str:
        return " ".join((self.name.strip() or self.slug).replace("/", "-").split())


class _Checks(msgspec.Struct):
    checks: list[_Check]


def _from_healthchecks(text: str) -> list[_Unchecked]:
    try:
        checks = msgspec.json.decode(text, type=_Checks).checks
    except msgspec.DecodeError as error:
        raise ValueError(f"it is not the JSON of Healthchecks' list-checks API: {error}") from None
    uses = Counter(check.title for check in checks)
    return [_from_check(check, unique=uses[check.title] == 1) for check in checks]


def _from_check(check: _Check, unique: bool) -> _Unchecked:
    name = check.title
    if not (name and unique):
        # Names there may be empty or repeat. This suffix is stable, and does not reveal the key.
        name = f"{name or 'unnamed'} {hashlib.sha256(check.key.encode()).hexdigest()[:8]}"
    fields = {"key": check.key, "grace": check.grace, "tags": check.tags.split()}
    if check.schedule:
        fields |= {"cron": check.schedule, "timezone": check.tz}
    else:
        fields |= {"every": check.timeout}
    paused = check.status == "paused"
    notes = [f"renamed from {check.name!r}"] if name != check.name.strip() else []
    if paused:
        notes.append("starts paused, and no ping will resume it")
    elif check.status == "down":
        notes.append("is down there, but a new watch raises nothing before its next slot")
    return _Unchecked(name, fields, paused, "; ".join(notes))
