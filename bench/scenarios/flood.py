"""What one tenant's flood of the largest batches does to another's heartbeats."""

from collections.abc import Iterator

from bench import wrk
from bench.harness import Bench
from bench.meanwhile import median_ms_during
from bench.product import Tocsin
from bench.results import Row, at_most
from bench.workload import make_keys
from tocsin.wire.notifications import MOST_BATCH_ITEMS

ORDER = 135


def run(bench: Bench) -> Iterator[Row]:
    tocsin = Tocsin(bench)
    own, *keys = make_keys(MOST_BATCH_ITEMS + 1)
    beat = tocsin.address.request("POST", f"/{own}", b"")
    # Each item's idempotency key begins with the number, so every event is a new one.
    events = tocsin.api.publish_batch(0, wrk.NUMBER, MOST_BATCH_ITEMS)
    floods = [wrk.Load(tocsin.address, [each]) for each in (events, tocsin.api.beats(keys))]
    of_events, of_beats = bench.alternate(
        events=lambda: median_ms_during(bench, floods[0], beat),
        beats=lambda: median_ms_during(bench, floods[1], beat),
    )
    for what, samples in (("events", of_events), ("beats", of_beats)):
        title = f"Heartbeat p50 during a flood of batches of {MOST_BATCH_ITEMS:,} {what}"
        yield Row(title, "ms", samples, goal=at_most(3, absolute=True))
