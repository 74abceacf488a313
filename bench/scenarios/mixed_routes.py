"""Heartbeats on connections that now and then need Quart, as a proxy's pooled ones do."""

from collections.abc import Iterator
from dataclasses import replace

from bench import wrk
from bench.harness import Bench
from bench.product import Tocsin
from bench.results import Row, at_least
from bench.workload import make_keys

ORDER = 130
_ONE_IN = 100


def run(bench: Bench) -> Iterator[Row]:
    tocsin = Tocsin(bench)
    [subscription] = tocsin.api.subscribe([0])
    plain = tocsin.heartbeats(make_keys())
    beats = list(plain.requests) * (_ONE_IN - 1)
    mixed = replace(plain, requests=[*beats, tocsin.api.get(subscription)])
    ours, peer = bench.alternate(
        mixed=lambda: wrk.rate(bench, mixed) * len(beats) / _ONE_IN,
        plain=lambda: wrk.rate(bench, plain),
    )
    title = f"Heartbeats when 1 request in {_ONE_IN} goes to a Quart route"
    yield Row(title, "/s", ours, peer, "Tocsin with heartbeats alone", at_least(0.65, 0.85))
