"""One organization as alerts see it: its targets' names, and its watches that are in trouble."""

import math
from collections.abc import AsyncIterator, Iterable

import trio

from tocsin.actors.runtime.kind import discard
from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import Watch

_SLICE = 1_024


class Roster:
    def __init__(self) -> None:
        self.targets: frozenset[str] = frozenset()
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

    def routes(self, rules: Rules, target: str) -> bool:
        """A watch that names only targets that don't exist uses all, rather than none."""
        names = rules.alerts
        return names is None or target in names or (bool(names) and self.targets.isdisjoint(names))

    def unknown_targets(self) -> dict[str, int]:
        return {name: len(keys) for name, keys in self._naming.items() if name not in self.targets}

    async def troubled_for(
        self, target: str, ids: Iterable[str] | None = None
    ) -> AsyncIterator[list[Watch]]:
        """The target's share of them, or of these, in slices with other tasks run in between."""
        listed = list(self.troubled if ids is None else ids)
        for start in range(0, len(listed), _SLICE):
            await trio.lowlevel.checkpoint()
            watches = map(self.troubled.get, listed[start : start + _SLICE])
            yield [each for each in watches if each and self.routes(each.rules, target)]
