"""The actors' limits, with their defaults. Times are in milliseconds."""

from dataclasses import dataclass

from tocsin.actors.runtime.clock import DAY


@dataclass(frozen=True, slots=True)
class Limits:
    max_keys: int = 10_000_000
    key_retention: int = 35 * DAY
    event_retention: int = DAY
    max_backlog: int = 10_000
    max_unacknowledged: int = 1_024
    max_subscriptions: int = 100_000  # for an organization
    subscription_retention: int = 30 * DAY
    max_held_per_org: int = 1_000_000
    max_held: int = 5_000_000
    max_idempotency_keys: int = 1_000_000  # for an organization
    max_idle_channels: int = 10_000  # for an organization
    max_watches: int = 200_000  # for an organization

    @property
    def idempotency_window(self) -> int:
        return min(DAY, self.event_retention)
