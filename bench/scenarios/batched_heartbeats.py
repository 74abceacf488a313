"""Heartbeats through the batch route. Webdis has none, so it gets single writes."""

from collections.abc import Iterator

from bench import wrk
from bench.api import all_results
from bench.harness import Bench
from bench.peers.webdis import Webdis
from bench.product import Tocsin
from bench.results import Row, at_least
from bench.workload import BATCH_ITEMS, chunks, make_keys

ORDER = 40


def run(bench: Bench) -> Iterator[Row]:
    tocsin, webdis, keys = Tocsin(bench), Webdis(bench), make_keys()
    requests = [tocsin.api.beats(batch) for batch in chunks(keys, BATCH_ITEMS)]
    batches = wrk.Load(tocsin.address, requests, containing=all_results(200, BATCH_ITEMS))
    ours, peer = bench.alternate(
        tocsin=lambda: BATCH_ITEMS * wrk.rate(bench, batches),
        webdis=lambda: wrk.rate(bench, webdis.heartbeats(keys)),
    )
    title = f"Heartbeats, {BATCH_ITEMS} a request"
    yield Row(title, "/s", ours, peer, "Webdis SET, one a request", at_least(8, 20))
