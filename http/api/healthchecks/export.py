"""Healthchecks' list of checks as watches, with a note for whatever cannot be carried over."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from tocsin.actors.watches.rules import read_rules
from tocsin.http.api.healthchecks.translation import (
    NEW_CHECK,
    CheckSettings,
    changes,
    channel_names,
    marked_name,
    new_rules,
    plain_name,
)
from tocsin.wire import watches as wire
from tocsin.wire.notifications import UUID_FORM

_UUID = re.compile(UUID_FORM, re.IGNORECASE)
_NOT_AN_EXPORT = "it is not the JSON of Healthchecks' list-checks API"
_FALLBACK = "it alerts the targets that have no tags or one of its own"


class _Check(CheckSettings, frozen=True, kw_only=True):
    uuid: str | None = None
    ping_url: str | None = None
    status: str = "new"
    started: bool = False
    last_ping: datetime | None = None
    next_ping: datetime | None = None
    n_pings: int = 0
    filter_subject: bool | None = None
    filter_body: bool | None = None

    @property
    def key(self) -> str:
        # Older versions give the UUID only as the end of a URL.
        return (self.uuid or (self.ping_url or "").rstrip("/").rpartition("/")[2]).lower()

    @property
    def title(self) -> str:
        """Without UUIDs: a name is shown to those who may not see keys."""
        name = _UUID.sub(lambda found: found[0][:4], self.name or "")
        return plain_name(name) or plain_name(self.slug or "")


class _Channel(Struct):
    id: str
    name: str = ""
    kind: str = ""


class _Export(Struct):
    checks: list[msgspec.Raw] | None = None
    channels: list[_Channel] | None = None


class Imported(NamedTuple):
    name: str
    fields: dict[str, Any] | None  # those of `WatchRules` that it sets; None if it is left out
    notes: list[str]


def _decode(text: str) -> _Export:
    try:
        found = msgspec.json.decode(text, type=_Export | list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{_NOT_AN_EXPORT}: {error}") from None
    return _Export(found) if isinstance(found, list) else found  # as `jq .checks` leaves it


def _read(number: int, raw: msgspec.Raw) -> _Check | Imported:
    try:
        return msgspec.json.decode(raw, type=_Check, strict=False)
    except msgspec.ValidationError as error:
        name = msgspec.json.decode(raw)
        name = plain_name(str(name.get("name") or "")) if isinstance(name, dict) else ""
        return Imported(name or f"check {number}", None, [f"left out: {error}"])


@dataclass
class Importer:
    paused: bool
    tags: Sequence[str]  # added to each watch's own
    has_target: Callable[[str], bool]

    def read(self, text: str, channels_text: str | None) -> list[Imported]:
        """From the JSON of the list-checks and list-channels APIs; a ValueError if it is not."""
        export = _decode(text)
        if export.checks is None:
            raise ValueError(f'{_NOT_AN_EXPORT}: it has no "checks"')
        channels = [] if channels_text is None else _decode(channels_text).channels
        if channels is None:
            raise ValueError("it is not the JSON of Healthchecks' list-channels API")
        read = [_read(number, raw) for number, raw in enumerate(export.checks, 1)]
        checks = [each for each in read if isinstance(each, _Check)]
        if checks and not any(check.key for check in checks):
            raise ValueError("its checks have no UUIDs: list them with a read-write API key")
        self._channels = {it.id: it.name or it.kind for it in (*(export.channels or ()), *channels)}
        self._titles = Counter(title for title, _ in {(it.title, it.key) for it in checks})
        self._slugs = Counter(slug for slug, _ in {(it.slug, it.key) for it in checks})
        self._keys: set[str] = set()
        self._now = datetime.now(UTC)
        return [self._watch_of(each) if isinstance(each, _Check) else each for each in read]

    def _watch_of(self, check: _Check) -> Imported:
        name, given = check.title, check.name or ""
        if not name or self._titles[name] > 1:
            name = marked_name(name, check.key)
        notes = [] if name == given.strip() else [f"renamed from {_UUID.sub('<uuid>', given)!r}"]
        try:
            fields = self._fields(check, notes)
            read_rules(new_rules(fields), int(self._now.timestamp() * 1000))
        except (ValueError, OverflowError, msgspec.ValidationError) as error:
            return Imported(name, None, [f"left out: {error}"])
        self._keys.add(check.key)
        return Imported(name, fields, notes)

    def _fields(self, check: _Check, notes: list[str]) -> dict[str, Any]:
        if check.key in self._keys:
            raise ValueError("an earlier check has the same UUID")
        if not _fits(check.key, wire.Key):
            raise ValueError("its UUID is missing, or not of version 4")
        if check.timeout is None and not check.schedule:
            raise ValueError("it has neither a timeout nor a schedule")
        usual: dict[str, Any] = msgspec.to_builtins(NEW_CHECK)
        fields = usual | changes(check, NEW_CHECK) | {"key": check.key}
        if self.tags:
            fields["tags"] = tuple(dict.fromkeys((*self.tags, *fields.get("tags", ()))))
        notes += _fit_limits(fields)
        notes += _settle_filters(check, fields)
        notes += self._route(check, fields)
        if check.slug and self._slugs[check.slug] > 1:
            notes.append(f"shares the slug {check.slug!r}, so pings by it get 409, as they did")
        return fields | {"initial": msgspec.to_builtins(self._initial(check))}

    def _route(self, check: _Check, fields: dict[str, Any]) -> Iterator[str]:
        """A name is kept though no target has it yet, so that adding the target is enough."""
        ids = None if check.channels is None else channel_names(check.channels)
        if ids is None:
            return
        names = list(dict.fromkeys(self._channels.get(id, id) for id in ids))
        if not names:
            fields["alerts"] = ()
            yield "has no channels, so it alerts nobody"
        elif any(map(_UUID.fullmatch, names)):
            yield f"its channels are known only by id (see --channels), so {_FALLBACK}"
        elif not _fits(names, wire.TargetNames):
            yield f"its channels are too many or oddly named, so {_FALLBACK}"
        else:
            fields["alerts"] = tuple(names)
            if lacking := [name for name in names if not self.has_target(name)]:
                others = ", ".join(name for name in names if name not in lacking)
                meanwhile = f"it alerts only {others}" if others else _FALLBACK
                yield f"no target is named {', '.join(lacking)}; until one is, {meanwhile}"

    def _initial(self, check: _Check) -> wire.Initial:
        last, due = _in_utc(check.last_ping), _in_utc(check.next_ping)
        if last is None and check.status in ("up", "grace"):
            last = due - timedelta(seconds=check.timeout) if due and check.timeout else self._now
        was_paused = check.status == "paused"
        paused, down = was_paused or self.paused, check.status == "down"
        # In a cutover, a run that is open now reports its end to Healthchecks and never here.
        is_running = (check.started or check.status == "started") and not (down or paused)
        # A running check's next_ping is the time from which its grace counts.
        started = min(due or self._now, self._now) if is_running else None
        return wire.Initial(
            last_signal=None if last is None else min(last, self._now).isoformat(),
            run_started_at=None if started is None else started.isoformat(),
            down=down,
            paused=paused,
            until_signal=paused and not (was_paused and check.manual_resume),
            pings=check.n_pings,
        )


def _fit_limits(fields: dict[str, Any]) -> Iterator[str]:
    """A label that does not fit must not cost a job its monitoring."""
    tags = fields.get("tags", ())
    kept = [tag for tag in tags if _fits(tag, wire.Tag) and not _UUID.search(tag)]
    if len(kept := kept[: wire.MOST_LABELS]) < len(tags):
        fields["tags"] = tuple(kept)
        lost = _UUID.sub("<uuid>", " ".join(tag for tag in tags if tag not in kept))
        yield f"loses the tags {lost}: a watch has {wire.MOST_LABELS}, short and without keys"
    if len(fields.get("description") or "") > (most := wire.MOST_DESCRIPTION_CHARACTERS):
        fields["description"] = fields["description"][:most]
        yield f"its description is cut to {most:,} characters"
    if fields.get("slug") and not _fits(fields["slug"], wire.Slug):
        yield f"loses the slug {fields.pop('slug')!r}, which no ping could use"


def _settle_filters(check: _Check, fields: dict[str, Any]) -> Iterator[str]:
    has_keywords = any(fields.get(f"{kind}_keywords") for kind in ("start", "success", "failure"))
    by_email = check.filter_subject or check.filter_body or check.subject or check.subject_fail
    if by_email:
        yield "filters pings by email, which Tocsin does not receive: send them over HTTP"
    if check.filter_http_body:
        if not (fields.get("success_keywords") or check.filter_default_fail):
            yield "has no success keyword, so no ping counts as a success, as none did"
    elif has_keywords and not by_email:
        # A Healthchecks from before `filter_http_body` has the other two, and filters only email.
        if {check.filter_http_body, check.filter_subject, check.filter_body} == {None}:
            fields |= {"use_keywords": True, "unmatched": "accept"}
            yield "does not say what its keywords filter: they apply, and other pings count as sent"
        else:
            yield "its keywords are kept but not used, since filter_http_body is off"


def _fits(value: object, type: Any) -> bool:
    try:
        msgspec.convert(value, type)
    except msgspec.ValidationError:
        return False
    return True


def _in_utc(time: datetime | None) -> datetime | None:
    return time and (time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC))
