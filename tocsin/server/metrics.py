"""The metrics of the whole process.

Any tenant may be given a token to read them, so every label's value is a word of ours: none is
an organization, a name or an id.
"""

import resource
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from tocsin import __version__
from tocsin.actors.runtime.clock import SECOND
from tocsin.http.exchange import Route
from tocsin.http.front.lane import Lane
from tocsin.server.metric_families import Histogram, RunningTotal, counter, gauge
from tocsin.wire.alerts import TargetHealth
from tocsin.wire.watches import STATES

if TYPE_CHECKING:
    from tocsin.http.access.oidc.keys import ProviderKeys
    from tocsin.http.cluster.relay import Relay

_SYNC_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)


class Metrics(Collector):
    def __init__(
        self,
        lane: Lane,
        routes: Sequence[Route],
        oidc: "ProviderKeys | None",
        relay: "Relay | None",
    ) -> None:
        self._lane, self._routes, self._oidc, self._relay = lane, routes, oidc, relay
        self._actors = lane.api.actors
        self._runtime = self._actors.runtime
        self._syncs = Histogram(_SYNC_SECONDS)
        self._sent, self._failed = RunningTotal(), RunningTotal()
        self._runtime.store.on_sync = self._syncs.observe

    def exposition(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self._process()
        yield from self._http()
        yield from self._storage()
        yield from self._actor_system()
        yield from self._services()
        if self._relay is None or self._relay.is_current:  # a standby runs neither
            yield from self._alerts()
            yield from self._pump()
        yield from self._issuer()
        yield from self._cluster()

    def _process(self) -> Iterator[Metric]:
        """prometheus-client's own collector would list a descriptor for every connection."""
        yield gauge("build_info", "The version.", {__version__: 1}, "version")
        yield CounterMetricFamily("process_cpu_seconds", "CPU time used.", time.process_time())
        started = self._runtime.clock.started / SECOND
        yield GaugeMetricFamily("process_start_time_seconds", "When the server began.", started)
        with suppress(OSError):  # only Linux has it
            size = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
            yield GaugeMetricFamily("process_resident_memory_bytes", "Memory in use.", size)

    def _http(self) -> Iterator[Metric]:
        answered = {
            (route.method, route.path, str(status)): count
            for route in self._routes
            for status, count in route.answered.items()
        }
        yield counter("requests", "Requests answered.", answered, "method", "route", "status")
        lane = self._lane.statistics()
        yield gauge("connections", "Open connections.", lane.connections)
        yield counter("connections_refused", "Those closed to make room.", lane.closed_for_room)

    def _storage(self) -> Iterator[Metric]:
        store, writable = self._runtime.store.statistics(), self._runtime.writable_since is not None
        if standing := self._lane.api.cluster:
            writable = standing.disk_works
        yield self._syncs.family("sync_seconds", "Time to write and sync one batch.")
        yield gauge("storage_writable", "Whether the disk takes writes.", writable)
        yield gauge("storage_bytes", "Size of the log and the snapshots.", store.disk_bytes)
        yield counter("log_written_bytes", "Bytes added to the log.", store.written_bytes)
        yield counter("snapshots", "Snapshots taken.", store.snapshots)

    def _actor_system(self) -> Iterator[Metric]:
        system = self._runtime.statistics()
        depths = {str(shard): depth for shard, depth in enumerate(system.mailboxes)}
        depths["batches"] = system.batches
        yield gauge("actors", "Actors that have a state.", system.actors, "kind")
        yield gauge("mailbox_messages", "Messages waiting for a turn.", depths, "shard")
        yield gauge("parked_polls", "Polls waiting for an event.", system.parked)
        yield gauge("timers", "Timers that are set.", system.timers)
        yield counter("actor_restarts", "Actors restarted by a fault.", system.actor_restarts)
        yield counter("task_restarts", "Long-lived tasks restarted.", system.task_restarts, "task")
        yield counter("storage_faults", "Writes that the disk refused.", system.storage_faults)

    def _services(self) -> Iterator[Metric]:
        actors, losses = self._actors, self._actors.subscriptions.losses
        yield gauge("max_keys", "The limit on keys.", actors.limits.max_keys)
        # A series that is there from the start lets `increase` see the first one.
        yield counter("resets_required", "Subscriptions told to reset.", losses.total())
        yield counter("losses", "The same, by cause.", losses, "cause")
        hub = actors.streams
        yield gauge("streams", "Open streams.", len(hub.streams))
        yield counter("stream_resets", "Resets sent on streams.", hub.resets, "reason")
        yield counter("streams_cut_off", "Streams whose readers stalled.", hub.cut_off)
        keys = actors.idempotency
        window = keys.present_window(self._runtime.clock.now()) / SECOND
        yield gauge("held_events", "Events in memory.", sum(actors.channels.held.values()))
        yield gauge("idempotency_keys", "Publishes that a retry can find.", keys.size())
        yield gauge("idempotency_window_seconds", "The shortest time for which it can.", window)
        states = Counter(dict.fromkeys(STATES, 0))
        for directory in actors.watches.directories.values():
            states.update(directory.counts())
        yield gauge("watches", "Watches.", states, "state")

    def _alerts(self) -> Iterator[Metric]:
        alerts = self._actors.alerts.statistics()
        targets, health = alerts.targets, Counter(dict.fromkeys(get_args(TargetHealth), 0))
        health.update(target.status.health for target in targets)
        backlog = sum(target.status.backlog for target in targets)
        unknown = sum(map(len, alerts.unknown_targets.values()))
        sent = self._sent.of({(it.organization, it.status.name): it.sent for it in targets})
        failed = self._failed.of(
            {(it.organization, it.status.name): it.failed_attempts for it in targets}
        )
        yield gauge("alert_targets", "Alert targets.", health, "health")
        yield gauge("alert_backlog", "Events that targets have yet to deal with.", backlog)
        yield gauge("alert_unknown_targets", "Names that watches give and no target has.", unknown)
        yield counter("alerts_sent", "Alert messages delivered.", sent)
        yield counter("alert_failures", "Failed attempts to deliver one.", failed)

    def _pump(self) -> Iterator[Metric]:
        if self._actors.jetstream is None:
            return
        pump = self._actors.jetstream.statistics()
        yield gauge("pump_connected", "Whether the broker is connected.", pump.connected)
        yield gauge("pump_ready", "Whether publishes are taken.", pump.ready)
        yield gauge("pump_lag_messages", "Messages of the stream not read yet.", pump.lag_messages)
        yield gauge("pump_lag_seconds", "How far the pump is behind.", pump.lag_seconds)
        yield gauge("pump_waiting_publishes", "Publishes on their way.", pump.waiting_publishes)
        yield gauge("stream_bytes", "Size of the stream.", pump.stream_bytes)
        yield counter("pump_events", "Events read from the stream.", pump.entries)
        yield counter("pump_foreign_messages", "Others' messages skipped.", pump.foreign_messages)
        yield counter("pump_outages", "Times that the broker was lost.", pump.outages)
        yield counter("pump_losses", "Gaps, rollbacks and replacements found.", pump.losses)

    def _cluster(self) -> Iterator[Metric]:
        standing = self._lane.api.cluster
        if standing is None or self._relay is None:
            return
        members, relay = standing.members(), self._relay.statistics()
        able = sum(each.can_lead for each in members)
        lag = sum(each.lag for each in members if each.url == standing.url)
        yield gauge("cluster_leading", "Whether this member leads.", standing.leading)
        yield gauge("cluster_reaches_leader", "Whether it leads or forwards.", relay.reaches_leader)
        yield gauge("cluster_members", "Members that lead or could, as this one sees.", able)
        yield gauge("cluster_lag_commits", "Commits that it has yet to store.", lag)
        yield gauge("cluster_term", "Changes with every takeover.", standing.term)
        yield counter("cluster_takeovers", "Times that it has become leader.", standing.takeovers)
        yield gauge("cluster_waiting_requests", "Requests waiting for a leader.", relay.waiting)
        yield counter("cluster_forwarded", "Requests taken to a leader.", relay.forwarded)
        yield counter("cluster_resent", "Times that one was sent again.", relay.repeated)
        yield counter("cluster_refused", "Those that no leader answered.", relay.refused)

    def _issuer(self) -> Iterator[Metric]:
        if self._oidc is None:
            return
        keys = self._oidc.statistics()
        yield gauge("oidc_keys", "Usable signing keys of the issuer.", keys.keys)
        yield gauge("oidc_reachable", "Whether the last fetch of them worked.", keys.reachable)
        yield counter("oidc_fetches", "Fetches of them.", keys.fetches)
        yield counter("oidc_fetch_failures", "Those that failed.", keys.failures)
