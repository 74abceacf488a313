"""A watch's rules in milliseconds, and the checks that make them from a request."""

from collections.abc import Sequence
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import asdict

from tocsin.actors.watches import oncalendar
from tocsin.actors.watches.cron import next_due, read_schedule
from tocsin.actors.watches.zones import zone_name, zone_named
from tocsin.wire.durations import to_seconds
from tocsin.wire.watches import PingKind, Unmatched, WatchPatch, WatchRules

DEFAULT_GRACE_MS = 300_000
SHORTEST_SECONDS = 0.1
LONGEST_SECONDS = 3_650 * 86_400
MOST_KEYWORD_CHARACTERS = 1_000  # of a watch


class Rules(Struct, frozen=True, array_like=True, gc=False):
    expire_ms: int | None = None
    retire_ms: int | None = None
    every_ms: int | None = None
    cron: str | None = None
    timezone: str = "UTC"
    grace_ms: int = DEFAULT_GRACE_MS
    on_demand: bool = False
    remind_ms: int | None = None
    tags: tuple[str, ...] = ()
    alerts: tuple[str, ...] | None = None
    description: str | None = None
    slug: str | None = None
    oncalendar: str | None = None
    from_finish: bool = False
    wait_for_first_signal: bool = False
    resume_on_signal: bool = False
    tolerate: int = 0
    min_duration_ms: int | None = None
    depends_on: tuple[str, ...] = ()  # public ids, of which some may have been deleted since
    post_only: bool = False
    start_keywords: tuple[str, ...] = ()
    success_keywords: tuple[str, ...] = ()
    failure_keywords: tuple[str, ...] = ()
    unmatched: Unmatched | None = None
    use_keywords: bool | None = None

    @property
    def scheduled(self) -> bool:
        return self.every_ms is not None or self.by_calendar

    @property
    def by_calendar(self) -> bool:
        """Its slots are times of day, which follow the system clock."""
        return self.cron is not None or self.oncalendar is not None

    @property
    def schedule(self) -> tuple[int | None, str | None, str | None, str]:
        return self.every_ms, self.cron, self.oncalendar, self.timezone

    @property
    def filters_by_keyword(self) -> bool:
        if self.use_keywords is not None:
            return self.use_keywords
        keywords = self.failure_keywords or self.success_keywords or self.start_keywords
        return bool(keywords) or self.unmatched == "fail"

    @property
    def service_expire_ms(self) -> int | None:
        """The longest silence of a job that is meant to be running at all times."""
        return None if self.on_demand or self.scheduled else self.expire_ms

    @property
    def dead_after_ms(self) -> int:
        """The silence after which a run may be given up."""
        return self.expire_ms or 60_000

    def counted_as(self, kind: PingKind, method: str, text: str) -> PingKind:
        """What the filters make of a ping. A keyword outranks the kind that its URL gives."""
        if self.post_only and method != "POST":
            return "ignored"
        if not self.filters_by_keyword:
            return kind
        for found in "failure", "success", "start":
            if any(keyword in text for keyword in getattr(self, f"{found}_keywords")):
                return found
        # Without a success keyword, ignoring the rest would mean that no ping can succeed.
        unmatched = self.unmatched or ("ignore" if self.success_keywords else "accept")
        return kind if unmatched == "accept" else "failure" if unmatched == "fail" else "ignored"

    def slot_after(self, time_ms: int, skew_ms: int = 0) -> int | None:
        """Both times are the server's. Calendars go by the system clock, `skew_ms` ahead of it."""
        if self.cron is not None:
            return next_due(self.cron, self.timezone, time_ms + skew_ms) - skew_ms
        if self.oncalendar is not None:
            return oncalendar.next_due(self.oncalendar, self.timezone, time_ms + skew_ms) - skew_ms
        return None if self.every_ms is None else time_ms + self.every_ms


def read_rules(body: WatchRules, now_ms: int, old: Rules | None = None) -> Rules:
    """The rules that a request asks for, or a ValueError that says what is wrong with them.

    Only the actor can turn the names in `depends_on` into ids, so that is left empty.
    """
    cron, timezone = None, body.timezone and zone_name(body.timezone)
    if body.cron is not None:
        cron, timezone = read_schedule(body.cron, body.timezone)
    rules = Rules(
        expire_ms=read_duration("expire", body.expire),
        retire_ms=read_duration("retire", body.retire),
        every_ms=read_duration("every", body.every),
        cron=cron,
        timezone="UTC" if timezone is None else timezone,
        grace_ms=read_duration("grace", body.grace) or DEFAULT_GRACE_MS,
        on_demand=body.on_demand,
        remind_ms=read_duration("remind", body.remind),
        tags=_distinct(body.tags),
        alerts=None if body.alerts is None else _distinct(body.alerts),
        description=body.description or None,
        slug=body.slug,
        oncalendar=None if body.oncalendar is None else oncalendar.read_calendar(body.oncalendar),
        from_finish=body.from_finish,
        wait_for_first_signal=body.wait_for_first_signal,
        resume_on_signal=body.resume_on_signal,
        tolerate=body.tolerate,
        min_duration_ms=read_duration("min_duration", body.min_duration),
        post_only=body.post_only,
        start_keywords=_distinct(body.start_keywords),
        success_keywords=_distinct(body.success_keywords),
        failure_keywords=_distinct(body.failure_keywords),
        unmatched=body.unmatched,
        use_keywords=body.use_keywords,
    )
    if body.timezone is not None and not rules.by_calendar:
        raise ValueError("timezone applies only to cron and oncalendar")
    _check_together(rules)
    is_new = old is None or old.schedule != rules.schedule  # an old one may have run out
    if is_new and rules.slot_after(now_ms) == oncalendar.NEVER:
        raise ValueError(f"oncalendar {rules.oncalendar!r} is never due")
    zone_named(rules.timezone)  # not checked yet, if every expression has a zone of its own
    return rules


def _check_together(rules: Rules) -> None:
    if not (rules.expire_ms or rules.retire_ms or rules.scheduled):
        raise ValueError("give at least one of expire, retire, every, cron and oncalendar")
    if rules.every_ms and rules.by_calendar:
        raise ValueError(
            f"give every or {'oncalendar' if rules.cron is None else 'cron'}, not both"
        )
    if rules.cron is not None and rules.oncalendar is not None:
        raise ValueError("give cron or oncalendar, not both")
    if rules.on_demand and rules.scheduled:
        raise ValueError("on_demand is for jobs without a schedule: leave out one or the other")
    if rules.from_finish and not rules.scheduled:
        raise ValueError("from_finish needs a schedule: every, cron or oncalendar")
    if rules.retire_ms and (rules.min_duration_ms or 0) >= rules.retire_ms:
        raise ValueError("min_duration must be less than retire, or no run could succeed")
    keywords = (*rules.start_keywords, *rules.success_keywords, *rules.failure_keywords)
    if len("".join(keywords)) > MOST_KEYWORD_CHARACTERS:
        raise ValueError(f"the keywords may have {MOST_KEYWORD_CHARACTERS} characters in all")


def _distinct(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts)) if texts else ()


def request_fields(rules: Rules, parents: Sequence[str]) -> dict[str, Any]:
    """The rules by their names in the API, with durations in seconds."""
    fields = {
        name.removesuffix("_ms"): value / 1000 if value and name.endswith("_ms") else value
        for name, value in asdict(rules).items()
    }
    timezone = rules.timezone if rules.by_calendar else None
    return fields | {"timezone": timezone, "depends_on": tuple(parents)}


def to_request(rules: Rules, parents: Sequence[str]) -> WatchRules:
    return WatchRules(**request_fields(rules, parents))


def patched(rules: Rules, parents: Sequence[str], patch: WatchPatch) -> WatchRules:
    """The request that would replace the rules with these changes made."""
    fields = request_fields(rules, parents)
    named = {name: it for name, it in asdict(patch).items() if name in fields and it is not UNSET}
    fields |= named
    if "timezone" not in named:
        has_own_zone = fields["cron"] and read_schedule(fields["cron"], None)[1]
        if has_own_zone or not (fields["cron"] or fields["oncalendar"]):
            del fields["timezone"]
    return WatchRules(**{name: it for name, it in fields.items() if it is not None})


def read_duration(field: str, value: float | str | None) -> int | None:
    if value is None:
        return None
    try:
        seconds = to_seconds(value)
    except ValueError as error:
        raise ValueError(f"{field}: {error}") from None
    if not SHORTEST_SECONDS <= seconds <= LONGEST_SECONDS:
        raise ValueError(f"{field} must be from 0.1 seconds to 3650 days")
    return round(seconds * 1000)
