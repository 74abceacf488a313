"""From publish to a parked poll, on the embedded log."""

from collections.abc import Iterator

from bench import latencies
from bench.delivery import at_idle, at_rate
from bench.harness import Bench
from bench.latencies import ARRIVALS_PER_SECOND
from bench.peers.disk import synced_writes
from bench.peers.nchan import Nchan, NchanChannel
from bench.peers.webdis import Webdis, WebdisChannel
from bench.product import Tocsin
from bench.results import Plot, Row, at_most

ORDER = 70
_GOAL = at_most(1, 0.85)


def run(bench: Bench) -> Iterator[Row | Plot]:
    tocsin = Tocsin(bench).api.channel()
    webdis, nchan = WebdisChannel(Webdis(bench)), NchanChannel(Nchan(bench))

    ours, durable, volatile, syncs = bench.alternate(
        tocsin=lambda: at_idle(tocsin, bench.seconds),
        webdis=lambda: at_idle(webdis, bench.seconds),
        nchan=lambda: at_idle(nchan, bench.seconds),
        disk=lambda: synced_writes(bench),
    )
    title = "Publish to parked poll, at idle"
    yield from latencies.rows(title, ours, durable, "Webdis BLMOVE", _GOAL)
    yield from latencies.rows(title, ours, volatile, "Nchan, in memory", None)
    yield from latencies.rows(title, ours, syncs, "One synced write alone", None)
    sides: dict[str, latencies.Rounds] = {"Tocsin": ours, "Webdis": durable}
    yield latencies.plot("delivery-idle", title, sides | {"Nchan, in memory": volatile})

    ours, durable = bench.alternate(
        tocsin=lambda: at_rate(tocsin, bench.seconds, ARRIVALS_PER_SECOND),
        webdis=lambda: at_rate(webdis, bench.seconds, ARRIVALS_PER_SECOND),
    )
    title = f"Publish to parked poll, at {ARRIVALS_PER_SECOND}/s"
    yield from latencies.rows(title, ours, durable, "Webdis BLMOVE", _GOAL)
    yield latencies.plot("delivery-rate", title, {"Tocsin": ours, "Webdis": durable})
