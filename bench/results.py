"""What scenarios yield, how a row is judged, and the results file."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

Verdict = Literal["target", "floor", "MISSED"]


class Goal(Struct, frozen=True):
    """Bounds on a row's ratio, or with `absolute` on our own figure, in the row's unit."""

    higher_is_better: bool
    floor: float
    target: float | None
    absolute: bool


def at_least(floor: float, target: float | None = None, *, absolute: bool = False) -> Goal:
    return Goal(True, floor, target, absolute)


def at_most(floor: float, target: float | None = None, *, absolute: bool = False) -> Goal:
    return Goal(False, floor, target, absolute)


class Row(Struct, frozen=True):
    """A line of the table. `ours` and `peer` hold a sample for each round; medians are shown."""

    title: str
    unit: str
    ours: Sequence[float]
    peer: Sequence[float] = ()
    against: str = ""
    goal: Goal | None = None

    @property
    def ratio(self) -> float | None:
        theirs = statistics.median(self.peer) if self.peer else 0
        return statistics.median(self.ours) / theirs if theirs else None

    @property
    def verdict(self) -> Verdict | None:
        """The best bound that the row meets. A row without a peer is judged on our figure."""
        if self.goal is None:
            return None
        value = statistics.median(self.ours) if self.judged_alone else self.ratio
        if value is None:
            return "MISSED"
        sign = 1 if self.goal.higher_is_better else -1
        if self.goal.target is not None and sign * value >= sign * self.goal.target:
            return "target"
        return "floor" if sign * value >= sign * self.goal.floor else "MISSED"

    @property
    def judged_alone(self) -> bool:
        return not self.peer or (self.goal is not None and self.goal.absolute)


class Plot(Struct, frozen=True):
    """Lines of (x, y) points, drawn to `name`.png. X is a count or a percentile."""

    name: str
    title: str
    x_label: str
    y_label: str
    lines: dict[str, list[tuple[float, float]]]
    percentiles: bool = False


class Record(Struct, frozen=True):
    """One run of one scenario. Each has its own machine, since a folder merges several runs."""

    order: int
    taken: str
    took_seconds: float
    seconds: int
    rounds: int
    quick: bool
    hardware: str
    versions: dict[str, str]
    rows: list[Row]
    plots: list[Plot]
    warnings: list[str]


def load(folder: Path) -> dict[str, Record]:
    path = folder / "results.json"
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Record]) if path.exists() else {}


def merge(folder: Path, name: str, record: Record | None) -> None:
    """Replace one scenario's record. None removes it, so that a failure leaves no old figure."""
    records = {other: kept for other, kept in load(folder).items() if other != name}
    if record is not None:
        records[name] = record
    ordered = dict(sorted(records.items(), key=lambda item: item[1].order))
    (folder / "results.json").write_bytes(msgspec.json.format(msgspec.json.encode(ordered)))
