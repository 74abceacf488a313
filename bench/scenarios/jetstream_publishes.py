"""Single publishes through JetStream, against the broker's own client."""

from collections.abc import Iterator

from bench.harness import Bench
from bench.peers.jetstream import JetStream
from bench.product import Tocsin
from bench.results import Row, at_least

ORDER = 90


def run(bench: Bench) -> Iterator[Row]:
    broker = JetStream(bench)
    ours, peer = bench.alternate(
        tocsin=Tocsin(bench, "--nats", broker.url).publish_rate, nats_py=broker.publish_rate
    )
    yield Row("Publishes on JetStream", "/s", ours, peer, "nats-py publish", at_least(0.4, 1))
