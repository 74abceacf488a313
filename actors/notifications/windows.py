"""A channel's window: the recent events that it holds for streams, whoever and however many.

Nothing is stored for one stream. Its reader keeps its own positions, and they can be honoured for
as long as the window has the same secret and still starts at or before them.
"""

from typing import final

from msgspec.structs import replace

from tocsin.actors.limits import Limits
from tocsin.actors.notifications.channel_state import Channel, Window
from tocsin.actors.notifications.names import StoredScope
from tocsin.actors.runtime.clock import MINUTE, SECOND
from tocsin.actors.runtime.kind import Value

# Readers are promised two minutes. The rest is for an event that was on its way to them.
_SPAN = 2 * MINUTE + 5 * SECOND
EXPIRED = "expired"


@final
class OpenWindow(Value, frozen=True):
    """A stream begins. The secret is used only if the channel has no window."""

    scope: StoredScope
    organization: str
    secret: bytes


@final
class Attend(Value, frozen=True):
    """Whether any stream is open on the channel."""

    present: bool


@final
class Interrupt(Value, frozen=True):
    """Events are, or may be, missing: no position from before can be trusted."""

    cause: str
    secret: bytes


@final
class Shed(Value, frozen=True):
    """Memory is short: drop the window's events before this position."""

    before: int


def changed(
    channel: Channel, window: Window, message: Attend | Interrupt | Shed, now: int
) -> Window:
    if type(message) is Attend:
        return replace(window, left_at=None if message.present else window.left_at or now)
    if type(message) is Shed:
        return _moved(window, min(message.before, channel.queue.end), "held events")
    assert type(message) is Interrupt
    end = channel.queue.end
    return replace(window, secret=message.secret, since=now, begun_by=message.cause, first=end)


def reviewed(channel: Channel, window: Window, limits: Limits, now: int) -> Window | None:
    """Without the events that are too many or too old; None once nobody may come back."""
    if window.left_at is not None and window.left_at + _SPAN <= now:
        return None
    queue, too_old = channel.queue, now - min(_SPAN, limits.event_retention)
    window = _moved(window, queue.end - limits.of(window.organization).max_backlog, "backlog")
    first = window.first
    while first < queue.end and queue.items[first - queue.base][0] <= too_old:
        first += 1
    return _moved(window, first, EXPIRED)


def review_due(channel: Channel, window: Window) -> int | None:
    """A second after the oldest event is too old, so that one review serves many."""
    queue, since = channel.queue, window.left_at
    if window.first < queue.end:
        oldest = queue.items[window.first - queue.base][0] + SECOND
        since = oldest if since is None else min(since, oldest)
    return None if since is None else since + _SPAN


def _moved(window: Window, first: int, cause: str) -> Window:
    return replace(window, first=first, moved_by=cause) if first > window.first else window
