"""Durable heartbeats on kept-alive connections."""

from collections.abc import Iterator
from functools import partial

from bench import wrk
from bench.harness import Bench
from bench.peers.webdis import Webdis
from bench.product import Tocsin
from bench.results import Row, at_least
from bench.workload import make_keys

ORDER = 10


def run(bench: Bench) -> Iterator[Row]:
    tocsin, webdis, keys = Tocsin(bench), Webdis(bench), make_keys()
    for title, varied, goal in (
        ("Heartbeats, headers and `?reset=` differing", True, at_least(1.3, 2)),
        ("Heartbeats, repeating requests", False, at_least(1.6, 2.25)),
    ):
        sides = bench.alternate(
            tocsin=partial(wrk.run, bench, tocsin.heartbeats(keys, varied=varied, reset=varied)),
            webdis=partial(wrk.run, bench, webdis.heartbeats(keys, varied=varied)),
        )
        yield from wrk.rows(title, sides, "Webdis SET", goal)
