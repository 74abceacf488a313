"""One message to a target, and what it takes to send one."""

from collections.abc import Callable, Mapping, Sequence
from email.utils import mktime_tz, parsedate_tz
from time import time
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from tocsin.wire.alerts import Alert, Occasion, Outcome, Report

WEBHOOK = "webhook"
ALERTMANAGER = ("alertmanager", "alertmanagers")
_RATE_LIMITED_SECONDS = 30  # for a 429 that does not say how long


class Notice(Struct, frozen=True):
    id: str  # the same on every attempt, across restarts too
    occasion: Occasion
    time: str
    alerts: Sequence[Alert] = ()
    counts: dict[Outcome, int] = {}
    incident: str | None = None  # the key of the one that it opens or resolves
    tickets: Sequence[str] = ()  # the service's own ids for the incident that it resolves
    reason: str = ""  # of the server's own trouble
    report: Report | None = None
    # For Alertmanager: each alert's key; and the keys that have ended, with the time of that.
    firing: Sequence[str] = ()
    ended: Mapping[str, int] = {}

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    @property
    def omitted(self) -> int:
        return self.total - len(self.alerts)

    @property
    def resolves(self) -> bool:
        return self.occasion in ("recovery", "server_recovery")

    def without_output(self) -> "Notice":
        return replace(self, alerts=[replace(alert, output=None) for alert in self.alerts])


class Destination(Protocol):
    @property
    def organization(self) -> str: ...

    @property
    def url(self) -> str: ...

    @property
    def secret(self) -> str | None: ...


def kind_of(url: str) -> str:
    """All that may be shown of a URL: even its host can be a secret."""
    scheme = url.partition("://")[0].lower()
    return WEBHOOK if scheme in ("http", "https") else scheme


class NotDelivered(Exception):
    """Tenants and logs see its text, so that never quotes the URL, a reply or another error."""

    def __init__(self, cause: str, retry_after_seconds: int = 0) -> None:
        super().__init__(cause)
        self.retry_after_seconds = retry_after_seconds


def refusal(status: int, retry_after: str) -> NotDelivered:
    """For an HTTP reply that is no success, given its `Retry-After`."""
    seconds, wait = _RATE_LIMITED_SECONDS if status == 429 else 0, retry_after.partition(".")[0]
    if wait.isascii() and wait.isdigit():
        seconds = int(wait[:9])
    elif (date := parsedate_tz(retry_after)) and date[0] < 10_000:
        seconds = max(mktime_tz(date) - int(time()), 0)
    redirect = ", and redirects are not followed" if 300 <= status < 400 else ""
    return NotDelivered(f"it answered {status}{redirect}", seconds)


class Sender(Protocol):
    async def send(self, notice: Notice, wall: Callable[[], int]) -> Sequence[str]:
        """Return once the receiver has taken it, or raise NotDelivered, in bounded time.

        `wall` reads the system clock. The result is the ids that the service gave an incident.
        """
