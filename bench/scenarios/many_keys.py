"""How heartbeats and memory fare as the keys grow from a thousand to a million."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from bench import wrk
from bench.harness import Bench
from bench.peers.webdis import Webdis
from bench.processes import Process
from bench.product import Tocsin
from bench.results import Plot, Row, at_least, at_most
from bench.workload import make_keys

ORDER = 110


def run(bench: Bench) -> Iterator[Row | Plot]:
    counts = bench.size((1_000, 10_000, 100_000, 1_000_000), (1_000, 10_000))
    usual, most = bench.size((10_000, 1_000_000), (1_000, 10_000))

    def bytes_each(process: Process, store: Callable[[Sequence[str]], None]) -> float:
        before = process.resident_bytes()
        store(keys)
        bench.settle()
        return (process.resident_bytes() - before) / len(keys)

    # Servers for each count, so that all the runs can alternate.
    sides, memory = {}, {}
    for count in counts:
        bench.progress(f"storing {count:,} keys")
        tocsin, webdis, keys = Tocsin(bench), Webdis(bench), make_keys(count)
        memory["Tocsin", count] = bytes_each(tocsin.process, tocsin.api.store_keys)
        memory["Redis", count] = bytes_each(webdis.redis, webdis.store_keys)
        # A run that is only a point of the plot is short.
        seconds = bench.seconds if count in (usual, most) else 1
        sides[f"Tocsin {count}"] = partial(wrk.rate, bench, tocsin.heartbeats(keys), seconds)
        sides[f"Webdis {count}"] = partial(wrk.rate, bench, webdis.heartbeats(keys), 1)
    rates = dict(zip(sides, bench.alternate(**sides), strict=True))

    title, against = f"Heartbeats with {most:,} keys", f"Tocsin with {usual:,}"
    ours, peer = rates[f"Tocsin {most}"], rates[f"Tocsin {usual}"]
    yield Row(title, "/s", ours, peer, against, at_least(0.8, 0.95))
    ours, peer = [memory["Tocsin", most]], [memory["Redis", most]]
    yield Row("Memory for a key", "bytes", ours, peer, "Redis", at_most(200, 120, absolute=True))
    lines = {
        name: [(float(count), statistics.median(rates[f"{name} {count}"])) for count in counts]
        for name in ("Tocsin", "Webdis")
    }
    yield Plot("by-keys", "Heartbeats by number of keys", "keys", "heartbeats/s", lines)
