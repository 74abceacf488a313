"""Short ways to make prometheus-client's metric families."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.metrics_core import Metric

# One number, or numbers by their labels' values.
Values = float | Mapping[Any, float]


def gauge(name: str, help: str, values: Values, *labels: str) -> Metric:
    return _filled(GaugeMetricFamily(f"tocsin_{name}", help, labels=labels), values)


def counter(name: str, help: str, values: Values, *labels: str) -> Metric:
    return _filled(CounterMetricFamily(f"tocsin_{name}", help, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Values) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family


class Histogram:
    """prometheus-client's own takes two locks for an observation, and this is on each commit."""

    def __init__(self, bounds: Sequence[float]) -> None:
        self._bounds, self._counts, self._sum = bounds, [0] * (len(bounds) + 1), 0.0

    def observe(self, value: float) -> None:
        self._counts[bisect_left(self._bounds, value)] += 1
        self._sum += value

    def family(self, name: str, help: str) -> Metric:
        bounds = [*(str(float(bound)) for bound in self._bounds), "+Inf"]
        buckets = list(zip(bounds, accumulate(self._counts), strict=True))
        return HistogramMetricFamily(f"tocsin_{name}", help, buckets, self._sum)


class RunningTotal:
    """The sum of counters that come and go. It never falls, which would read as a restart."""

    def __init__(self) -> None:
        self._total = 0
        self._seen: Mapping[Any, int] = {}

    def of(self, counts: Mapping[Any, int]) -> int:
        for key, count in counts.items():
            before = self._seen.get(key, 0)
            self._total += count - before if count >= before else count
        self._seen = counts
        return self._total
