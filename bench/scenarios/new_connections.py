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
    sides = bench.alternate(
        tocsin=lambda: wrk.run(bench, tocsin.heartbeats(keys, _CLOSE)),
        webdis=lambda: wrk.run(bench, webdis.heartbeats(keys, _CLOSE)),
    )
    yield from wrk.rows(
        "Heartbeats, a new connection each", sides, "Webdis SET", at_least(0.8, 1.25)
    )
