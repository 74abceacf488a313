"""One organization as alerts see it: its targets, and its watches that are in trouble."""

import math
from collections.abc import AsyncIterator, Callable, Iterable

import trio

from tocsin.actors.alerts import news
from tocsin.actors.alerts.handling import Handling
from tocsin.actors.alerts.targets import Routing
from tocsin.actors.runtime.kind import discard
from tocsin.actors.watches.state import Watch

_SLICE = 1_024


class Roster:
    def __init__(self, handling_of: Callable[[str], Handling]) -> None:
        self.handling_of = handling_of  # by a watch's id
        self.routing = Routing({})
        # By id: those whose last news was of trouble. A pause leaves them here, as it is no news.
        self.troubled: dict[str, Watch] = {}
        self.stirred_at = -math.inf  # when trouble last began, changed or ended, in Trio's time
        self._naming: dict[str, set[bytes]] = {}  # the keys of the watches that name each target

    def update(self, old: Watch | None, new: Watch | None) -> None:
        """It does no harm to hear of a change that the roster has already."""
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
        listed = list(self.troubled if ids is None else ids)
        for start in range(0, len(listed), _SLICE):
            await trio.lowlevel.checkpoint()
            watches = (self.alerted(target, id) for id in listed[start : start + _SLICE])
            yield [each for each in watches if each]
