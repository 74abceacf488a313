"""How soon a target may get its next message."""

from tocsin.actors.runtime.clock import MINUTE, SECOND

QUIET = SECOND
LONGEST_GATHERING = 10 * SECOND
LONGEST_BACKOFF = 5 * MINUTE
_BURST = 10
_KEPT_FOR_ALERTS = 3


def gathered_at(waiting_since: int, stirred_at: int) -> int:
    """When a burst has died down, or has been waited for long enough."""
    return min(stirred_at + QUIET, waiting_since + LONGEST_GATHERING)


def backoff(failures: int, asked_seconds: int) -> int:
    return min(max(2 ** min(failures - 1, 20), asked_seconds) * SECOND, LONGEST_BACKOFF)


class Allowance:
    """Ten messages, and one more each minute. Reminders leave a few, so as to delay no alert."""

    def __init__(self) -> None:
        self._full_at = 0

    def free_at(self, *, reminding: bool) -> int:
        return self._full_at - (_BURST - 1 - _KEPT_FOR_ALERTS * reminding) * MINUTE

    def spend(self, now: int) -> None:
        self._full_at = max(self._full_at, now) + MINUTE
