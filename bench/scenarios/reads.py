"""Reads of keys that exist, with both timers to check."""

from collections.abc import Iterator
from functools import partial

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
    for title, varied, goal in (
        ("Key reads, headers and `?expire=` differing", True, at_least(1.1, 2)),
        ("Key reads, repeating requests", False, at_least(1.4, 2)),
    ):
        sides = bench.alternate(
            tocsin=partial(wrk.run, bench, tocsin.reads(keys, varied=varied)),
            webdis=partial(wrk.run, bench, webdis.reads(keys, varied=varied)),
        )
        yield from wrk.rows(title, sides, "Webdis GET", goal)
