"""Each organization's listeners, for Prometheus.

Any tenant may be given a token to read metrics. So those organizations that the token may not
know of are counted together, under an empty name.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from tocsin.actors.runtime.clock import SECOND
from tocsin.http.access.gate import Principal
from tocsin.http.api.notifications.survey import Figures, lag_of, turn_of
from tocsin.http.exchange import Api

# A series that is there from the start lets `increase` see the first reset.
_USUAL_CAUSES = ("backlog", "retention", "held events", "operator")
_GAUGES: tuple[tuple[str, str, Callable[[Figures], float]], ...] = (
    ("largest_backlog", "Events that one listener is owed.", lambda it: it.backlog),
    ("fullest_backlog_ratio", "A backlog over the limit that resets it.", lambda it: it.fullness),
    ("oldest_unacknowledged_seconds", "Age of the oldest event owed.", lambda it: it.age / SECOND),
)


class ListenerMetrics(Collector):
    def __init__(self, api: Api, holder: Principal) -> None:
        self._api = api
        self._known = {name for name, held in holder.permissions.items() if "metrics" in held}
        self._figures: dict[str, Figures] = defaultdict(Figures)

    async def exposition(self) -> bytes:
        """It waits for no commit: a scrape must work while the disk does not."""
        actors, gate = self._api.actors, self._api.gate
        async with turn_of(""):
            async for states in actors.subscriptions.in_slices():
                now = actors.runtime.clock.now()
                for _, state in states:
                    organization = state.owner.organization
                    self._figures[self._label(organization)].add(
                        lag_of(actors, gate, state, now), actors.limits.of(organization).max_backlog
                    )
        return generate_latest(self)

    def _label(self, organization: str) -> str:
        return organization if self._api.names_organizations or organization in self._known else ""

    def collect(self) -> Iterator[Metric]:
        actors = self._api.actors
        retention = actors.limits.event_retention / SECOND
        yield GaugeMetricFamily("tocsin_event_retention_seconds", "The age that resets.", retention)
        for name, help, value in _GAUGES:
            gauge = GaugeMetricFamily(f"tocsin_{name}", help, labels=["organization"])
            for label, figures in self._figures.items():
                gauge.add_metric([label], value(figures))
            yield gauge

        gauge = GaugeMetricFamily(
            "tocsin_listeners", "Subscriptions.", labels=["organization", "health"]
        )
        for label, figures in self._figures.items():
            for health, count in figures.health.items():
                gauge.add_metric([label, health], count)
        yield gauge

        resets = Counter({(label, cause): 0 for label in self._figures for cause in _USUAL_CAUSES})
        for organization, causes in actors.subscriptions.losses_in.items():
            resets.update({(self._label(organization), each): n for each, n in causes.items()})
        counter = CounterMetricFamily(
            "tocsin_listener_resets", "Resets required.", labels=["organization", "cause"]
        )
        for labels, count in resets.items():
            counter.add_metric(labels, count)
        yield counter
