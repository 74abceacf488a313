"""The retained history of the actors, in a form fit to show."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from uuid import UUID

from msgspec import Struct, structs

from tocsin.actors import format_1
from tocsin.actors.access.revocations import Revocations
from tocsin.actors.access.tokens import Tokens
from tocsin.actors.keys import Keys, refresh_of, reset_of
from tocsin.actors.notifications.key_records import KeyRecords
from tocsin.actors.notifications.names import digest
from tocsin.actors.notifications.shared_queue import SharedQueue
from tocsin.actors.notifications.subscriptions import Subscriptions
from tocsin.actors.runtime.kind import Kind
from tocsin.actors.runtime.recovery import Records
from tocsin.actors.streams.tickets import Tickets
from tocsin.actors.watches.history import History
from tocsin.actors.watches.state import Watch
from tocsin.maintenance.contents import Contents
from tocsin.persistence.disk import Disk
from tocsin.persistence.store import Store
from tocsin.wire.notifications import UUID_FORM
from tocsin.wire.times import format_time

# A key, also as a watch's `key`; a status page's id; a job's output, which may hold anything.
_SHOWN_ONLY_BY_ID = frozenset({"key", "status_id", "output", "outputs"})
# Secrets, an alert target's URL, ping keys, and the two fields that hold a token's hash.
_NEVER_SHOWN = frozenset(
    {"secret", "badge_secret", "url", "ping_keys", "from_settings", "credential"}
)
_TIMES = frozenset({"at", "reset", "refresh", "first_seen", "last_published"})
_UUID = re.compile(UUID_FORM)
ID_FORMS = re.compile(rf"{_UUID.pattern}|(esub|watch)_[0-9]{{30}}|[a-z ]+:[0-9a-f]+")


class _Item(NamedTuple):
    frame: int
    kind: Kind[Any]
    id: bytes
    type: str
    value: Any  # an event, or a snapshot's state


def history(disk: Disk, wanted: str | None) -> Iterator[dict[str, Any]]:
    """Of all actors, or of the one with this key, public id or label."""
    key = UUID(wanted).bytes if wanted and _UUID.fullmatch(wanted) else None
    label = _key_label(key) if key else wanted
    if wanted and wanted.startswith("watch_"):
        labels = (_label(item) for item in _items(disk) if _watch_id(item.value) == wanted)
        label = next(labels, wanted)
    hidden = _NEVER_SHOWN if wanted else _NEVER_SHOWN | _SHOWN_ONLY_BY_ID
    for item in _items(disk):
        if label in (None, actor := _label(item)):
            yield {
                "frame": item.frame,
                "actor": actor,
                "type": item.type,
                "data": _data(item, hidden),
            }


def _items(disk: Disk) -> Iterator[_Item]:
    """In order. A snapshot stands before the first frame that it lacks."""
    kinds, store = Contents().kinds, Store(disk)
    records = Records(kinds)
    waiting = {shard: each.next_frame for shard, each in enumerate(store.manifest.snapshots)}

    def snapshots_up_to(frame: float) -> Iterator[_Item]:
        for shard in [shard for shard, first in waiting.items() if first <= frame]:
            first = waiting.pop(shard)
            for kind, table in format_1.load(kinds, store, (), [shard])[shard].items():
                for id, state in table.items():
                    yield _Item(first, kind, id, f"{kind.name}.snapshot", state)

    for frame in format_1.replay(store):
        yield from snapshots_up_to(frame.number)
        for id, event in records.decode(frame):
            tag = str(event.__struct_config__.tag)
            yield _Item(frame.number, records.kind_of[type(event)], id, tag, event)
    yield from snapshots_up_to(store.next_frame)


def _watch_id(value: Any) -> str | None:
    watch = getattr(value, "watch", value)
    return watch.id if isinstance(watch, Watch) else None


def _key_label(key: bytes) -> str:
    return f"key:{digest(key, size=8).hex()}"


def _label(item: _Item) -> str:
    if isinstance(item.kind, Keys):
        return _key_label(item.id)
    if isinstance(item.kind, Subscriptions):
        return f"esub_{item.id.decode()}"
    secret = isinstance(item.kind, Tokens | Revocations | Tickets)  # the id is a secret's hash
    return f"{item.kind.name}:{(digest(item.id, size=8) if secret else item.id).hex()}"


def _data(item: _Item, hidden: frozenset[str]) -> Any:
    value = item.value
    if item.type == "key.snapshot":
        value = {"reset": reset_of(value), "refresh": refresh_of(value)}
    return _plain("", value, hidden)


def _plain(name: Any, value: Any, hidden: frozenset[str]) -> Any:
    match value:
        case SharedQueue() | KeyRecords():
            return {"first": value.first, "end": value.end}
        case History():
            told = [*value.entries()]
            told += [failure for failure in value.failures() if failure not in told]
            entries = [{"entry": entry, "output": output} for entry, output in told]
            return _plain(name, entries, hidden)
        case Struct():
            return _plain(name, structs.asdict(value), hidden)
        case dict():
            return {key: _plain(key, value[key], hidden) for key in value if key not in hidden}
        case list() | tuple() | frozenset():
            return [_plain("", each, hidden) for each in value]
        case bytes() if name == "event":
            return json.loads(value)
        case bytes() if name == "output":
            return value.decode(errors="replace")
        case bytes():
            return str(UUID(bytes=value)) if name == "key" else value.hex()
        case int() if name in _TIMES or (str(name).endswith("_at") and name != "review_at"):
            return format_time(value)
    return value
