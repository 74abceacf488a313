"""Tocsin ending TLS itself, against nginx ending it for Webdis."""

import time
from collections.abc import Iterator
from dataclasses import replace

from bench import latencies, wrk
from bench.delivery import at_idle
from bench.harness import Bench
from bench.peers.nginx import with_tls
from bench.peers.webdis import Webdis
from bench.product import Tocsin
from bench.results import Row, at_least
from bench.workload import make_keys

ORDER = 35
_PEER = "nginx and Webdis SET"


def run(bench: Bench) -> Iterator[Row]:
    tocsin, webdis, keys = Tocsin(bench, tls=True), Webdis(bench), make_keys()
    ours = tocsin.heartbeats(keys, reset=True)
    theirs = replace(webdis.heartbeats(keys), address=with_tls(bench, webdis.address))
    sides = bench.alternate(
        tocsin=lambda: wrk.run(bench, ours), nginx=lambda: wrk.run(bench, theirs)
    )
    yield from wrk.rows("Heartbeats over TLS", sides, _PEER, at_least(2, 3))

    mine, peer = bench.alternate(
        tocsin=lambda: _handshakes(bench, ours), nginx=lambda: _handshakes(bench, theirs)
    )
    title = "Heartbeats with a full TLS handshake each, for a second of server CPU time"
    yield Row(title, "/s", mine, peer, _PEER, at_least(1, 1.5))

    channel = tocsin.api.channel()
    [delays] = bench.alternate(delivery=lambda: at_idle(channel, bench.seconds))
    yield from latencies.rows("Publish to parked poll over TLS, at idle", delays, [], "", None)


def _handshakes(bench: Bench, load: wrk.Load) -> float:
    """Not by wrk, which resumes its sessions as curl from cron cannot.

    A handshake costs the client more than the server, so the rate itself would say nothing.
    """
    [template], count = load.requests, 0
    before, end = bench.cpu_seconds(), time.perf_counter() + bench.seconds
    while time.perf_counter() < end:
        key, count = load.keys[count % len(load.keys)], count + 1
        request = template.replace(wrk.KEY.encode(), key.encode())
        load.address.ask(request.replace(wrk.NUMBER.encode(), b"%d" % (10**9 + count))).expect(200)
    return count / (bench.cpu_seconds() - before)
