"""One message to a target, and what it takes to send one."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from tocsin.actors.notifications.names import digest
from tocsin.wire.alerts import Alert, Occasion, Outcome

MOST_LISTED = 100
_EXCERPT_CHARACTERS = 200


class Notice(Struct, frozen=True):
    id: str  # the same on every attempt, across restarts too
    occasion: Occasion
    time: str
    alerts: Sequence[Alert] = ()
    counts: dict[Outcome, int] = {}
    incident: str | None = None  # the one that it opens or, as a recovery, resolves

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def omitted(self) -> int:
        return self.total - len(self.alerts)

    def without_output(self) -> "Notice":
        return replace(self, alerts=[replace(alert, output=None) for alert in self.alerts])


def notice_id(*seed: object) -> str:
    return f"msg_{digest(*seed).hex()}"


def single(target_id: str, alert: Alert, time: str, *seed: object) -> Notice:
    occasion: Occasion = "recovery" if alert.state == "recovered" else "trouble"
    # With the time, since a watch that comes back from a backup gives out its revisions again.
    id = notice_id(target_id, alert.id, alert.revision, alert.since, *seed)
    return Notice(id, "reminder" if alert.reminder else occasion, time, [alert], {alert.state: 1})


def several(
    id: str, occasion: Occasion, time: str, alerts: Sequence[Alert], unlisted: Counter[Outcome]
) -> Notice:
    """New trouble is listed first, and each job's output is cut to its last line."""
    counts = unlisted + Counter(alert.state for alert in alerts)
    listed = sorted(alerts, key=lambda alert: (alert.state == "recovered", alert.reminder))
    brief = [replace(alert, output=_last_line(alert.output)) for alert in listed[:MOST_LISTED]]
    return Notice(id, occasion, time, brief, dict(counts))


def _last_line(output: str | None) -> str | None:
    lines = (output or "").strip().splitlines()
    return lines[-1][-_EXCERPT_CHARACTERS:] if lines else None


class NotDelivered(Exception):
    """Tenants and logs see its text, so that never quotes the URL, a reply or another error."""

    def __init__(self, cause: str, retry_after_seconds: int = 0) -> None:
        super().__init__(cause)
        self.retry_after_seconds = retry_after_seconds


class Sender(Protocol):
    async def send(self, notice: Notice, now: int) -> None:
        """Return once the receiver has taken it, or raise NotDelivered, in bounded time."""

    async def aclose(self) -> None: ...
