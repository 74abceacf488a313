"""Checks through the batch route, against single checks of the same keys."""

from collections.abc import Iterator

import msgspec

from bench import wrk
from bench.errors import require
from bench.harness import Bench
from bench.product import Tocsin
from bench.results import Row, at_least
from bench.workload import BATCH_ITEMS, chunks, make_keys
from tocsin.wire.fleets import CheckResults, Checks

ORDER = 45


def run(bench: Bench) -> Iterator[Row]:
    tocsin, keys = Tocsin(bench), make_keys()
    tocsin.api.store_keys(keys)
    bodies = (Checks(list(batch), 3_600, 86_400) for batch in chunks(keys, BATCH_ITEMS))
    requests = [tocsin.api.request("POST", "/v1/batch/checks", body) for body in bodies]
    for request in requests:
        reply = msgspec.json.decode(tocsin.address.ask(request).expect(200), type=CheckResults)
        states = [result.state for result in reply.results]
        require(states == ["normal"] * BATCH_ITEMS, f"the keys are {set(states)}")
    batches = wrk.Load(tocsin.address, requests, containing=b'"normal"')
    batched, single = bench.alternate(
        batched=lambda: wrk.run(bench, batches),
        single=lambda: wrk.run(bench, tocsin.reads(keys)),
    )
    title, against = f"Key checks, {BATCH_ITEMS} a request", "One a request"
    ours, peer = [BATCH_ITEMS * it.per_second for it in batched], [it.per_second for it in single]
    yield Row(title, "/s", ours, peer, against, at_least(4, 8))
    ours = [each.server_us_each / BATCH_ITEMS for each in batched]
    peer = [each.server_us_each for each in single]
    yield Row(f"{title}: server CPU time for one", "µs", ours, peer, against)
