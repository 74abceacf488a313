"""The watches that are in trouble, and the review of whether their alerts must wait."""

import math
from collections.abc import AsyncIterator, Callable, Iterable, Mapping

import trio

from tocsin.actors.alerts import news
from tocsin.actors.alerts.handling import NEVER, Handling, Handlings, Review
from tocsin.actors.alerts.targets import NO_TARGETS
from tocsin.actors.refusals import Unavailable
from tocsin.actors.runtime.clock import SECOND
from tocsin.actors.runtime.doorbell import Doorbell
from tocsin.actors.runtime.kind import discard
from tocsin.actors.runtime.system import Runtime
from tocsin.actors.watches.actor import Watches
from tocsin.actors.watches.directory import in_slices
from tocsin.actors.watches.state import Watch

_SLICE = 1_024
_REVIEWED_AT_ONCE = 32  # each may have thousands of ancestors
_LONGEST_SLEEP_SECONDS = 30  # the system clock may be set meanwhile
_REST_SECONDS_PER_WATCH = 1e-4  # so that flapping amid much trouble can't keep the server busy


class Roster:
    """One organization as alerts see it: its targets, and its watches that are in trouble."""

    def __init__(self, handling_of: Callable[[str], Handling]) -> None:
        self.handling_of = handling_of  # by a watch's id
        self.routing = NO_TARGETS
        # By id: the watches whose last event was of trouble. A pause raises none, so they stay.
        self.troubled: dict[str, Watch] = {}
        self.stirred_at = -math.inf  # when trouble last began, changed or ended, in Trio's time
        self._naming: dict[str, set[bytes]] = {}  # the keys of the watches that name each target

    def update(self, old: Watch | None, new: Watch | None) -> None:
        """Applying a change twice does no harm."""
        if old is not None:
            if new is None or not new.status.announced:
                self.troubled.pop(old.id, None)
            for name in old.rules.alerts or ():
                discard(self._naming, name, old.key)
        if new is not None:
            if new.status.announced:
                self.troubled[new.id] = new
            for name in new.rules.alerts or ():
                self._naming.setdefault(name, set()).add(new.key)

    def unknown_targets(self) -> dict[str, int]:
        known = self.routing.tags
        return {name: len(keys) for name, keys in self._naming.items() if name not in known}

    def alerted(self, target: str, id: str) -> Watch | None:
        """The watch, if it is in trouble that the target is to know of."""
        watch = self.troubled.get(id)
        if watch is None or not self.routing.routes(watch.rules, target):
            return None
        return None if self.handling_of(id).unalerted else watch

    def alerted_by(self, watch: Watch, time: int) -> bool:
        """Whether its present trouble had been raised, and had stopped waiting, by then."""
        return self.handling_of(watch.id).released_at <= time and news.raised_by(watch, time)

    async def troubled_for(
        self, target: str, ids: Iterable[str] | None = None
    ) -> AsyncIterator[list[Watch]]:
        """What `alerted` gives for all, or for these, in slices with other tasks run in between."""
        async for some in in_slices(list(self.troubled if ids is None else ids), _SLICE):
            yield [watch for id in some if (watch := self.alerted(target, id))]


class Reviewer:
    """Begins and ends waits when a silence, a parent or the time has changed.

    It stores nothing: after a start it looks at all the trouble that there is.
    """

    def __init__(
        self,
        runtime: Runtime,
        watches: Watches,
        handlings: Handlings,
        rosters: Mapping[str, Roster],
    ) -> None:
        self._runtime, self._watches, self._handlings = runtime, watches, handlings
        self._rosters = rosters
        self._due: dict[str, float] = {}  # both by organization, in Trio's time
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
        async for some in in_slices(ids, _REVIEWED_AT_ONCE):
            changing, now = [], clock.now()
            for watch in map(self._watches.with_id, some):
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
