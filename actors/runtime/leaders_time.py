"""What a standby knows of the leader's time, so that it can carry that time on."""

from typing import NamedTuple

from tocsin.actors.runtime.clock import Clock

_MOST_DRIFT = 0.001  # between two steady clocks


class KnownTime(NamedTuple):
    now: int  # no stamp is later
    skew: int
    exact: bool  # otherwise any time may have passed since


class _Heard(NamedTuple):
    time: float
    skew: int
    at: float  # on the steady clock, in milliseconds


class LeadersTime:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._fresh: _Heard | None = None  # tells the present time
        self._kept: _Heard | None = None  # tells a time that the copy's stamps do not pass

    def hear(self, time: int, skew: int, *, fresh: bool) -> None:
        heard = _Heard(time, skew, self._clock.steady() * 1000)
        if not fresh:
            self._kept = heard
            return
        # An entry may have waited on its way. The time goes back only along with a new skew.
        if (last := self._fresh) and last.skew == skew:
            running = last.time + (heard.at - last.at) * (1 - _MOST_DRIFT)
            heard = heard._replace(time=max(time, running))
        self._fresh = heard

    def known(self) -> KnownTime | None:
        if self._kept is None:
            return None
        exact = self._fresh is not None and self._fresh.skew == self._kept.skew
        sources = [self._kept, self._fresh] if self._fresh and exact else [self._kept]
        steady = self._clock.steady() * 1000
        now = max(each.time + steady - each.at for each in sources)
        return KnownTime(int(now), self._kept.skew, exact)
