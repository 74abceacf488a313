"""The order in which to create watches that depend on each other."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter


def parents_first(names: Sequence[Hashable], parents: Sequence[Iterable[Hashable]]) -> list[int]:
    """Positions, each after those of its parents and otherwise in the order given.

    A cycle comes last, and the watches themselves refuse it.
    """
    if not any(parents):
        return list(range(len(names)))
    sorter = TopologicalSorter(dict(zip(names, parents, strict=True)))
    with suppress(CycleError):  # it still gives all that no cycle holds up
        sorter.prepare()
    depths: dict[Hashable, int] = {}
    while ready := sorter.get_ready():
        depths |= dict.fromkeys(ready, len(depths))
        sorter.done(*ready)
    return sorted(range(len(names)), key=lambda at: depths.get(names[at], len(depths)))
