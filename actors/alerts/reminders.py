"""When one target is next to be reminded of each watch.

Reminders fall at whole multiples of `remind` after a state began. So one stored time, up to which
they have been sent, is all that a restart needs, and any number of missed ones come to one.
"""

from collections.abc import Callable

import trio
from msgspec import Struct
from sortedcontainers import SortedList

from tocsin.actors.alerts.handling import Handling
from tocsin.actors.watches.state import Watch

_SLICE = 512


class _Reminder(Struct, frozen=True, gc=False):
    due: int
    extra_at: int | None
    watch: Watch


class Reminders:
    def __init__(
        self, sent_until: Callable[[], int], handling_of: Callable[[str], Handling]
    ) -> None:
        self._sent_until, self._handling_of = sent_until, handling_of
        self._queue: SortedList[tuple[int, str]] = SortedList()
        self._by_watch: dict[str, _Reminder] = {}

    def set(self, watch: Watch, extra_at: int | None = None) -> None:
        """Follow a watch that is in trouble; `extra_at` asks for one reminder out of turn."""
        if known := self._by_watch.get(watch.id):
            extra_at = extra_at or known.extra_at
            self.drop(watch.id)
        handling, sent_until = self._handling_of(watch.id), self._sent_until()
        if watch.status.paused or handling.wait or handling.acknowledgement:
            return
        owed = handling.resumed_at > max(sent_until, watch.status.since_ms)
        slot = _slot(watch, max(sent_until, handling.released_at, handling.resumed_at))
        if due := min(
            filter(None, (slot, extra_at, handling.resumed_at if owed else None)), default=None
        ):
            self._by_watch[watch.id] = _Reminder(due, extra_at, watch)
            self._queue.add((due, watch.id))

    def drop(self, id: str) -> None:
        if known := self._by_watch.pop(id, None):
            self._queue.remove((known.due, id))

    def first(self, after: int = -1) -> int | None:
        return next((due for due, _ in self._queue.irange((after + 1, ""))), None)

    def due(self, now: int) -> list[str]:
        return [id for _, id in self._queue.irange(maximum=(now + 1, ""))]

    async def advance(self, sent_until: int) -> None:
        """Reschedule the reminders that were due by `sent_until`, once that time is stored."""
        due = self.due(sent_until)
        for start in range(0, len(due), _SLICE):
            for id in due[start : start + _SLICE]:
                if known := self._by_watch.get(id):
                    self.drop(id)
                    self.set(known.watch)
            await trio.lowlevel.checkpoint()


def _slot(watch: Watch, after: int) -> int | None:
    every, since = watch.rules.remind_ms, watch.status.since_ms
    return every and since + (max(after - since, 0) // every + 1) * every
