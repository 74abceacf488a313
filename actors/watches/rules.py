"""A watch's rules in milliseconds, and the checks that make them from a request."""

from msgspec import Struct

from tocsin.actors.watches.cron import next_due, read_schedule
from tocsin.wire.durations import to_seconds
from tocsin.wire.watches import Unmatched, WatchRules

DEFAULT_GRACE_MS = 300_000
SHORTEST_SECONDS = 0.1
LONGEST_SECONDS = 3_650 * 86_400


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
    unmatched: Unmatched = "ignore"
    use_keywords: bool | None = None

    @property
    def scheduled(self) -> bool:
        return self.every_ms is not None or self.cron is not None

    @property
    def schedule(self) -> tuple[int | None, str | None, str]:
        return self.every_ms, self.cron, self.timezone

    @property
    def service_expire_ms(self) -> int | None:
        """The longest silence of a job that is meant to be running at all times."""
        return None if self.on_demand or self.scheduled else self.expire_ms

    @property
    def dead_after_ms(self) -> int:
        """The silence after which a run may be given up."""
        return self.expire_ms or 60_000

    def slot_after(self, time_ms: int, skew_ms: int = 0) -> int | None:
        """Both times are the server's. Cron goes by the system clock, which is `skew_ms` ahead."""
        if self.cron is not None:
            return next_due(self.cron, self.timezone, time_ms + skew_ms) - skew_ms
        return None if self.every_ms is None else time_ms + self.every_ms


def read_rules(body: WatchRules, now_ms: int) -> Rules:
    """The rules that a request asks for, or a ValueError that says what is wrong with them."""
    cron, timezone = (None, None) if body.cron is None else read_schedule(body.cron, body.timezone)
    rules = Rules(
        expire_ms=read_duration("expire", body.expire),
        retire_ms=read_duration("retire", body.retire),
        every_ms=read_duration("every", body.every),
        cron=cron,
        timezone="UTC" if timezone is None else timezone,
        grace_ms=read_duration("grace", body.grace) or DEFAULT_GRACE_MS,
        on_demand=body.on_demand,
        remind_ms=read_duration("remind", body.remind),
        tags=tuple(dict.fromkeys(body.tags)),
        alerts=None if body.alerts is None else tuple(dict.fromkeys(body.alerts)),
    )
    if not (rules.expire_ms or rules.retire_ms or rules.scheduled):
        raise ValueError("give at least one of expire, retire, every and cron")
    if rules.every_ms is not None and rules.cron is not None:
        raise ValueError("give every or cron, not both")
    if body.timezone is not None and rules.cron is None:
        raise ValueError("timezone applies only to cron")
    if rules.on_demand and rules.scheduled:
        raise ValueError("on_demand is for jobs without a schedule: leave out one or the other")
    rules.slot_after(now_ms)
    return rules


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
