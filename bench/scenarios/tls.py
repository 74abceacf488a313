"""Tocsin ending TLS itself, with `--certfile` and `--keyfile`."""

from collections.abc import Iterator

from bench import latencies, wrk
from bench.delivery import at_idle
from bench.harness import Bench
from bench.product import Tocsin
from bench.results import Row
from bench.workload import make_keys

ORDER = 170


def run(bench: Bench) -> Iterator[Row]:
    tocsin, keys = Tocsin(bench, tls=True), make_keys()
    [beats] = bench.alternate(heartbeats=lambda: wrk.rate(bench, tocsin.heartbeats(keys)))
    yield Row("Heartbeats over TLS", "/s", beats)
    channel = tocsin.api.channel()
    [delays] = bench.alternate(delivery=lambda: at_idle(channel, bench.seconds))
    yield from latencies.rows("Publish to parked poll over TLS, at idle", delays, [], "", None)
