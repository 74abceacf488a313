"""When a watch went up and down, and the uptime that follows.

Each record has the totals of time up and down until then, so a window's share is the difference of
two totals, however many runs lie between. Of a watch that flips too often to keep every record,
the older ones are thinned to the first and last of each block of time. The totals stay exact: only
the block in which a window begins is then shared out in proportion.
"""

import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import pairwise, starmap

from msgspec.structs import astuple, replace

from tocsin.actors.runtime.kind import Value
from tocsin.wire.watches import TROUBLE, Standing, State

DAY_MS = 86_400_000
KEPT_MS = 90 * DAY_MS
MOST_FLIPS = 500
_BLOCK_MS = DAY_MS // 4

# Snapshots hold positions in this tuple, so its order is part of the data format.
_STANDINGS: tuple[Standing, ...] = ("up", "down", "paused", "new")
_UP, _DOWN, _PAUSED, _NEW = range(4)
_STANDING_OF: dict[State, int] = {
    **dict.fromkeys(TROUBLE, _DOWN),
    "running": _UP,
    "idle": _UP,
    "paused": _PAUSED,
    "new": _NEW,
}
_RECORD = struct.Struct("<qqqB")
_SIZE = _RECORD.size


class _Flip(Value, frozen=True):
    time_ms: int
    up_ms: int
    down_ms: int
    standing: int

    def totals_at(self, time_ms: int) -> tuple[int, int]:
        """The time up and the time down until then, supposing that this flip is the last."""
        lasted_ms = time_ms - self.time_ms if time_ms > self.time_ms else 0
        up_ms = self.up_ms + lasted_ms * (self.standing == _UP)
        return up_ms, self.down_ms + lasted_ms * (self.standing == _DOWN)


class Flips(Value, frozen=True):
    records: bytes = b""  # oldest first
    thinned: int = 0  # so many of them come from before the unbroken series

    def following(self, state: State, time_ms: int) -> "Flips":
        standing = _STANDING_OF[state]
        if not self.records:
            return Flips(_RECORD.pack(time_ms, 0, 0, standing))
        if self.records[-1] == standing:
            return self
        records, thinned = self.records, self.thinned
        last = _Flip(*_RECORD.unpack_from(records, -_SIZE))
        time_ms = time_ms if time_ms > last.time_ms else last.time_ms
        records += _RECORD.pack(time_ms, *last.totals_at(time_ms), standing)
        # The last flip before the 90 days stays, since it says how they began.
        while _RECORD.unpack_from(records, _SIZE)[0] <= time_ms - KEPT_MS:
            records, thinned = records[_SIZE:], max(0, thinned - 1)
        flips = Flips(records, thinned)
        return flips._thinner() if len(records) // _SIZE - thinned > MOST_FLIPS else flips

    def postponed(self, from_ms: int, to_ms: int) -> "Flips":
        """The outage that began at one time, if any did, begins at the other.

        One that loses all its length keeps its flip, since people were told of it.
        """
        flips = self._all()
        for at in range(self.thinned + 1, len(flips)):
            if flips[at].time_ms == from_ms and flips[at].standing == _DOWN:
                to_ms = min([to_ms, *(it.time_ms for it in flips[at + 1 : at + 2])])
                up_ms, down_ms = flips[at - 1].totals_at(to_ms)
                gained_ms = up_ms - flips[at].up_ms
                later = [
                    replace(it, up_ms=it.up_ms + gained_ms, down_ms=it.down_ms - (to_ms - from_ms))
                    for it in flips[at + 1 :]
                ]
                return _of([*flips[:at], _Flip(to_ms, up_ms, down_ms, _DOWN), *later], self.thinned)
        return self

    def shortened(self, kept: int) -> "Flips":
        """The last `kept` flips, and as many earlier ones at most, for their totals."""
        flips = self._all()
        earlier = flips[: -kept : len(flips) // kept or 1]
        return _of([*earlier, *flips[-kept:]], len(earlier))

    def _thinner(self) -> "Flips":
        oldest = self.thinned
        block = self._at(oldest).time_ms // _BLOCK_MS
        if oldest < 2 or self._at(oldest - 2).time_ms // _BLOCK_MS != block:
            return Flips(self.records, oldest + 1)
        return Flips(self.records[: (oldest - 1) * _SIZE] + self.records[oldest * _SIZE :], oldest)

    def newest_first(self) -> Iterator[tuple[int, Standing]]:
        for flip in map(self._at, reversed(range(self.thinned, self.count()))):
            yield flip.time_ms, _STANDINGS[flip.standing]

    def spent(self, since_ms: int, now_ms: int) -> tuple[int, int]:
        """The time up, and the time down."""
        if not self.records:
            return 0, 0
        (up_before, down_before), (up_ms, down_ms) = self._totals(since_ms), self._totals(now_ms)
        return up_ms - up_before, down_ms - down_before

    def uptime(self, since_ms: int, now_ms: int) -> float | None:
        up_ms, down_ms = self.spent(since_ms, now_ms)
        if up_ms + down_ms:
            return up_ms / (up_ms + down_ms)
        return {_UP: 1.0, _DOWN: 0.0}.get(self.records[-1]) if self.records else None

    def moved(self, move: Callable[[int], int]) -> "Flips":
        """With corrected times. Time that never passed leaves the totals."""
        flips = self._all()
        moved = [replace(it, time_ms=move(it.time_ms)) for it in flips[:1]]
        for before, flip in pairwise(flips):
            last = moved[-1]
            time_ms = max(last.time_ms, move(flip.time_ms))
            kept_ms, span_ms = time_ms - last.time_ms, max(1, flip.time_ms - before.time_ms)
            up_ms = last.up_ms + (flip.up_ms - before.up_ms) * kept_ms // span_ms
            down_ms = last.down_ms + (flip.down_ms - before.down_ms) * kept_ms // span_ms
            moved.append(_Flip(time_ms, up_ms, down_ms, flip.standing))
        return _of(moved, self.thinned)

    def _totals(self, time_ms: int) -> tuple[int, int]:
        index = self._before(time_ms)
        flip = self._at(max(0, index))
        if not 0 <= index < self.thinned:
            return flip.totals_at(time_ms)
        after = self._at(index + 1)
        part_ms, span_ms = time_ms - flip.time_ms, after.time_ms - flip.time_ms
        up_ms = flip.up_ms + (after.up_ms - flip.up_ms) * part_ms // span_ms
        return up_ms, flip.down_ms + (after.down_ms - flip.down_ms) * part_ms // span_ms

    def _before(self, time_ms: int) -> int:
        """The index of the last flip that is not later; -1 if there is none."""

        def time_of(index: int) -> int:
            return int(_RECORD.unpack_from(self.records, index * _SIZE)[0])

        return bisect_right(range(self.count()), time_ms, key=time_of) - 1

    def _all(self) -> list[_Flip]:
        return list(starmap(_Flip, _RECORD.iter_unpack(self.records)))

    def count(self) -> int:
        return len(self.records) // _SIZE

    def _at(self, index: int) -> _Flip:
        return _Flip(*_RECORD.unpack_from(self.records, index * _SIZE))


def _of(flips: list[_Flip], thinned: int) -> Flips:
    return Flips(b"".join(_RECORD.pack(*astuple(it)) for it in flips), thinned)
