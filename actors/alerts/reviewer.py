"""Finds the waits that are to begin or end, because a silence, a parent or the time has changed.

It stores nothing: after a start it looks at all the trouble that there is.
"""

import math
from collections.abc import Mapping

import trio

from tocsin.actors.alerts.handling import Handlings, Review
from tocsin.actors.alerts.obstacles import NEVER
from tocsin.actors.alerts.roster import Roster
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.clock import SECOND
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.watches.actor import Watches

_SLICE = 32  # each may have thousands of ancestors
_LONGEST_SLEEP_SECONDS = 30  # the system clock may be set meanwhile
_REST_SECONDS_PER_WATCH = 1e-4  # so that flapping amid much trouble can't keep the server busy


class Reviewer:
    def __init__(
        self,
        runtime: Runtime,
        watches: Watches,
        handlings: Handlings,
        rosters: Mapping[str, Roster],
    ) -> None:
        self._runtime, self._watches, self._handlings = runtime, watches, handlings
        self._rosters = rosters
        self._due: dict[str, float] = {}  # by organization, in Trio's time, as is the next
        self._resting_until: dict[str, float] = {}
        self._bell = Doorbell()

    def stir(self, organization: str, in_seconds: float = 0) -> None:
        when = max(trio.current_time() + in_seconds, self._resting_until.get(organization, 0))
        if when < self._due.get(organization, math.inf):
            self._due[organization] = when
            self._bell.ring()

    async def run(self) -> None:
        self._due = dict.fromkeys(self._rosters, -math.inf)
        while True:
            with trio.move_on_at(min(self._due.values(), default=math.inf)):
                await self._bell.wait()
            for organization in [it for it, at in self._due.items() if at <= trio.current_time()]:
                del self._due[organization]
                try:
                    await self._review(organization)
                except Unavailable:
                    self.stir(organization, in_seconds=1)

    async def _review(self, organization: str) -> None:
        handlings, clock, next_at = self._handlings, self._runtime.clock, NEVER
        roster = self._rosters.get(organization)
        ids = list(roster.troubled) if roster else []
        for start in range(0, len(ids), _SLICE):
            await trio.lowlevel.checkpoint()
            changing, now = [], clock.now()
            for watch in map(self._watches.with_id, ids[start : start + _SLICE]):
                if watch and not watch.status.paused and handlings.may_wait(watch):
                    found = handlings.obstacles(watch, now)
                    next_at = min(next_at, found.review_at)
                    if found.clear != (handlings.of(watch.id).wait is None):
                        changing.append((handlings, watch.id.encode(), Review()))
            await self._runtime.tell_many(changing)
        self._resting_until[organization] = trio.current_time() + len(ids) * _REST_SECONDS_PER_WATCH
        if next_at != NEVER:
            self.stir(
                organization, min((next_at - clock.now() + 1) / SECOND, _LONGEST_SLEEP_SECONDS)
            )
