"""Heartbeats by number of connections: one sync serves every write that waits for it."""

import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bench import wrk
from bench.harness import Bench
from bench.peers.webdis import Webdis
from bench.product import Tocsin
from bench.results import Plot, Row
from bench.workload import make_keys

ORDER = 150


def run(bench: Bench) -> Iterator[Row | Plot]:
    keys = make_keys()
    loads = {"Tocsin": Tocsin(bench).heartbeats(keys), "Webdis": Webdis(bench).heartbeats(keys)}
    lines: dict[str, list[tuple[float, float]]] = {name: [] for name in loads}
    for count in bench.size((1, 8, 64, 512), (1,)):
        bench.progress(f"connections: {count}")
        sides = {name: replace(load, connections=count) for name, load in loads.items()}
        ours, peer = bench.alternate(
            **{name: partial(wrk.rate, bench, load, 1) for name, load in sides.items()}
        )
        for points, rates in zip(lines.values(), (ours, peer), strict=True):
            points.append((count, statistics.median(rates)))
        if count == 1:
            yield Row("Heartbeats on one connection", "/s", ours, peer, "Webdis SET")
    title = "Heartbeats by number of connections"
    yield Plot("by-connections", title, "connections", "heartbeats/s", lines)
