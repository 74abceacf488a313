"""Durable heartbeats on kept-alive connections."""

from collections.abc import Iterator

from bench import wrk
from bench.harness import Bench
from bench.peers.webdis import Webdis
from bench.product import Tocsin
from bench.results import Row, at_least
from bench.workload import make_keys

ORDER = 10


def run(bench: Bench) -> Iterator[Row]:
    tocsin, webdis, keys = Tocsin(bench), Webdis(bench), make_keys()
    ours, peer = bench.alternate(
        tocsin=lambda: wrk.rate(bench, tocsin.heartbeats(keys)),
        webdis=lambda: wrk.rate(bench, webdis.heartbeats(keys)),
    )
    yield Row("Heartbeats", "/s", ours, peer, "Webdis SET", at_least(1.25, 2))
