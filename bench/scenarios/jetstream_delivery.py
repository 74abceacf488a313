"""From publish to a parked poll through JetStream, against the broker's own client."""

from collections.abc import Iterator

from bench import latencies
from bench.delivery import at_idle, at_rate
from bench.harness import Bench
from bench.latencies import ARRIVALS_PER_SECOND
from bench.peers.disk import synced_writes
from bench.peers.jetstream import JetStream
from bench.product import Tocsin
from bench.results import Plot, Row, at_most

ORDER = 80


def run(bench: Bench) -> Iterator[Row | Plot]:
    broker = JetStream(bench)
    tocsin = Tocsin(bench, "--nats", broker.url).api.channel()
    phases = {
        "at idle": bench.alternate(
            tocsin=lambda: at_idle(tocsin, bench.seconds),
            nats_py=broker.at_idle,
            disk=lambda: synced_writes(bench),
        ),
        f"at {ARRIVALS_PER_SECOND}/s": bench.alternate(
            tocsin=lambda: at_rate(tocsin, bench.seconds, ARRIVALS_PER_SECOND),
            nats_py=lambda: broker.at_rate(ARRIVALS_PER_SECOND),
            disk=lambda: synced_writes(bench),
        ),
    }
    title = "Publish to parked poll on JetStream"
    lines: dict[str, latencies.Rounds] = {}
    for phase, (ours, peer, syncs) in phases.items():
        for percent in (50, 99):
            mine, bare, sync = (
                [latencies.percentile(run, percent) for run in side] for side in (ours, peer, syncs)
            )
            both = [sum(each) for each in zip(bare, sync, strict=True)]
            against = "nats-py pull consumer plus one synced write"
            yield Row(
                f"{title}, {phase}, p{percent}", "ms", mine, both, against, at_most(1.6, 1.25)
            )
        lines |= {f"Tocsin, {phase}": ours, f"nats-py, {phase}": peer}
    yield latencies.plot("delivery-jetstream", title, lines)
