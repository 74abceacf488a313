"""Prometheus Alertmanager, through its API v2.

It knows an alert by its labels, and resolves one whose `endsAt` has passed. So a firing alert is
sent again and again with a later end, and is resolved by an end in the past.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from tocsin.senders.connections import Connections, Share
from tocsin.senders.notices import Destination, Notice, kind_of
from tocsin.senders.wording import body_of, title_of
from tocsin.wire.alerts import Alert
from tocsin.wire.times import format_time

RESEND_SECONDS = 30
THE_REST = "the rest"  # the key of the one alert that stands for those that were omitted
_LIFE_MS = 3_600_000  # long, so that a stop of this server does not read as a recovery
_TEST_LIFE_MS = 120_000  # longer than Alertmanager usually waits for a group
# An end is dated back by this. Alertmanager ignores one that its own clock has not reached.
_SKEW_MS = 5_000
_API = "/api/v2/alerts"
_LARGEST_TEXT = 2_000


def http_url(url: str) -> str:
    scheme = "https" if kind_of(url).endswith("s") else "http"
    address, mark, query = url.partition("://")[2].partition("?")
    host, slash, path = address.partition("/")
    prefix = (slash + path).rstrip("/").removesuffix(_API)
    return f"{scheme}://{host}{prefix}{_API}{mark}{query}"


def labels_of(organization: str, alert: Alert) -> str:
    """An incident's key. The state is no label, since other trouble is the same incident."""
    tags = f",{','.join(alert.tags)}," if alert.tags else ""
    labels = _labels("TocsinWatch", organization, watch=alert.name, watch_id=alert.id, tags=tags)
    return msgspec.json.encode(labels).decode()


def watch_in(key: str) -> str | None:
    """The watch's id. None for THE_REST, and for a key left from when the target was a pager."""
    return msgspec.json.decode(key)["watch_id"] if key.startswith("{") else None


class AlertmanagerSender:
    def __init__(self, to: Destination, connections: Connections) -> None:
        from tocsin.senders.endpoint import Endpoint

        self._organization, self._endpoint = to.organization, Endpoint(http_url(to.url))
        self._share = Share(connections, to.organization)

    async def send(self, notice: Notice, wall: Callable[[], int]) -> Sequence[str]:
        async with self._share.connection():
            body = msgspec.json.encode(list(self._alerts(notice, wall())))
            await self._endpoint.post(body, {"content-type": "application/json"})
        return ()

    def _alerts(self, notice: Notice, now: int) -> Iterator[dict[str, Any]]:
        def posted(labels: dict[str, str], end: int, annotations: dict[str, str]) -> dict[str, Any]:
            # A missing start would be set to the end. Of two starts, the earlier is kept.
            times = {"startsAt": format_time(min(now, end - 1)), "endsAt": format_time(end)}
            return {"labels": labels, "annotations": annotations, **times}

        organization, later = self._organization, now + _LIFE_MS
        the_rest = _labels("TocsinMoreWatches", organization)
        if notice.occasion == "test":
            end = now + _TEST_LIFE_MS
            yield posted(_labels("TocsinTest", organization), end, self._words(notice))
        elif notice.occasion != "summary":
            end = now - _SKEW_MS if notice.resolves else later
            yield posted(_labels("TocsinServer", organization), end, self._words(notice))
        for key, alert in zip(notice.firing, notice.alerts, strict=True):
            alone = Notice(notice.id, "trouble", notice.time, [alert])
            firing = posted(msgspec.json.decode(key), later, self._words(alone) | _facts(alert))
            firing["startsAt"] = min(alert.trouble_since or alert.since, format_time(now))
            yield firing | ({"generatorURL": alert.url} if alert.url else {})
        if notice.omitted:
            summary = f"[{organization}] {notice.omitted:,} more watches are in trouble"
            yield posted(the_rest, later, {"summary": summary})
        for key, end in notice.ended.items():
            if key == THE_REST:
                yield posted(the_rest, end - _SKEW_MS, {})
            elif watch_in(key):
                labels = msgspec.json.decode(key)
                summary = f"[{organization}] {labels['watch']}: the trouble has ended"
                yield posted(labels, end - _SKEW_MS, {"summary": summary})

    def _words(self, notice: Notice) -> dict[str, str]:
        summary = title_of(notice, self._organization)
        return {"summary": summary, "description": body_of(notice, _LARGEST_TEXT)}


def _labels(name: str, organization: str, **others: str) -> dict[str, str]:
    return {"alertname": name, "organization": organization} | {
        label: value for label, value in others.items() if value
    }


def _facts(alert: Alert) -> dict[str, str]:
    fields = ("name", "state", "reason", "schedule", "last_success", "origin")
    return {field: value for field in fields if (value := getattr(alert, field))}
