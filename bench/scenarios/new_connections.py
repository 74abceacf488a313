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
    title = "Heartbeats, a new connection each"
    ours, peer = ([outcome.per_second for outcome in side] for side in sides)
    yield Row(title, "/s", ours, peer, "Webdis SET", at_least(0.8, 1.25))
    # Connecting costs the client's core as much as the server's, which caps the row above.
    ours, peer = ([outcome.server_us_each for outcome in side] for side in sides)
    yield Row("Server CPU time for each of those", "µs", ours, peer, "Webdis and Redis")
