"""A limit on each organization's publishes."""

import trio


class RateLimit:
    """Each organization has a token bucket, which holds one second's worth."""

    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, organization: str, per_second: int) -> bool:
        now = trio.current_time()
        level, filled_at = self._buckets.get(organization, (per_second, now))
        level = min(per_second, level + (now - filled_at) * per_second)
        allowed = level >= 1
        self._buckets[organization] = level - allowed, now
        return allowed
