"""A limit on each organization's publishes."""

from tocsin.actors.runtime.clock import SECOND


class RateLimit:
    """A bucket for each organization that holds one second's worth."""

    def __init__(self, per_second: int) -> None:
        self.per_second = per_second
        self._buckets: dict[str, tuple[float, int]] = {}

    def take(self, organization: str, now: int) -> bool:
        level, filled_at = self._buckets.get(organization, (self.per_second, now))
        level = min(self.per_second, level + (now - filled_at) * self.per_second / SECOND)
        allowed = level >= 1
        self._buckets[organization] = level - allowed, now
        return allowed
