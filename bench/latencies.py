"""Turns rounds of latency samples into rows and plots."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain

from bench.results import Goal, Plot, Row

Rounds = Sequence[Sequence[float]]

ARRIVALS_PER_SECOND = 500
_PLOTTED = (0, 50, 75, 90, 95, 99, 99.5, 99.9)


def percentile(samples: Sequence[float], percent: float) -> float:
    """By nearest rank: always a sample, never a blend of two."""
    rank = math.ceil(round(len(samples) * percent / 100, 6))
    return sorted(samples)[max(rank, 1) - 1]


def rows(title: str, ours: Rounds, peer: Rounds, against: str, goal: Goal | None) -> Iterator[Row]:
    for percent in (50, 99):
        mine, theirs = ([percentile(run, percent) for run in side] for side in (ours, peer))
        yield Row(f"{title}, p{percent}", "ms", mine, theirs, against, goal)


def plot(name: str, title: str, sides: dict[str, Rounds]) -> Plot:
    pooled = {label: list(chain.from_iterable(rounds)) for label, rounds in sides.items()}
    lines = {
        label: [(percent, percentile(samples, percent)) for percent in _PLOTTED]
        for label, samples in pooled.items()
    }
    return Plot(name, title, "percentile", "milliseconds", lines, percentiles=True)
