"""Heartbeats as cron jobs send them: a connection for each."""

from collections.abc import Iterator

from bench import wrk
from bench.harness import Bench
from bench.peers.webdis import Webdis
from bench.product import Tocsin
from bench.results import Row, at_least
from bench.workload import make_keys

ORDER = 30
_CLOSE = {"Connection": "close"}


def run(bench: Bench) -> Iterator[Row]:
    tocsin, webdis, keys = Tocsin(bench), Webdis(bench), make_keys()
    ours, peer = bench.alternate(
        tocsin=lambda: wrk.rate(bench, tocsin.heartbeats(keys, _CLOSE)),
        webdis=lambda: wrk.rate(bench, webdis.heartbeats(keys, _CLOSE)),
    )
    title = "Heartbeats, a new connection each"
    yield Row(title, "/s", ours, peer, "Webdis SET", at_least(0.8, 1.25))
