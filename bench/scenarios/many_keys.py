"""How heartbeats and memory fare as the keys grow from a thousand to a million."""

import statistics
from collections.abc import Iterator
from functools import partial

from bench import wrk
from bench.harness import Bench
from bench.peers.webdis import Webdis
from bench.product import Tocsin
from bench.results import Plot, Row, at_least, at_most
from bench.workload import make_keys

ORDER = 110


def run(bench: Bench) -> Iterator[Row | Plot]:
    counts = bench.size((1_000, 10_000, 100_000, 1_000_000), (1_000, 10_000))
    usual, most = bench.size((10_000, 1_000_000), (1_000, 10_000))
    keys = make_keys(most)

    # A server for each count, so that their runs can alternate.
    bench.progress(f"storing up to {most:,} keys")
    servers = {count: Tocsin(bench) for count in counts}
    empty_bytes = servers[most].process.resident_bytes()
    for count, tocsin in servers.items():
        tocsin.api.store_keys(keys[:count])
    bench.settle()
    our_bytes = (servers[most].process.resident_bytes() - empty_bytes) / most

    loads = {f"{count:,} keys": servers[count].heartbeats(keys[:count]) for count in counts}
    runs = bench.alternate(**{name: partial(wrk.rate, bench, load) for name, load in loads.items()})
    rates = dict(zip(counts, runs, strict=True))

    webdis, peer_points = Webdis(bench), []
    empty_bytes = webdis.redis.resident_bytes()
    for stored, count in zip((0, *counts), counts, strict=False):
        webdis.store_keys(keys[stored:count])
        peer_points.append((float(count), wrk.rate(bench, webdis.heartbeats(keys[:count]), 1)))
    peer_bytes = (webdis.redis.resident_bytes() - empty_bytes) / most

    title, against = f"Heartbeats with {most:,} keys", f"Tocsin with {usual:,}"
    yield Row(title, "/s", rates[most], rates[usual], against, at_least(0.8, 0.95))
    goal = at_most(200, 120, absolute=True)
    yield Row("Memory for a key", "bytes", [our_bytes], [peer_bytes], "Redis", goal)
    points = [(float(count), statistics.median(rates[count])) for count in counts]
    lines = {"Tocsin": points, "Webdis": peer_points}
    yield Plot("by-keys", "Heartbeats by number of keys", "keys", "heartbeats/s", lines)
