"""A disk whose sync takes 5 ms: the rate of heartbeats, and reads of other keys meanwhile."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench import wrk
from bench.connection import CONNECTIONS
from bench.errors import require
from bench.harness import Bench
from bench.meanwhile import median_ms_during
from bench.peers.webdis import Webdis
from bench.processes import program
from bench.product import Tocsin
from bench.results import Row, at_least, at_most
from bench.workload import make_keys

ORDER = 38
_SYNC_SECONDS = 0.005


def run(bench: Bench) -> Iterator[Row]:
    library, source = bench.folder("library") / "slow.so", Path(__file__).parents[1] / "slow_sync.c"
    subprocess.run([program("cc"), "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    bench.launcher = [program("env"), f"LD_PRELOAD={library.absolute()}"]
    tocsin, webdis = Tocsin(bench), Webdis(bench)
    untouched, *keys = make_keys()
    tocsin.api.store_keys([untouched])
    webdis.store_keys([untouched])
    beats = tocsin.heartbeats(keys, reset=True), webdis.heartbeats(keys)

    ours, peer = bench.alternate(
        tocsin=lambda: wrk.rate(bench, beats[0]), webdis=lambda: wrk.rate(bench, beats[1])
    )
    require(max(*ours, *peer) <= CONNECTIONS / _SYNC_SECONDS, "a side's syncs were not slowed")
    yield Row(
        "Heartbeats when a sync takes 5 ms", "/s", ours, peer, "Webdis SET", at_least(1.25, 2)
    )

    check = tocsin.address.request("GET", f"/{untouched}?expire=3600")
    get = webdis.address.request("GET", f"/GET/{untouched}")
    ours, peer = bench.alternate(
        tocsin=lambda: median_ms_during(bench, beats[0], check),
        webdis=lambda: median_ms_during(bench, beats[1], get),
    )
    title = "Reading an untouched key meanwhile, p50"
    yield Row(title, "ms", ours, peer, "Webdis GET", at_most(0.2, 0.05))
