"""Every request through Hypercorn and Quart-Trio, every event through JetStream."""

from collections.abc import Iterator

from bench import latencies, wrk
from bench.delivery import at_idle
from bench.harness import Bench
from bench.peers.jetstream import JetStream
from bench.product import Tocsin
from bench.results import Row
from bench.workload import make_keys

ORDER = 160


def run(bench: Bench) -> Iterator[Row]:
    tocsin, keys = Tocsin(bench, "--no-express", "--nats", JetStream(bench).url), make_keys()
    tocsin.api.store_keys(keys)
    how = "`--no-express --nats`"
    beats, reads, publishes = bench.alternate(
        heartbeats=lambda: wrk.rate(bench, tocsin.heartbeats(keys)),
        reads=lambda: wrk.rate(bench, tocsin.reads(keys)),
        publishes=tocsin.publish_rate,
    )
    yield Row(f"Heartbeats, {how}", "/s", beats)
    yield Row(f"Key reads, {how}", "/s", reads)
    yield Row(f"Publishes, {how}", "/s", publishes)
    channel = tocsin.api.channel()
    [delays] = bench.alternate(delivery=lambda: at_idle(channel, bench.seconds))
    yield from latencies.rows(f"Publish to parked poll, at idle, {how}", delays, [], "", None)
