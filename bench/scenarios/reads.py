"""Reads of keys that exist, with both timers to check."""

from collections.abc import Iterator

from bench import wrk
from bench.harness import Bench
from bench.peers.webdis import Webdis
from bench.product import Tocsin
from bench.results import Row, at_least
from bench.workload import make_keys

ORDER = 20


def run(bench: Bench) -> Iterator[Row]:
    tocsin, webdis, keys = Tocsin(bench), Webdis(bench), make_keys()
    tocsin.api.store_keys(keys)
    webdis.store_keys(keys)
    sides = bench.alternate(
        tocsin=lambda: wrk.run(bench, tocsin.reads(keys)),
        webdis=lambda: wrk.run(bench, webdis.reads(keys)),
    )
    title = "Key reads with `expire` and `retire`"
    yield from wrk.rows(title, sides, "Webdis GET", at_least(1, 2))
