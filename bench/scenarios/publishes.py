"""Single publishes on the embedded log, each to a channel with a subscription."""

from collections.abc import Iterator

from bench.harness import Bench
from bench.peers.nchan import Nchan
from bench.peers.webdis import Webdis
from bench.product import Tocsin
from bench.results import Row, at_least

ORDER = 50


def run(bench: Bench) -> Iterator[Row]:
    ours, webdis, nchan = bench.alternate(
        tocsin=Tocsin(bench).publish_rate,
        webdis=Webdis(bench).publish_rate,
        nchan=Nchan(bench).publish_rate,
    )
    yield Row("Publishes", "/s", ours, webdis, "Webdis LPUSH", at_least(0.9, 1.5))
    yield Row("Publishes", "/s", ours, nchan, "Nchan, in memory")
