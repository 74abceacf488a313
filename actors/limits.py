"""The actors' limits, with their defaults. Times are in milliseconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from tocsin.actors.runtime.clock import DAY, MINUTE

# Every idempotency key is kept this long, whatever the limits say.
LEAST_IDEMPOTENCY_WINDOW = 2 * MINUTE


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
    max_output_bytes: int = 100_000_000  # of jobs, for an organization
    max_watch_bytes: int = 4_000_000_000  # the memory of all watches
    publish_rate: int = 0  # events a second for an organization; 0 is no limit
    watched_keys_only: bool = False
    # Kept by the organization actors.
    by_organization: dict[str, "Limits"] = field(default_factory=dict, compare=False, repr=False)

    def of(self, organization: str) -> "Limits":
        """These, or the organization's own if the operator has given it any."""
        return self.by_organization.get(organization, self)

    def overridden(self, values: Mapping[str, Any]) -> "Limits":
        return replace(self, **values, by_organization={})

    @property
    def idempotency_window(self) -> int:
        return max(LEAST_IDEMPOTENCY_WINDOW, min(DAY, self.event_retention))
