"""One organization as alerts see it: its targets' names, and its watches that are in trouble."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable

import trio

from tocsin.actors.watches.rules import Rules
from tocsin.actors.watches.state import Watch

_SLICE = 1_024


class Roster:
    def __init__(self) -> None:
        self.targets: frozenset[str] = frozenset()
        # By id: those whose last news was of trouble. A pause leaves them here, as it is no news.
        self.troubled: dict[str, Watch] = {}
        self.named: Counter[str] = Counter()  # how many watches name each target
        self.stirred_at = 0  # when trouble last began, changed or ended

    def routes(self, rules: Rules, target: str) -> bool:
        """A watch that names only targets that don't exist uses all, rather than none."""
        names = rules.alerts
        return names is None or target in names or (bool(names) and self.targets.isdisjoint(names))

    def count_names(self, watch: Watch | None, by: int) -> None:
        for name in (watch and watch.rules.alerts) or ():
            if count := self.named.pop(name, 0) + by:
                self.named[name] = count

    def unknown_targets(self) -> dict[str, int]:
        return {name: count for name, count in self.named.items() if name not in self.targets}

    async def troubled_for(
        self, target: str, ids: Iterable[str] | None = None
    ) -> AsyncIterator[list[Watch]]:
        """The target's share of them, or of these, in slices with other tasks run in between."""
        listed = list(self.troubled if ids is None else ids)
        for start in range(0, len(listed), _SLICE):
            await trio.lowlevel.checkpoint()
            watches = map(self.troubled.get, listed[start : start + _SLICE])
            yield [each for each in watches if each and self.routes(each.rules, target)]
