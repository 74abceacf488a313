"""A watch as Healthchecks shows a check."""

import hashlib
from datetime import UTC, datetime
from functools import lru_cache, partial
from uuid import UUID

from tocsin.actors.alerts.targets import MOST_TARGETS
from tocsin.actors.watches.oncalendar import NEVER
from tocsin.actors.watches.state import Watch
from tocsin.actors.watches.status import Status
from tocsin.http.access.gate import Member
from tocsin.http.api.healthchecks.api import site_of, version_of
from tocsin.http.api.healthchecks.translation import title_of, unique_key
from tocsin.http.api.watches.inputs import sees_secrets
from tocsin.http.api.watches.views import key_text
from tocsin.http.exchange import Api, Request
from tocsin.wire.healthchecks import Check, CheckStatus
from tocsin.wire.watches import TROUBLE


@lru_cache(maxsize=MOST_TARGETS)
def channel_id(target_id: str) -> str:
    """Healthchecks' clients expect a UUID."""
    return str(UUID(bytes=hashlib.sha256(target_id.encode()).digest()[:16], version=4))


def is_late(status: Status, now: int) -> bool:
    """Past its slot, and within its grace."""
    has_begun = status.signal_ms is not None and not status.pauses
    return has_begun and status.slot_ms is not None and status.slot_ms <= now and not status.trouble


def iso_time(wall_ms: int, *, exact: bool = False) -> str:
    time = datetime.fromtimestamp(wall_ms / 1000, UTC)
    return time.isoformat(timespec="microseconds" if exact else "seconds")


class Viewer:
    """Shows checks to one caller."""

    def __init__(self, api: Api, request: Request, member: Member) -> None:
        self._watches, self._targets = api.actors.watches, api.actors.targets
        self._clock = api.actors.runtime.clock
        self._with_secrets = sees_secrets(member)
        self._version, self._site = version_of(request), site_of(api, request)

    def url_of(self, watch: Watch) -> str:
        return f"{self._site}/api/v{self._version}/checks/{key_text(watch)}"

    def check(self, stored: Watch) -> Check:
        watch = self._watches.up_to_date(stored)
        rules, status, history, key = watch.rules, watch.status, watch.history, key_text(watch)
        shown = (
            str if self._with_secrets else partial(self._watches.without_keys, watch.organization)
        )
        last_ms = _last_finish(watch)
        check = Check(
            name=shown(title_of(watch.name, key)),
            slug=shown(rules.slug or ""),
            tags=shown(" ".join(rules.tags)),
            desc=shown(rules.description or ""),
            grace=rules.grace_ms // 1000,
            n_pings=history.ping_count,
            status=self._status(status, last_ms),
            started=bool(status.runs),
            last_ping=self._time(last_ms),
            next_ping=self._time(_grace_start(watch, last_ms)),
            manual_resume=not rules.resume_on_signal,
            methods="POST" if rules.post_only else "",
            subject="",
            subject_fail="",
            start_kw=shown(",".join(rules.start_keywords)),
            success_kw=shown(",".join(rules.success_keywords)),
            failure_kw=shown(",".join(rules.failure_keywords)),
            filter_subject=False,
            filter_body=False,
            filter_http_body=rules.filters_by_keyword,
            filter_default_fail=rules.unmatched == "fail",
            badge_url=f"{self._site}/status/{watch.status_id}/badge.svg",
        )
        if history.duration_ms is not None:
            check.last_duration = history.duration_ms // 1000
        if schedule := rules.cron or rules.oncalendar:
            check.schedule, check.tz = schedule, rules.timezone
        else:
            check.timeout = (rules.every_ms or rules.expire_ms or rules.retire_ms or 0) // 1000
        if not self._with_secrets:
            check.unique_key = unique_key(key)
            return check
        url = check.update_url = self.url_of(watch)
        check.uuid, check.ping_url = key, f"{self._site}/ping/{key}"
        check.pause_url, check.resume_url = f"{url}/pause", f"{url}/resume"
        check.channels = ",".join(sorted(channel_id(it.id) for it in self._targets.told_of(watch)))
        return check

    def _status(self, status: Status, last_ms: int | None) -> CheckStatus:
        state = status.state
        if state == "paused":
            return "paused"
        if self._version == 1 and status.runs and not any(run.trouble for run in status.runs):
            return "started"
        if state in TROUBLE:
            return "down"
        if last_ms is None:
            return "new"
        return "grace" if is_late(status, self._clock.now()) else "up"

    def _time(self, stamp: int | None) -> str | None:
        return None if stamp is None else iso_time(self._clock.to_wall(stamp))


def _last_finish(watch: Watch) -> int | None:
    """The `last_ping`: a success or failure, not a start. For a service, its last beat."""
    status, history = watch.status, watch.history
    if not (status.runs and watch.rules.scheduled):
        return status.signal_ms
    failed_ms = next((entry.time_ms for entry, _ in history.failures()), 0)
    return max(history.success_ms or 0, failed_ms) or None


def _grace_start(watch: Watch, last_ms: int | None) -> int | None:
    status, rules = watch.status, watch.rules
    if status.paused or status.trouble:
        return None
    if not rules.scheduled:
        return last_ms and rules.service_expire_ms and last_ms + rules.service_expire_ms
    times = [run.began_ms for run in status.runs]
    if last_ms is not None and status.slot_ms is not None and status.slot_ms < NEVER:
        times.append(status.slot_ms)
    return min(times, default=None)
